#include "fabric/slurm.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "fabric/hosts.h"
#include "fabric/levels.h"

static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";

struct host {
    struct label name;
    uint32_t leaf;
};

struct entry {
    struct label name;
    char *members;   /* NULL unless the switch is listed */
    size_t count;    /* of those */
    uint32_t listed; /* the switch that is listed for it; NONE if it has no hosts beneath */
    bool has_parent, is_leaf;
};

typedef VECTOR(const char *) name_list;

struct writer {
    FILE *out;
    const struct topology *topology;
    const struct slurm_request *request;
    name_list wanted; /* sorted without regard to case */
    uint8_t *levels;
    VECTOR(struct host) hosts;
    struct entry *entries;         /* by node, and one more for a root */
    VECTOR(struct entry *) listed; /* lowest first */
};

static int by_name_in_any_case(const void *a, const void *b)
{
    return strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

/* Gives the name as Slurm spells it, since Slurm minds the case. */
static bool is_wanted(const struct writer *writer, struct label *name)
{
    size_t at = FIRST_NOT(wanted, writer->wanted, strcasecmp(*wanted, name->text) < 0);

    if (at == writer->wanted.count || strcasecmp(writer->wanted.items[at], name->text) != 0)
        return !writer->request->nodes;
    snprintf(name->text, sizeof(name->text), "%s", writer->wanted.items[at]);
    return true;
}

/* The switch that a host's port is cabled to, or NONE. */
static uint32_t leaf_of(const struct topology *topology, const struct host_port *at)
{
    const struct node *node = &topology->nodes.items[at->node];
    const struct port *peer = port_peer(topology, node_port(topology, node, at->number));

    return node->type == NODE_ADAPTER && !node_is_aggregator(node) && peer &&
                   node_is_switch(port_node(topology, peer))
               ? peer->node
               : NONE;
}

static void add_host(struct writer *writer, const host_index *index, struct host host)
{
    const struct topology *live = writer->request->live;
    struct host_ports ports;
    bool is_up = !live;

    if (hosts_find(index, host.name.text, &ports, &(struct error){0}) == HOST_SHARED) {
        fprintf(writer->out, "# Left out, since several machines have this name: %s\n",
                host.name.text);
        return;
    }
    PUSH(writer->hosts, host);
    EACH(port, ports)
        is_up = is_up || topology_find_port(live, port->guid);
    if (is_up)
        return;
    fprintf(writer->out, "# Down, and listed where it was last seen: %s", host.name.text);
    EACH(port, ports)
        fprintf(writer->out, " 0x%016" PRIx64, port->guid);
    fputc('\n', writer->out);
}

static void find_hosts(struct writer *writer)
{
    host_index index = hosts_index(writer->topology);
    struct label last = {""};
    size_t unnamed = 0;

    EACH(port, index) {
        struct host host = {.leaf = leaf_of(writer->topology, port)};

        if (host.leaf == NONE)
            continue;
        if (!node_host_name(&writer->topology->nodes.items[port->node], &host.name)) {
            unnamed++;
        } else if (strcasecmp(host.name.text, last.text) != 0 && is_wanted(writer, &host.name)) {
            last = host.name;
            add_host(writer, &index, host);
        }
    }
    if (unnamed)
        fprintf(writer->out,
                "# Adapter ports left out, since their descriptions name no host: %zu\n", unnamed);
    free(index.items);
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
        if (host->leaf == leaf)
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

static void list_switch(struct writer *writer, uint32_t index)
{
    struct entry *entry = &writer->entries[index];
    bool is_leaf = writer->levels[index] == 1;
    name_list names = is_leaf ? list_hosts(writer, index)
                              : adopt_children(writer, &writer->topology->nodes.items[index]);
    char *members = join(names);

    for (uint32_t other = 0; members && other < index; other++)
        if (writer->entries[other].members && writer->levels[other] == writer->levels[index] &&
            strcmp(writer->entries[other].members, members) == 0) {
            entry->listed = other;
            free(members);
            return;
        }
    if (!members)
        return;
    *entry = (struct entry){entry->name, members, names.count, index, .is_leaf = is_leaf};
    PUSH(writer->listed, entry);
}

/* Slurm keeps a job beneath one switch, so a fabric that is not a tree needs a root. */
static void list_root(struct writer *writer)
{
    struct entry *root = &writer->entries[writer->topology->nodes.count];
    name_list tops = {0};

    EACH(entry, writer->listed)
        if (!(*entry)->has_parent)
            PUSH(tops, (*entry)->name.text);
    *root = (struct entry){{"fabric"}, join(tops)};
    if (tops.count > 1)
        PUSH(writer->listed, root);
}

/* Slurm 24.05 does not start if a block has fewer nodes than the base size. */
static size_t base_block_size(const struct writer *writer)
{
    size_t size = MAX(writer->hosts.count, 1);

    EACH(entry, writer->listed)
        if ((*entry)->is_leaf)
            size = MIN(size, (*entry)->count);
    return size;
}

static void write_tree(const struct writer *writer)
{
    EACH(entry, writer->listed)
        fprintf(writer->out, "SwitchName=%s %s=%s\n", (*entry)->name.text,
                (*entry)->is_leaf ? "Nodes" : "Switches", (*entry)->members);
}

static void write_blocks(const struct writer *writer)
{
    EACH(entry, writer->listed)
        if ((*entry)->is_leaf)
            fprintf(writer->out, "BlockName=%s Nodes=%s\n", (*entry)->name.text, (*entry)->members);
    fprintf(writer->out, "BlockSizes=%zu\n", base_block_size(writer));
}

/* Names are quoted, or YAML would take a host called "no" or "1e3" for something else. */
static void write_yaml(const struct writer *writer)
{
    FILE *out = writer->out;

    fputs("---\n- topology: tree\n  cluster_default: true\n  tree:\n    switches:\n", out);
    EACH(entry, writer->listed)
        fprintf(out, "      - switch: \"%s\"\n        %s: \"%s\"\n", (*entry)->name.text,
                (*entry)->is_leaf ? "nodes" : "children", (*entry)->members);
    fputs("- topology: block\n  cluster_default: false\n  block:\n", out);
    fprintf(out, "    block_sizes:\n      - %zu\n    blocks:\n", base_block_size(writer));
    EACH(entry, writer->listed)
        if ((*entry)->is_leaf)
            fprintf(out, "      - block: \"%s\"\n        nodes: \"%s\"\n", (*entry)->name.text,
                    (*entry)->members);
}

static const struct {
    const char *purpose, *option;
    void (*write)(const struct writer *writer);
} formats[] = {
    [SLURM_TREE] = {"TopologyPlugin=topology/tree", "slurm", write_tree},
    [SLURM_BLOCK] = {"TopologyPlugin=topology/block", "slurm-block", write_blocks},
    [SLURM_YAML] = {"Slurm's topology.yaml", "slurm-yaml", write_yaml},
};

void slurm_write(FILE *out, const struct topology *topology, const struct slurm_request *request)
{
    struct writer writer = {out, topology, request, .levels = levels_find(topology),
                            .entries = NEW_ARRAY(struct entry, topology->nodes.count + 1)};

    fprintf(out, "# For %s, from `smctl topology --format %s`.\n", formats[request->format].purpose,
            formats[request->format].option);
    for (size_t i = 0; request->nodes && i < request->nodes->count; i++)
        PUSH(writer.wanted, request->nodes->items[i]);
    SORT(writer.wanted, by_name_in_any_case);
    find_hosts(&writer);
    name_switches(&writer);
    for (unsigned level = 1; level <= UINT8_MAX; level++)
        for (uint32_t index = 0; index < topology->nodes.count; index++)
            if (writer.levels[index] == level)
                list_switch(&writer, index);
    list_root(&writer);
    formats[request->format].write(&writer);
    for (size_t i = 0; i <= topology->nodes.count; i++)
        free(writer.entries[i].members);
    free(writer.listed.items);
    free(writer.entries);
    free(writer.hosts.items);
    free(writer.levels);
    free(writer.wanted.items);
}
