/* The command "topology". */
#include <inttypes.h>

#include "fabric/ibnetdiscover.h"
#include "smctl/command.h"
#include "smctl/table.h"

void show_text(json_t *result)
{
    fputs(text_at(result, "text"), stdout);
}

static void note(json_t *changes, const char *change, json_t *text)
{
    json_array_append_new(changes, json_pack("{ss so}", "change", change, "text", text));
}

static void note_nodes(json_t *changes, const struct topology *has, const struct topology *lacks,
                       const char *change)
{
    EACH_NODE(node, has)
        if (!topology_find_node(lacks, node->guid))
            note(changes, change,
                 json_sprintf("%s (0x%016" PRIx64 ")", node_label(node).text, node->guid));
}

/* A cable that is in `has` alone. With `moves`, one whose end now leads elsewhere says where. */
static void note_cables(json_t *changes, const struct topology *has, const struct topology *other,
                        const char *change, bool moves)
{
    EACH_PORT(port, has) {
        const struct port *peer = port_peer(has, port);

        if (!peer || peer < port)
            continue;
        const struct port *near = port_counterpart(has, port, other),
                          *far = port_counterpart(has, peer, other);
        const struct port *reused = near && near->peer != NONE ? near
                                    : far && far->peer != NONE ? far
                                                               : NULL;
        bool stays = near && far && port_peer(other, near) == far;

        if (stays && moves && port->mbps != near->mbps)
            note(changes, "rate changed",
                 json_sprintf("%s - %s ran at %g Gb/s, and now at %g", port_label(has, port).text,
                              port_label(has, peer).text, port->mbps / 1000.0,
                              near->mbps / 1000.0));
        else if (!stays && moves && reused)
            note(changes, "link moved",
                 json_sprintf("%s was cabled to %s, and now is to %s",
                              port_label(other, reused).text,
                              port_label(has, reused == near ? peer : port).text,
                              port_label(other, port_peer(other, reused)).text));
        else if (!stays && !reused)
            note(changes, change,
                 json_sprintf("%s - %s", port_label(has, port).text, port_label(has, peer).text));
    }
}

static void show_changes(json_t *changes)
{
    struct libscols_table *table = table_new((const char *[]){"CHANGE", "WHAT", NULL});
    size_t index;
    json_t *change;

    json_array_foreach(changes, index, change) {
        table_add(table, "%s", text_at(change, "change"));
        table_add(table, "%s", text_at(change, "text"));
    }
    table_print(table);
}

static int report_difference(const struct invocation *invocation, const struct topology *saved,
                             const struct topology *live)
{
    json_t *changes = json_array();

    note_nodes(changes, saved, live, "node missing");
    note_nodes(changes, live, saved, "node added");
    note_cables(changes, saved, live, "link missing", true);
    note_cables(changes, live, saved, "link added", false);
    bool same = !json_array_size(changes);
    json_t *result = json_pack("{sb so}", "same", same, "changes", changes);
    if (invocation->json)
        print_json(result);
    else if (same)
        puts("The cabling is the same.");
    else
        show_changes(changes);
    json_decref(result);
    return same ? 0 : EXIT_FAILURE;
}

static int compare_with(const struct invocation *invocation, const char *path)
{
    struct error error;
    struct topology *saved = ibnetdiscover_read(path, &error);
    json_t *result = saved ? ask_daemon(invocation->socket, "topology", NULL, &error) : NULL;
    struct topology *live = result ? ibnetdiscover_parse(text_at(result, "text"), &error) : NULL;
    int status = live ? report_difference(invocation, saved, live) : complain("%s", error.text);

    topology_free(live);
    json_decref(result);
    topology_free(saved);
    return status;
}

int run_topology(const struct invocation *invocation)
{
    json_t *path = json_object_get(invocation->options, "diff");

    if (path && json_object_get(invocation->options, "format"))
        return misused(invocation, "give --format or --diff, not both");
    if (path)
        return compare_with(invocation, json_string_value(path));
    return ask_and_show(invocation, show_text);
}
