#include "smd/state/subnet_records.h"

#include <sys/param.h>

#include "base/text.h"
#include "fabric/lids.h"
#include "fabric/refusals.h"
#include "proto/subnet.pb-c.h"
#include "smd/state/records.h"

static const enum record_type of_a_node[] = {RECORD_NODE, RECORD_LFT, RECORD_BLOCKS};

static bool same_port(const struct topology *a, const struct port *left, const struct topology *b,
                      const struct port *right)
{
    const struct port *left_peer = port_peer(a, left), *right_peer = port_peer(b, right);

    if (left_peer && right_peer
            ? left_peer->number != right_peer->number ||
                  port_node(a, left_peer)->guid != port_node(b, right_peer)->guid
            : left_peer != right_peer)
        return false;
    return left->guid == right->guid && left->lid == right->lid && left->lmc == right->lmc &&
           left->flags == right->flags && left->twin_node == right->twin_node &&
           left->forgotten == right->forgotten &&
           memcmp(left->info, right->info, PORT_INFO_SIZE) == 0;
}

static bool same_node(const struct topology *a, const struct node *left, const struct topology *b,
                      const struct node *right)
{
    if (left->last_port != right->last_port || left->doubts != right->doubts ||
        !blob_equal(left->refusals, right->refusals) ||
        memcmp(left->info, right->info, NODE_INFO_SIZE) != 0 ||
        memcmp(left->switch_info, right->switch_info, SWITCH_INFO_SIZE) != 0 ||
        strcmp(left->description, right->description) != 0 || strcmp(left->name, right->name) != 0)
        return false;
    EACH_PORT_OF(port, a, left)
        if (!same_port(a, port, b, node_port(b, right, port->number)))
            return false;
    return true;
}

/* The caller frees `record->refusals`, which holds the messages too. */
static void list_refusals(Smd__NodeRecord *record, const struct node *node)
{
    size_t count = node->refusals->size / sizeof(struct refusal);

    record->refusals = xcalloc(count, sizeof(void *) + sizeof(Smd__RefusalRecord));
    Smd__RefusalRecord *wire = (Smd__RefusalRecord *)(record->refusals + count);
    EACH_REFUSAL(refusal, node)
    {
        smd__refusal_record__init(wire);
        wire->what = (char *)refusal->what;
        wire->modifier = refusal->modifier;
        wire->port = refusal->port;
        wire->is_get = refusal->is_get;
        wire->wanted = refusal->wanted;
        wire->status = refusal->status;
        wire->count = refusal->count;
        wire->is_critical = refusal->is_critical;
        wire->is_named = refusal->is_named;
        record->refusals[record->n_refusals++] = wire++;
    }
}

static void put_node(struct batch *changes, const struct topology *topology,
                     const struct node *node)
{
    Smd__NodeRecord record = SMD__NODE_RECORD__INIT;
    Smd__PortRecord ports[UINT8_MAX + 1], *pointers[UINT8_MAX + 1];

    EACH_PORT_OF(port, topology, node) {
        const struct port *peer = port_peer(topology, port);
        Smd__PortRecord *wire = &ports[record.n_ports];

        if (!port->flags)
            continue;
        smd__port_record__init(wire);
        wire->number = port->number;
        wire->guid = port->guid;
        wire->lid = port->lid;
        wire->lmc = port->lmc;
        wire->flags = port->flags;
        wire->info = bytes_field(port->info, PORT_INFO_SIZE);
        wire->peer_node = peer ? port_node(topology, peer)->guid : 0;
        wire->peer_port = peer ? peer->number : 0;
        wire->twin_node = port->twin_node;
        wire->twin_port = port->twin_port;
        wire->forgotten = port->forgotten;
        pointers[record.n_ports++] = wire;
    }
    if (node->refusals)
        list_refusals(&record, node);
    record.ports = pointers;
    record.type = node->type;
    record.last_port = node->last_port;
    record.doubts = node->doubts;
    record.info = bytes_field(node->info, NODE_INFO_SIZE);
    record.switch_info =
        bytes_field(node->switch_info, node_is_switch(node) ? SWITCH_INFO_SIZE : 0);
    record.name = bytes_field(node->name, strlen(node->name));
    record.description = bytes_field(node->description, strlen(node->description));
    record_prepare(changes, record_key(RECORD_NODE, node->guid), &record.base);
    free(record.refusals);
}

static void put_table(struct batch *changes, enum record_type type, uint64_t guid,
                      const struct blob *table)
{
    Smd__TableRecord record = SMD__TABLE_RECORD__INIT;

    if (table)
        record.table = bytes_field(table->bytes, table->size);
    record_prepare(changes, record_key(type, guid), table ? &record.base : NULL);
}

static void put_changed(struct batch *changes, const struct topology *before,
                        const struct topology *after, const struct node *node)
{
    const struct node *old = before ? topology_find_node(before, node->guid) : NULL;

    if (!old || !same_node(before, old, after, node))
        put_node(changes, after, node);
    if (!old || !blob_equal(old->lft, node->lft))
        put_table(changes, RECORD_LFT, node->guid, node->lft);
    if (!old || !blob_equal(old->blocks, node->blocks))
        put_table(changes, RECORD_BLOCKS, node->guid, node->blocks);
}

struct batch *subnet_records_of_nodes(const struct subnet *before, const struct subnet *after)
{
    const struct topology *old = before ? before->topology : NULL;
    struct batch *changes = batch_new();

    EACH_NODE(node, after->topology)
        put_changed(changes, old, after->topology, node);
    for (size_t index = 0; old && index < old->nodes.count; index++) {
        uint64_t guid = old->nodes.items[index].guid;

        if (topology_find_node(after->topology, guid))
            continue;
        for (size_t i = 0; i < COUNT_OF(of_a_node); i++)
            record_prepare(changes, record_key(of_a_node[i], guid), NULL);
    }
    return changes;
}

void subnet_records_drop_absent(struct replica *replica, const struct subnet *subnet)
{
    for (size_t i = 0; i < COUNT_OF(of_a_node); i++)
        records_of_absent_nodes_drop(replica, of_a_node[i], subnet->topology);
}

bool subnet_records_put_summary(struct replica *replica, const struct subnet *subnet)
{
    Smd__SubnetRecord summary = SMD__SUBNET_RECORD__INIT;
    Smd__RoutingRecord routing = SMD__ROUTING_RECORD__INIT;
    const struct routing_memo *memo = &subnet->routing;

    summary.sm_guid = subnet->sm_guid;
    summary.prefix = subnet->prefix;
    summary.timeout = subnet->timeout;
    routing.chain = (char *)memo->chain;
    routing.engine = (char *)memo->engine;
    routing.declined = (char *)memo->declined;
    if (memo->notes)
        routing.notes = bytes_field(memo->notes->bytes, memo->notes->size);
    if (memo->vl_map)
        routing.vl_map = bytes_field(memo->vl_map->bytes, memo->vl_map->size);
    routing.loop = (char *)memo->loop;
    routing.inputs = memo->inputs;
    routing.settings = memo->settings;
    routing.tables = memo->tables;
    routing.unbalanced = memo->unbalanced;
    bool changed = record_put(replica, record_only(RECORD_ROUTING), &routing.base);
    return record_put(replica, record_only(RECORD_SUBNET), &summary.base) || changed;
}

struct cable {
    uint32_t port;
    uint32_t peer_port;
    uint64_t peer_node;
};

struct held_record {
    uint64_t guid;
    struct blob *value;
};

struct gathered_subnet {
    const struct subnet *earlier; /* holds a reference; may be NULL */
    struct blob *summary, *routing;
    struct held_records {
        struct held_record *items;
        size_t count, capacity;
    } nodes, lfts, blocks;
};

struct reading {
    struct topology *topology;
    VECTOR(struct cable) cables;
};

static void copy_bytes(void *to, size_t room, ProtobufCBinaryData from)
{
    if (from.len)
        memcpy(to, from.data, MIN(room, from.len));
}

static struct blob **table_of(struct node *node, enum record_type type)
{
    return type == RECORD_LFT ? &node->lft : &node->blocks;
}

static struct blob *share_or_copy(struct blob *earlier, ProtobufCBinaryData table)
{
    bool is_same = earlier && table.len && earlier->size == table.len &&
                   memcmp(earlier->bytes, table.data, table.len) == 0;

    return is_same ? blob_ref(earlier) : blob_copy(table.data, table.len);
}

static void read_tables(struct topology *topology, enum record_type type,
                        const struct held_records *tables, const struct subnet *earlier)
{
    EACH(held, *tables) {
        struct node *node = topology_find_node(topology, held->guid);
        struct node *old = earlier ? topology_find_node(earlier->topology, held->guid) : NULL;
        Smd__TableRecord *record = record_unpack(type, held->value);

        if (record && node && (type != RECORD_LFT || node_is_switch(node)))
            blob_replace(table_of(node, type),
                         share_or_copy(old ? *table_of(old, type) : NULL, record->table));
        message_free(record);
    }
}

static void read_port(struct reading *reading, const struct node *node,
                      const Smd__PortRecord *record)
{
    if (record->number > node->last_port || record->lmc > 7 ||
        record->lid > MAX_UNICAST_LID + 1U - (1U << record->lmc))
        return;
    struct port *port = node_port(reading->topology, node, record->number);
    copy_bytes(port->info, PORT_INFO_SIZE, record->info);
    port_set_info(port, port->info);
    topology_name_port(reading->topology, port, record->guid);
    port->lid = (uint16_t)record->lid;
    port->lmc = (uint8_t)record->lmc;
    port->flags = (uint16_t)record->flags;
    port->twin_node = record->twin_node;
    port->twin_port = (uint8_t)record->twin_port;
    port->forgotten = record->forgotten;
    if (record->peer_node && record->number)
        PUSH(reading->cables, (struct cable){port_index(reading->topology, port), record->peer_port,
                                             record->peer_node});
}

static void read_refusal(struct node *node, const Smd__RefusalRecord *record)
{
    struct refusal refusal = {.modifier = record->modifier,
                              .port = (uint8_t)record->port,
                              .is_get = record->is_get,
                              .wanted = record->wanted,
                              .status = (uint16_t)record->status,
                              .count = (uint8_t)record->count,
                              .is_critical = record->is_critical,
                              .is_named = record->is_named};

    text_copy(refusal.what, sizeof(refusal.what), record->what);
    if (record->port <= node->last_port)
        node_put_refusal(node, &refusal);
}

static void read_node(struct reading *reading, uint64_t guid, const Smd__NodeRecord *record)
{
    if (guid && record->last_port < NO_ROUTE) {
        uint32_t index =
            topology_add_node(reading->topology, guid, record->type, record->last_port);
        struct node *node = &reading->topology->nodes.items[index];

        copy_bytes(node->info, NODE_INFO_SIZE, record->info);
        copy_bytes(node->switch_info, SWITCH_INFO_SIZE, record->switch_info);
        copy_bytes(node->name, DESCRIPTION_SIZE, record->name);
        copy_bytes(node->description, DESCRIPTION_SIZE, record->description);
        node->doubts = (uint8_t)record->doubts;
        for (size_t i = 0; i < record->n_refusals; i++)
            read_refusal(node, record->refusals[i]);
        for (size_t i = 0; i < record->n_ports; i++)
            read_port(reading, node, record->ports[i]);
    }
}

static struct topology *read_topology(const struct gathered_subnet *gathered)
{
    struct reading reading = {topology_new()};
    struct topology *topology = reading.topology;

    EACH(each, gathered->nodes) {
        Smd__NodeRecord *record = record_unpack(RECORD_NODE, each->value);

        if (record)
            read_node(&reading, each->guid, record);
        message_free(record);
    }
    read_tables(topology, RECORD_LFT, &gathered->lfts, gathered->earlier);
    read_tables(topology, RECORD_BLOCKS, &gathered->blocks, gathered->earlier);
    EACH(cable, reading.cables) {
        const struct node *peer = topology_find_node(topology, cable->peer_node);

        if (peer && cable->peer_port && cable->peer_port <= peer->last_port)
            topology_connect(topology, &topology->ports.items[cable->port],
                             node_port(topology, peer, cable->peer_port));
    }
    free(reading.cables.items);
    topology_finish(topology, 0);
    return topology;
}

/* Takes over the record, which may be NULL. */
static void read_routing(Smd__RoutingRecord *record, struct routing_memo *memo)
{
    routing_memo_clear(memo);
    if (!record)
        return;
    text_copy(memo->chain, sizeof(memo->chain), record->chain);
    text_copy(memo->engine, sizeof(memo->engine), record->engine);
    text_copy(memo->declined, sizeof(memo->declined), record->declined);
    memo->notes = record->notes.len ? blob_copy(record->notes.data, record->notes.len) : NULL;
    memo->vl_map = record->vl_map.len ? blob_copy(record->vl_map.data, record->vl_map.len) : NULL;
    text_copy(memo->loop, sizeof(memo->loop), record->loop);
    memo->inputs = record->inputs;
    memo->settings = record->settings;
    memo->tables = record->tables;
    memo->unbalanced = record->unbalanced;
    message_free(record);
}

void subnet_records_read_routing(const struct replica *replica, struct routing_memo *memo)
{
    read_routing(record_read(replica, record_only(RECORD_ROUTING)), memo);
}

static void hold(void *list, const char *key, const struct blob *value)
{
    PUSH(*(struct held_records *)list,
         (struct held_record){record_key_guid(key), blob_ref((struct blob *)value)});
}

static void let_go(struct held_records *list)
{
    EACH(held, *list)
        blob_unref(held->value);
    free(list->items);
}

struct gathered_subnet *subnet_records_gather(const struct replica *replica,
                                              const struct subnet *earlier)
{
    struct gathered_subnet *gathered = NEW(struct gathered_subnet);

    gathered->summary = blob_ref((struct blob *)record_packed(replica, record_only(RECORD_SUBNET)));
    if (!gathered->summary)
        return gathered;
    gathered->earlier = subnet_ref(earlier);
    gathered->routing =
        blob_ref((struct blob *)record_packed(replica, record_only(RECORD_ROUTING)));
    record_each_packed(replica, RECORD_NODE, hold, &gathered->nodes);
    record_each_packed(replica, RECORD_LFT, hold, &gathered->lfts);
    record_each_packed(replica, RECORD_BLOCKS, hold, &gathered->blocks);
    return gathered;
}

static struct subnet *read_subnet(const struct gathered_subnet *gathered)
{
    Smd__SubnetRecord *summary = record_unpack(RECORD_SUBNET, gathered->summary);
    struct routing_memo memo = {0};

    if (!summary)
        return NULL;
    read_routing(record_unpack(RECORD_ROUTING, gathered->routing), &memo);
    struct subnet *subnet = subnet_new(read_topology(gathered), &memo);
    subnet->sm_guid = summary->sm_guid;
    subnet->prefix = summary->prefix;
    subnet->timeout = (uint8_t)summary->timeout;
    routing_memo_clear(&memo);
    message_free(summary);
    return subnet;
}

struct subnet *subnet_records_read(struct gathered_subnet *gathered)
{
    struct subnet *subnet = read_subnet(gathered);

    subnet_unref(gathered->earlier);
    blob_unref(gathered->summary);
    blob_unref(gathered->routing);
    let_go(&gathered->nodes);
    let_go(&gathered->lfts);
    let_go(&gathered->blocks);
    free(gathered);
    return subnet;
}

void subnet_records_void(struct replica *replica)
{
    record_delete(replica, record_only(RECORD_SUBNET));
}

bool subnet_records_exist(const struct replica *replica)
{
    return record_packed(replica, record_only(RECORD_SUBNET)) != NULL;
}

void subnet_records_watch(struct replica *replica, record_visitor *changed, void *context)
{
    for (size_t i = 0; i < COUNT_OF(of_a_node); i++)
        record_watch(replica, of_a_node[i], changed, context);
    record_watch(replica, RECORD_SUBNET, changed, context);
    record_watch(replica, RECORD_ROUTING, changed, context);
}
