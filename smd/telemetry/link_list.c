#include "smd/telemetry/link_list.h"

#include "base/framing.h"
#include "base/text.h"
#include "fabric/levels.h"

enum { PORT_BITS = 8 };

static bool is_sound(const Smd__LinkList *record)
{
    if (record->n_ends != 2 * record->n_host_ports || record->n_down_ms != record->n_host_ports)
        return false;
    for (size_t i = 0; i < record->n_nodes; i++)
        if (!record->nodes[i]->guid)
            return false;
    for (size_t i = 0; i < record->n_ends; i++)
        if (record->ends[i] >> PORT_BITS >= record->n_nodes)
            return false;
    return true;
}

struct link_list *link_list_unpack(struct blob *packed, millis time)
{
    Smd__LinkList *record = message_unpack(&smd__link_list__descriptor, packed);

    if (!record || !is_sound(record)) {
        message_free(record);
        return NULL;
    }
    struct link_list *list = NEW(struct link_list);
    *list = (struct link_list){time, (uint32_t)record->n_host_ports, record, blob_ref(packed)};
    for (uint32_t i = 0; i < record->n_nodes; i++)
        guid_map_put(&list->node_by_guid, record->nodes[i]->guid, i);
    for (uint32_t i = 0; i < record->n_ends; i++)
        guid_map_put(&list->link_by_end, record->ends[i] + 1ULL, i);
    return list;
}

void link_list_free(struct link_list *list)
{
    if (!list)
        return;
    message_free(list->record);
    blob_unref(list->packed);
    guid_map_clear(&list->node_by_guid);
    guid_map_clear(&list->link_by_end);
    free(list);
}

struct link_end link_end(const struct link_list *list, uint32_t link, int end)
{
    uint32_t both = list->record->ends[2 * link + end];

    return (struct link_end){list->record->nodes[both >> PORT_BITS], both >> PORT_BITS,
                             both & UINT8_MAX};
}

uint32_t link_at(const struct link_list *list, uint64_t node_guid, unsigned port, int *end)
{
    uint64_t node = guid_map_get(&list->node_by_guid, node_guid);
    uint32_t at =
        node == NONE ? NONE : guid_map_get(&list->link_by_end, (node << PORT_BITS | port) + 1);

    *end = (int)(at % 2);
    return at == NONE ? NONE : at / 2;
}

static const struct port *end_port(struct link_end end, const struct topology *topology)
{
    const struct node *node = topology_find_node(topology, end.node->guid);

    return node && end.port <= node->last_port ? node_port(topology, node, end.port) : NULL;
}

const struct port *link_port(const struct link_list *list, uint32_t link,
                             const struct topology *topology)
{
    const struct port *near = end_port(link_end(list, link, 0), topology);
    const struct port *far = end_port(link_end(list, link, 1), topology);

    return near && far && port_peer(topology, near) == far ? near : NULL;
}

struct label link_end_node_label(struct link_end end, const struct topology *topology)
{
    const struct node *node = topology_find_node(topology, end.node->guid);
    struct label label;

    if (node)
        return node_label(node);
    text_copy(label.text, sizeof(label.text), end.node->name);
    return label;
}

static bool is_first_end(const struct topology *topology, const struct port *port)
{
    const struct port *peer = port_peer(topology, port);
    int order = !peer ? -1
                      : COMPARE(node_is_switch(port_node(topology, port)),
                                node_is_switch(port_node(topology, peer)));

    return order > 0 || (order == 0 && port < peer);
}

bool link_list_covers(const struct link_list *list, const struct topology *topology)
{
    size_t missing = 0;

    if (!list)
        return false;
    EACH_PORT(port, topology)
        missing += is_first_end(topology, port);
    for (uint32_t link = 0; link < list->count; link++)
        missing -= link_port(list, link, topology) != NULL;
    return !missing;
}

struct draft {
    VECTOR(Smd__ListedNode *) nodes;
    struct guid_map node_by_guid;
    VECTOR(uint32_t) ends;
    VECTOR(uint64_t) host_ports, down_ms;
};

static uint32_t add_node(struct draft *draft, const Smd__ListedNode *node)
{
    if (guid_map_get(&draft->node_by_guid, node->guid) == NONE) {
        Smd__ListedNode *copy = xmemdup(node, sizeof(*node));

        copy->name = xstrdup(node->name);
        guid_map_put(&draft->node_by_guid, node->guid, (uint32_t)draft->nodes.count);
        PUSH(draft->nodes, copy);
    }
    return guid_map_get(&draft->node_by_guid, node->guid);
}

/* The draft is empty, so nodes keep their indexes. */
static void add_topology(struct draft *draft, const struct topology *topology)
{
    uint8_t *levels = levels_find(topology);

    EACH_NODE(node, topology) {
        Smd__ListedNode listed = SMD__LISTED_NODE__INIT;
        struct label name = node_label(node);

        listed.guid = node->guid;
        listed.name = name.text;
        listed.level = node_is_aggregator(node) ? -1 : levels[node_index(topology, node)];
        listed.is_switch = node_is_switch(node);
        EACH_PORT_OF(port, topology, node)
            listed.lid = listed.lid ? listed.lid : port->lid;
        add_node(draft, &listed);
    }
    free(levels);
    EACH_PORT(port, topology) {
        const struct port *peer = port_peer(topology, port);

        if (!is_first_end(topology, port))
            continue;
        PUSH(draft->ends, port->node << PORT_BITS | port->number);
        PUSH(draft->ends, peer->node << PORT_BITS | peer->number);
        PUSH(draft->host_ports, peer->guid);
        PUSH(draft->down_ms, 0);
    }
}

static void keep_if_down(struct draft *draft, const struct link_list *old, uint32_t link,
                         const struct topology *topology, millis now)
{
    millis since = old->record->down_ms[link] ? old->record->down_ms[link] : now;

    for (int end = 0; end < 2; end++) {
        const struct port *port = end_port(link_end(old, link, end), topology);

        if (since + HISTORY_SPAN_MS < now || (port && port->peer != NONE))
            return;
    }
    for (int end = 0; end < 2; end++) {
        struct link_end was = link_end(old, link, end);
        uint32_t node = add_node(draft, was.node);

        PUSH(draft->ends, node << PORT_BITS | was.port);
    }
    PUSH(draft->host_ports, old->record->host_ports[link]);
    PUSH(draft->down_ms, since);
}

static struct blob *pack_draft(struct draft *draft)
{
    Smd__LinkList record = SMD__LINK_LIST__INIT;

    record.n_nodes = draft->nodes.count;
    record.nodes = draft->nodes.items;
    record.n_ends = draft->ends.count;
    record.ends = draft->ends.items;
    record.n_host_ports = record.n_down_ms = draft->host_ports.count;
    record.host_ports = draft->host_ports.items;
    record.down_ms = draft->down_ms.items;
    struct blob *packed = message_pack(&record.base);
    EACH(node, draft->nodes) {
        free((*node)->name);
        free(*node);
    }
    free(draft->nodes.items);
    free(draft->ends.items);
    free(draft->host_ports.items);
    free(draft->down_ms.items);
    guid_map_clear(&draft->node_by_guid);
    return packed;
}

struct link_list *link_list_renew(const struct link_list *old, const struct topology *topology,
                                  millis now)
{
    struct draft draft = {0};

    add_topology(&draft, topology);
    for (uint32_t link = 0; old && link < old->count; link++)
        keep_if_down(&draft, old, link, topology, now);
    struct blob *packed = pack_draft(&draft);
    struct link_list *list = link_list_unpack(packed, now);
    blob_unref(packed);
    return list;
}
