#include "fabric/plan_names.h"

#include <inttypes.h>
#include <strings.h>

#include "fabric/hosts.h"

/* From a managed switch's description. `chip` is "" unless it is one of a director's. */
struct chassis {
    char name[DESCRIPTION_SIZE + 1], chip[16];
};

static bool read_chassis(const struct node *node, struct chassis *chassis)
{
    char kind[2], blade[4], chip[4];

    *chassis = (struct chassis){""};
    if (!node_is_switch(node) || sscanf(node->description, "MF0;%64[^:]", chassis->name) != 1)
        return false;
    const char *place = strchr(node->description, '/');
    if (place && sscanf(place, "/%1[LS]%3[0-9]/U%3[0-9]", kind, blade, chip) == 3)
        snprintf(chassis->chip, sizeof(chassis->chip), "/%s%02u/U%s", kind,
                 (uint8_t)strtoul(blade, NULL, 10), chip);
    return true;
}

static struct label described_name(const struct node *node)
{
    struct chassis chassis;
    struct label name;

    if (!read_chassis(node, &chassis))
        return plan_name(node->description);
    snprintf(name.text, sizeof(name.text), "%s%s", chassis.name, chassis.chip);
    return plan_name(name.text);
}

struct label plan_name_of(const struct node *node)
{
    return node->name[0] || !node->description[0] ? plan_name(node_label(node).text)
                                                  : described_name(node);
}

bool port_has_outer_cable(const struct topology *topology, const struct port *port)
{
    if (port->peer == NONE)
        return false;
    const struct node *near = port_node(topology, port);
    const struct node *far = port_node(topology, port_peer(topology, port));
    struct chassis a, b;

    if (node_is_aggregator(near) || node_is_aggregator(far))
        return false;
    return !(read_chassis(near, &a) && a.chip[0] && read_chassis(far, &b) && b.chip[0] &&
             a.chip[1] != b.chip[1] && strcmp(a.name, b.name) == 0);
}

static void add_name(plan_names *names, uint32_t node, struct label name)
{
    for (size_t i = names->count; i-- > 0 && names->items[i].node == node;)
        if (strcasecmp(names->items[i].name.text, name.text) == 0)
            return;
    if (name.text[0])
        PUSH(*names, (struct plan_alias){name, node});
}

static int by_name(const void *a, const void *b)
{
    const struct plan_alias *left = a, *right = b;
    int order = strcasecmp(left->name.text, right->name.text);

    return order ? order : COMPARE(left->node, right->node);
}

void plan_names_sort(plan_names *names)
{
    SORT(*names, by_name);
}

plan_names plan_names_index(const struct topology *topology)
{
    plan_names names = {0};

    EACH_NODE(node, topology) {
        uint32_t index = node_index(topology, node);
        struct label name = plan_name_of(node), host, adapter;

        add_name(&names, index, name);
        add_name(&names, index, described_name(node));
        add_name(&names, index, plan_name(node->description));
        if (!node_host_name(node, &host))
            continue;
        snprintf(adapter.text, sizeof(adapter.text), "%.47s%.47s", host.text,
                 strchrnul(name.text, ' '));
        add_name(&names, index, host);
        add_name(&names, index, adapter);
    }
    plan_names_sort(&names);
    return names;
}

size_t plan_names_find(const plan_names *names, const char *name, size_t *first)
{
    *first = FIRST_NOT(alias, *names, strcasecmp(alias->name.text, name) < 0);
    return FIRST_NOT(alias, *names, strcasecmp(alias->name.text, name) <= 0) - *first;
}

static struct planned_end end_at(const plan_names *names, const struct topology *topology,
                                 const struct port *port)
{
    const struct node *node = port_node(topology, port);
    struct planned_end end = {plan_name_of(node), port->number};
    size_t first;

    /* A spreadsheet would run some names as formulas, and a plan takes others for comments. */
    if (plan_names_find(names, end.device.text, &first) != 1 ||
        strchr("=+-@#", end.device.text[0]) || strncasecmp(end.device.text, "0x", 2) == 0) {
        end.guid = node->guid;
        snprintf(end.device.text, sizeof(end.device.text), "0x%016" PRIx64, node->guid);
    }
    return end;
}

static int by_start(const void *a, const void *b)
{
    const struct planned_end *left = a, *right = b;
    int order = strverscmp(left->device.text, right->device.text);

    return order ? order : COMPARE(left->port, right->port);
}

struct cable_plan *cable_plan_from(const struct topology *topology)
{
    struct cable_plan *plan = NEW(struct cable_plan);
    plan_names names = plan_names_index(topology);

    EACH_PORT(port, topology) {
        if (!port_has_outer_cable(topology, port) || port_peer(topology, port) < port)
            continue;
        const struct port *peer = port_peer(topology, port);
        struct planned_end ends[] = {end_at(&names, topology, port),
                                     end_at(&names, topology, peer)};
        int order = COMPARE(node_is_switch(port_node(topology, peer)),
                            node_is_switch(port_node(topology, port)));
        bool peer_starts = (order ? order : by_start(&ends[0], &ends[1])) > 0;

        PUSH(plan->cables, (struct planned_cable){{ends[peer_starts], ends[!peer_starts]}});
    }
    SORT(plan->cables, by_start);
    free(names.items);
    return plan;
}
