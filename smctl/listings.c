#include "smctl/listings.h"

#include <string.h>

json_t *ask_for_all_pages(const char *socket, const char *command, json_t *arguments,
                          struct error *error)
{
    json_t *asked = arguments ? json_copy(arguments) : json_object();
    json_t *all = json_pack("{s[]}", command);

    for (bool more = true; more && all;) {
        json_t *page = ask_daemon(socket, command, asked, error);

        more = text_at(page, "next")[0];
        json_object_set(asked, "from", json_object_get(page, "next"));
        json_array_extend(json_object_get(all, command), json_object_get(page, command));
        if (!page) {
            json_decref(all);
            all = NULL;
        }
        json_decref(page);
    }
    json_decref(asked);
    return all;
}

static int list(const struct invocation *invocation, const char *command, const char *if_none,
                const char *const *headings, void (*add_row)(struct libscols_table *, json_t *))
{
    struct error error;
    size_t index;
    json_t *row;

    json_t *all = ask_for_all_pages(invocation->socket, command, invocation->options, &error);
    if (!all)
        return complain("%s", error.text);
    if (invocation->json) {
        print_json(all);
    } else if (!json_array_size(json_object_get(all, command))) {
        puts(if_none);
    } else {
        struct libscols_table *table = table_new(headings);

        json_array_foreach(json_object_get(all, command), index, row)
            add_row(table, row);
        table_sort(table);
        table_print(table);
    }
    json_decref(all);
    return 0;
}

void add_port_end(struct libscols_table *table, json_t *end)
{
    if (json_is_object(end))
        table_add(table, "%s[%lld]", text_at(end, "name"), number_at(end, "port"));
    else
        table_add(table, "-");
}

void add_words(struct libscols_table *table, json_t *words)
{
    char text[1024] = "";
    size_t index;
    json_t *word;

    json_array_foreach(words, index, word)
        snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%s", index ? "," : "",
                 json_string_value(word));
    table_add(table, "%s", text);
}

static void add_load(struct libscols_table *table, json_t *end)
{
    json_t *load = json_object_get(end, "load");

    if (json_is_number(load))
        table_add(table, "%.0f%%", 100 * json_number_value(load));
    else
        table_add(table, "-");
}

static const char *type_of(json_t *node)
{
    return flag_at(node, "aggregator") ? "aggregator" : text_at(node, "type");
}

static void add_node(struct libscols_table *table, json_t *node)
{
    json_t *lids = json_array(), *address;
    size_t index;

    json_array_foreach(json_object_get(node, "addresses"), index, address)
        json_array_append_new(lids, json_sprintf("%lld", number_at(address, "lid")));
    table_add(table, "%s", text_at(node, "name"));
    table_add(table, "%s", type_of(node));
    table_add(table, "%s", text_at(node, "guid"));
    add_words(table, lids);
    table_add(table, "%lld/%lld", number_at(node, "links"), number_at(node, "port_count"));
    table_add(table, "%s", string_at(node, "firmware") ? text_at(node, "firmware") : "-");
    json_decref(lids);
}

int run_nodes(const struct invocation *invocation)
{
    return list(invocation, "nodes", "No nodes.",
                (const char *[]){"NAME", "TYPE", "GUID", ">LID", ">LINKS", "FIRMWARE", NULL},
                add_node);
}

static void add_vport(struct libscols_table *table, json_t *vport)
{
    json_t *physical = json_object_get(vport, "physical");

    table_add(table, "%s[%lld] vport %lld", text_at(physical, "name"), number_at(physical, "port"),
              number_at(vport, "index"));
    table_add(table, "%s", text_at(vport, "guid"));
    table_add(table, "%s", text_at(vport, "state"));
    table_add(table, "%s%lld", json_is_true(json_object_get(vport, "shares_lid")) ? "shared " : "",
              number_at(vport, "lid"));
    add_words(table, json_object_get(vport, "pkeys"));
}

int run_vports(const struct invocation *invocation)
{
    return list(invocation, "vports",
                "No vports. smd looks for them only while the setting virtual_ports is on.",
                (const char *[]){"NAME", "GUID", "STATE", ">LID", "P_KEYS", NULL}, add_vport);
}

static void add_link(struct libscols_table *table, json_t *link)
{
    add_port_end(table, json_object_get(link, "a"));
    add_port_end(table, json_object_get(link, "b"));
    table_add(table, "%s", text_at(link, "state"));
    table_add(table, "%s", text_at(link, "rate"));
    add_load(table, json_object_get(link, "a"));
    add_load(table, json_object_get(link, "b"));
    add_words(table, json_object_get(link, "problems"));
}

int run_links(const struct invocation *invocation)
{
    return list(
        invocation, "links", "No links.",
        (const char *[]){"A", "B", "STATE", "RATE", ">A SENDS", ">B SENDS", "PROBLEMS", NULL},
        add_link);
}

/* Those that are not 0, and that count neither traffic nor time. */
static void add_error_counters(struct libscols_table *table, json_t *counters)
{
    json_t *words = json_array(), *value;
    const char *name;

    json_object_foreach(counters, name, value)
        if (json_integer_value(value) && !strstr(name, "_bytes") && !strstr(name, "_packets") &&
            !strstr(name, "_ms"))
            json_array_append_new(words, json_sprintf("%s=%lld", name, json_integer_value(value)));
    add_words(table, words);
    json_decref(words);
}

static void show_counters(json_t *counters)
{
    struct libscols_table *table = table_new((const char *[]){"COUNTER", ">TOTAL", NULL});
    const char *name;
    json_t *value;

    json_object_foreach(counters, name, value)
        if (strcmp(name, "time_ms") != 0) {
            table_add(table, "%s", name);
            table_add(table, "%lld", json_integer_value(value));
        }
    putchar('\n');
    table_print(table);
}

static void show_one_node(json_t *node)
{
    struct libscols_table *table = table_new(
        (const char *[]){">PORT", "STATE", "RATE", "PEER", ">SENDS", "PROBLEMS", "COUNTED", NULL});
    json_t *ports = json_object_get(node, "ports"), *each;
    size_t index;

    printf("%s: %s %s", text_at(node, "name"), type_of(node), text_at(node, "guid"));
    if (string_at(node, "firmware"))
        printf(", firmware %s for %s", text_at(node, "firmware"), text_at(node, "psid"));
    json_array_foreach(json_object_get(node, "addresses"), index, each)
        printf("; port %lld is %s, LID %lld", number_at(each, "port"), text_at(each, "guid"),
               number_at(each, "lid"));
    puts("\n");
    json_array_foreach(ports, index, each) {
        table_add(table, "%lld", number_at(each, "port"));
        table_add(table, "%s", text_at(each, "state"));
        table_add(table, "%s", text_at(each, "rate"));
        add_port_end(table, json_object_get(each, "peer"));
        add_load(table, each);
        add_words(table, json_object_get(each, "problems"));
        add_error_counters(table, json_object_get(each, "counters"));
    }
    table_print(table);
    json_t *counters = json_object_get(json_array_get(ports, 0), "counters");
    if (json_array_size(ports) == 1 && json_is_object(counters))
        show_counters(counters);
}

void show_node(json_t *node)
{
    json_t *adapters = json_object_get(node, "adapters"), *adapter;
    size_t index;

    if (!adapters)
        show_one_node(node);
    json_array_foreach(adapters, index, adapter) {
        if (index)
            putchar('\n');
        show_one_node(adapter);
    }
}
