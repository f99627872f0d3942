#include "fabric/slurm.h"

#include <ctype.h>
#include <inttypes.h>

#include "fabric/levels.h"

static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";

struct host {
    struct label name, adapter;
    uint32_t leaf;
};

struct entry {
    struct label name;
    char *members;   /* NULL unless the switch is listed */
    uint32_t listed; /* the switch that is listed for it; NONE if it has no hosts beneath */
    bool has_parent;
};

struct writer {
    const struct topology *topology;
    uint8_t *levels;
    VECTOR(struct host) hosts;
    size_t unnamed;
    struct entry *entries; /* by node */
};

typedef VECTOR(const char *) name_list;

/* An adapter whose host has not named it describes itself by its model and maker. */
static bool find_host_name(const struct node *node, struct label *name)
{
    *name = node_label(node);
    if ((!node->name[0] && !node->description[0]) || strstr(name->text, "Mellanox Technologies"))
        return false;
    name->text[strcspn(name->text, " ")] = '\0';
    if (!isalnum((unsigned char)name->text[0]) || name->text[strspn(name->text, safe)])
        return false;
    name->text[strcspn(name->text, ".")] = '\0';
    return true;
}

static int by_name_then_adapter(const void *a, const void *b)
{
    const struct host *left = a, *right = b;
    int order = strverscmp(left->name.text, right->name.text);

    order = order ? order : strverscmp(left->adapter.text, right->adapter.text);
    return order ? order : COMPARE(left->leaf, right->leaf);
}

static void find_hosts(struct writer *writer)
{
    const struct topology *topology = writer->topology;

    EACH_PORT(port, topology) {
        const struct node *node = port_node(topology, port);
        const struct port *peer = port_peer(topology, port);
        struct host host = {.adapter = port_label(topology, port)};

        if (node->type != NODE_ADAPTER || node_is_aggregator(node) || !peer ||
            !node_is_switch(port_node(topology, peer)))
            continue;
        host.leaf = peer->node;
        if (find_host_name(node, &host.name))
            PUSH(writer->hosts, host);
        else
            writer->unnamed++;
    }
    SORT(writer->hosts, by_name_then_adapter);
}

/* A managed switch calls itself "MF0;NAME:MODEL/U1". */
static struct label plain_name(const struct node *node)
{
    struct label label = node_label(node), name = {""};
    const char *text = label.text;
    size_t length = 0;

    if (strncmp(text, "MF0;", 4) == 0) {
        text += 4;
        label.text[strcspn(label.text, ":")] = '\0';
    }
    for (; *text; text++)
        name.text[length++] = strchr(safe, *text) ? *text : '_';
    return name;
}

static void name_switches(struct writer *writer)
{
    const struct topology *topology = writer->topology;
    VECTOR(struct label) plain = {0};

    EACH_NODE(node, topology)
        if (node_is_switch(node))
            PUSH(plain, plain_name(node));
    EACH_NODE(node, topology) {
        struct entry *entry = &writer->entries[node_index(topology, node)];
        size_t alike = 0;

        entry->listed = NONE;
        if (!node_is_switch(node))
            continue;
        entry->name = plain_name(node);
        EACH(other, plain)
            alike += strcasecmp(other->text, entry->name.text) == 0;
        /* Names with a GUID in them, and "fabric", are kept for this writer's own use. */
        if (alike > 1 || !isalpha((unsigned char)entry->name.text[0]) ||
            strncasecmp(entry->name.text, "switch-0x", 9) == 0 ||
            strcasecmp(entry->name.text, "fabric") == 0)
            snprintf(entry->name.text, sizeof(entry->name.text), "switch-0x%" PRIx64 "x",
                     node->guid);
    }
    free(plain.items);
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

/* Frees the list. The caller frees the result, which is NULL for an empty list. */
static char *join(name_list names)
{
    char *text = NULL;
    size_t size;
    FILE *out = names.count ? open_memstream(&text, &size) : NULL;

    SORT(names, by_name);
    for (size_t i = 0; out && i < names.count; i++)
        if (!i || strcmp(names.items[i], names.items[i - 1]) != 0)
            fprintf(out, "%s%s", i ? "," : "", names.items[i]);
    if (out)
        fclose(out);
    free(names.items);
    return text;
}

static name_list list_hosts(const struct writer *writer, uint32_t leaf)
{
    name_list names = {0};

    EACH(host, writer->hosts)
        if (host->leaf == leaf &&
            (host == writer->hosts.items || strcmp(host->name.text, host[-1].name.text) != 0))
            PUSH(names, host->name.text);
    return names;
}

static name_list adopt_children(struct writer *writer, const struct node *node)
{
    name_list names = {0};

    EACH_PORT_OF(port, writer->topology, node) {
        const struct port *peer = port_peer(writer->topology, port);

        if (!peer || writer->levels[peer->node] + 1 != writer->levels[port->node] ||
            writer->entries[peer->node].listed == NONE)
            continue;
        struct entry *child = &writer->entries[writer->entries[peer->node].listed];
        child->has_parent = true;
        PUSH(names, child->name.text);
    }
    return names;
}

static void write_switch(FILE *out, struct writer *writer, uint32_t index)
{
    struct entry *entry = &writer->entries[index];
    bool is_leaf = writer->levels[index] == 1;
    char *members = join(is_leaf ? list_hosts(writer, index)
                                 : adopt_children(writer, &writer->topology->nodes.items[index]));

    for (uint32_t other = 0; members && other < index; other++)
        if (writer->entries[other].members && writer->levels[other] == writer->levels[index] &&
            strcmp(writer->entries[other].members, members) == 0) {
            entry->listed = other;
            free(members);
            return;
        }
    if (!members)
        return;
    entry->listed = index;
    entry->members = members;
    fprintf(out, "SwitchName=%s %s=%s\n", entry->name.text, is_leaf ? "Nodes" : "Switches",
            members);
}

/* Slurm keeps a job beneath one switch, so a fabric that is not a tree needs a root. */
static void write_root(FILE *out, const struct writer *writer)
{
    name_list tops = {0};

    for (size_t i = 0; i < writer->topology->nodes.count; i++)
        if (writer->entries[i].members && !writer->entries[i].has_parent)
            PUSH(tops, writer->entries[i].name.text);
    char *members = join(tops);
    if (tops.count > 1)
        fprintf(out, "SwitchName=fabric Switches=%s\n", members);
    free(members);
}

void slurm_write(FILE *out, const struct topology *topology)
{
    struct writer writer = {topology, levels_find(topology),
                            .entries = NEW_ARRAY(struct entry, topology->nodes.count)};

    find_hosts(&writer);
    name_switches(&writer);
    fputs("# For TopologyPlugin=topology/tree, from `smctl topology --format slurm`.\n", out);
    if (writer.unnamed)
        fprintf(out, "# Adapter ports left out, since their descriptions name no host: %zu\n",
                writer.unnamed);
    for (unsigned level = 1; level <= UINT8_MAX; level++)
        for (uint32_t index = 0; index < topology->nodes.count; index++)
            if (writer.levels[index] == level)
                write_switch(out, &writer, index);
    write_root(out, &writer);
    for (size_t i = 0; i < topology->nodes.count; i++)
        free(writer.entries[i].members);
    free(writer.entries);
    free(writer.hosts.items);
    free(writer.levels);
}
