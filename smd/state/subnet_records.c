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

static void put_node(struct replica *replica, const struct topology *topology,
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
    record_put(replica, record_key(RECORD_NODE, node->guid), &record.base);
    free(record.refusals);
}

static void put_table(struct replica *replica, enum record_type type, uint64_t guid,
                      const struct blob *table)
{
    Smd__TableRecord record = SMD__TABLE_RECORD__INIT;

    if (!table) {
        record_delete(replica, record_key(type, guid));
        return;
    }
    record.table = bytes_field(table->bytes, table->size);
    record_put(replica, record_key(type, guid), &record.base);
}

static bool put_changed(struct replica *replica, const struct topology *before,
                        const struct topology *after, const struct node *node)
{
    const struct node *old = before ? topology_find_node(before, node->guid) : NULL;
    bool new_node = !old || !same_node(before, old, after, node);
    bool new_lft = !old || !blob_equal(old->lft, node->lft);
    bool new_blocks = !old || !blob_equal(old->blocks, node->blocks);

    if (new_node)
        put_node(replica, after, node);
    if (new_lft)
        put_table(replica, RECORD_LFT, node->guid, node->lft);
    if (new_blocks)
        put_table(replica, RECORD_BLOCKS, node->guid, node->blocks);
    return new_node || new_lft || new_blocks;
}

static bool put_summary(struct replica *replica, const struct subnet *subnet)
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

bool subnet_records_write(struct replica *replica, const struct subnet *before,
                          const struct subnet *after)
{
    const struct topology *old = before ? before->topology : NULL;
    bool changed = put_summary(replica, after);
    bool any_gone = !old;

    EACH_NODE(node, after->topology)
        changed |= put_changed(replica, old, after->topology, node);
    for (size_t i = 0; !any_gone && i < old->nodes.count; i++)
        any_gone = !topology_find_node(after->topology, old->nodes.items[i].guid);
    for (size_t i = 0; any_gone && i < COUNT_OF(of_a_node); i++)
        records_of_absent_nodes_drop(replica, of_a_node[i], after->topology);
    return changed || any_gone;
}

struct cable {
    uint32_t port;
    uint32_t peer_port;
    uint64_t peer_node;
};

struct reading {
    const struct records *records;
    struct topology *topology;
    VECTOR(struct cable) cables;
};

static void copy_bytes(void *to, size_t room, ProtobufCBinaryData from)
{
    if (from.len)
        memcpy(to, from.data, MIN(room, from.len));
}

static void *read_record(const struct records *records, struct record_key key)
{
    const struct record *record = records_find(records, key.text);

    return record ? record_unpack(key.type, record->value) : NULL;
}

static struct blob *read_table(const struct records *records, enum record_type type, uint64_t guid)
{
    Smd__TableRecord *record = read_record(records, record_key(type, guid));
    struct blob *table = record ? blob_copy(record->table.data, record->table.len) : NULL;

    message_free(record);
    return table;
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

static void read_node(struct reading *reading, const char *key, const Smd__NodeRecord *record)
{
    uint64_t guid = record_key_guid(key);

    if (guid && record->last_port < NO_ROUTE) {
        uint32_t index =
            topology_add_node(reading->topology, guid, record->type, record->last_port);
        struct node *node = &reading->topology->nodes.items[index];

        copy_bytes(node->info, NODE_INFO_SIZE, record->info);
        copy_bytes(node->switch_info, SWITCH_INFO_SIZE, record->switch_info);
        copy_bytes(node->name, DESCRIPTION_SIZE, record->name);
        copy_bytes(node->description, DESCRIPTION_SIZE, record->description);
        node->doubts = (uint8_t)record->doubts;
        node->lft = node_is_switch(node) ? read_table(reading->records, RECORD_LFT, guid) : NULL;
        node->blocks = read_table(reading->records, RECORD_BLOCKS, guid);
        for (size_t i = 0; i < record->n_refusals; i++)
            read_refusal(node, record->refusals[i]);
        for (size_t i = 0; i < record->n_ports; i++)
            read_port(reading, node, record->ports[i]);
    }
}

static struct topology *read_topology(const struct records *records)
{
    struct reading reading = {records, topology_new()};
    struct topology *topology = reading.topology;

    for (const struct record *each = records_family(records, record_rows[RECORD_NODE].key); each;
         each = each->next) {
        Smd__NodeRecord *record = record_unpack(RECORD_NODE, each->value);

        if (record)
            read_node(&reading, each->key, record);
        message_free(record);
    }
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

static void gather(void *batch, const char *key, const struct blob *value)
{
    batch_add(batch, key, (struct blob *)value, false);
}

struct batch *subnet_records_gather(const struct replica *replica)
{
    const struct record_key single[] = {record_only(RECORD_SUBNET), record_only(RECORD_ROUTING)};
    struct batch *batch = batch_new();

    for (size_t i = 0; i < COUNT_OF(single); i++)
        gather(batch, single[i].text, record_packed(replica, single[i]));
    for (size_t i = 0; i < COUNT_OF(of_a_node); i++)
        record_each_packed(replica, of_a_node[i], gather, batch);
    return batch;
}

static struct subnet *read_subnet(const struct records *records)
{
    Smd__SubnetRecord *summary = read_record(records, record_only(RECORD_SUBNET));
    struct routing_memo memo = {0};

    if (!summary)
        return NULL;
    read_routing(read_record(records, record_only(RECORD_ROUTING)), &memo);
    struct subnet *subnet = subnet_new(read_topology(records), &memo);
    subnet->sm_guid = summary->sm_guid;
    subnet->prefix = summary->prefix;
    subnet->timeout = (uint8_t)summary->timeout;
    routing_memo_clear(&memo);
    message_free(summary);
    return subnet;
}

struct subnet *subnet_records_read(struct batch *gathered)
{
    struct records records = {0};

    EACH(record, gathered->changes)
        records_apply(&records, record);
    batch_unref(gathered);
    struct subnet *subnet = read_subnet(&records);
    records_clear(&records);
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
