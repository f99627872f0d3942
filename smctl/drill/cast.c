#include "smctl/drill/cast.h"

#include "base/text.h"
#include "fabric/ibnetdiscover.h"

enum { LEAVES = 4, SPINES = 2, HOSTS_EACH = 4 };

struct topology *cast_default_fabric(void)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    for (int host = 0; host < LEAVES * HOSTS_EACH; host++)
        fprintf(out, "Hca 1 \"node%02d\"\n[1] \"leaf%d\"[%d]\n\n", host + 1, host / HOSTS_EACH + 1,
                host % HOSTS_EACH + 1);
    for (int leaf = 0; leaf < LEAVES; leaf++) {
        fprintf(out, "Switch %d \"leaf%d\"\n", HOSTS_EACH + SPINES, leaf + 1);
        for (int port = 1; port <= HOSTS_EACH; port++)
            fprintf(out, "[%d] \"node%02d\"[1]\n", port, leaf * HOSTS_EACH + port);
        for (int spine = 1; spine <= SPINES; spine++)
            fprintf(out, "[%d] \"spine%d\"[%d]\n", HOSTS_EACH + spine, spine, leaf + 1);
        fputc('\n', out);
    }
    for (int spine = 1; spine <= SPINES; spine++) {
        fprintf(out, "Switch %d \"spine%d\"\n", LEAVES, spine);
        for (int leaf = 1; leaf <= LEAVES; leaf++)
            fprintf(out, "[%d] \"leaf%d\"[%d]\n", leaf, leaf, HOSTS_EACH + spine);
        fputc('\n', out);
    }
    fclose(out);
    struct topology *topology = ibnetdiscover_parse(text, &(struct error){""});
    free(text);
    return topology;
}

struct topology *cast_read_fabric(const char *path, struct error *error)
{
    struct topology *topology = ibnetdiscover_read(path, error);

    if (!topology)
        return NULL;
    guid_map_clear(&topology->port_by_guid);
    EACH_PORT(port, topology)
        if (port_is_end(port))
            topology_name_port(topology, port, port_node(topology, port)->guid + port->number);
    return topology;
}

/* ibsim attaches a program to its host's port 1. */
static bool is_host(const struct topology *topology, const struct port *port)
{
    const struct node *node = port_node(topology, port);

    return port->number == 1 && port->peer != NONE && node->type == NODE_ADAPTER &&
           !node_is_aggregator(node);
}

static const struct port *find_node(const struct topology *topology, const char *name)
{
    uint64_t guid = 0;

    text_to_number(name, &guid);
    bool names_node = topology_find_node(topology, guid);
    EACH_PORT(port, topology) {
        const struct node *node = port_node(topology, port);
        size_t length = strlen(name);

        /* A description is usually the host's name and then the adapter's. */
        if (port_is_end(port) && ((names_node ? node->guid : port->guid) == guid ||
                                  (strncasecmp(node->description, name, length) == 0 &&
                                   strchr(" ", node->description[length]))))
            return port;
    }
    return NULL;
}

static bool has_part(const struct cast *cast, const struct port *port)
{
    for (int i = 0; i < MEMBERS; i++)
        if (cast->members[i] == port || cast->leaves[i] == port || cast->hosts[i] == port)
            return true;
    return false;
}

static const struct port *leaf_of(const struct cast *cast, const struct port *host)
{
    const struct port *end = port_end(cast->topology, port_peer(cast->topology, host));

    return end->number ? NULL : end;
}

static unsigned count_cables(const struct cast *cast, const struct port *leaf, bool to_switches)
{
    unsigned count = 0;

    EACH_PORT_OF(port, cast->topology, port_node(cast->topology, leaf))
        count += port->peer != NONE && port_is_end(port_peer(cast->topology, port)) != to_switches;
    return count;
}

/* The more faults that can be staged around a host, the better. */
static int merit(const struct cast *cast, const struct port *host)
{
    const struct port *leaf = leaf_of(cast, host);

    if (!leaf)
        return 0;
    return 4 * !has_part(cast, leaf) + 2 * (count_cables(cast, leaf, true) > 1) +
           (count_cables(cast, leaf, false) > 2);
}

static const struct port *best_free_host(const struct cast *cast, const struct port *leaf)
{
    const struct port *best = NULL;

    EACH_PORT(port, cast->topology)
        if (is_host(cast->topology, port) && !has_part(cast, port) &&
            (!leaf || leaf_of(cast, port) == leaf) &&
            (!best || merit(cast, port) > merit(cast, best)))
            best = port;
    return best;
}

bool cast_choose(struct cast *cast, const struct topology *topology, const text_list *wanted,
                 struct error *error)
{
    *cast = (struct cast){topology};
    if (wanted->count > MEMBERS)
        return fail(error, "a drill has at most %d members", MEMBERS);
    for (size_t i = 0; i < MEMBERS; i++) {
        const struct port *host =
            i < wanted->count ? find_node(topology, wanted->items[i]) : best_free_host(cast, NULL);

        if (i < wanted->count && (!host || !is_host(topology, host) || has_part(cast, host)))
            return fail(error, "'%s' is not a further host whose port 1 is cabled",
                        wanted->items[i]);
        cast->members[i] = host;
        cast->leaves[i] = host ? leaf_of(cast, host) : NULL;
    }
    for (size_t i = 0; i < MEMBERS; i++)
        cast->hosts[i] = cast->leaves[i] ? best_free_host(cast, cast->leaves[i]) : NULL;
    return true;
}

const struct port *cast_find(const struct cast *cast, const char *name, struct error *error)
{
    const struct {
        const char *stem;
        const struct port *const *ports;
    } parts[] = {{"sm", cast->members}, {"leaf", cast->leaves}, {"host", cast->hosts}};
    const struct port *port = find_node(cast->topology, name);

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        size_t length = strlen(parts[i].stem);

        if (strncasecmp(name, parts[i].stem, length) == 0 && name[length] >= '1' &&
            name[length] < '1' + MEMBERS && !name[length + 1])
            port = parts[i].ports[name[length] - '1'];
    }
    if (!port)
        fail(error, "this fabric has no node to be '%s'", name);
    return port;
}
