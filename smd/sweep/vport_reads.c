/* Finding virtual ports, and proving by Gets that a port takes modifiers as smd believes. Each
 * round of the step is one phase, and asks only for what is unknown or may have changed. */
#include <inttypes.h>
#include <sys/param.h>

#include "smd/sweep/vports.h"

enum { ANY_INDEX = UINT16_MAX + 1, PROOF_BLOCKS = 2 };

/* More than any adapter has, so that one that shows nonsense cannot hold up a sweep. */
enum { MOST_VPORTS_EACH_PORT = 1024 };

static struct node *node_of(const struct pass *pass, const struct vport_host *host)
{
    return port_node(pass->topology, host->port);
}

struct vports *pass_vports(const struct pass *pass)
{
    static struct vports none;

    return pass->vports ? &pass->vports->vports : &none;
}

struct vport_host *vport_host_of(const struct pass *pass, const struct port *port)
{
    uint32_t at =
        guid_map_get(&pass->vports->host_by_guid, port_physical(pass->topology, port)->guid);

    return at == NONE ? NULL : &pass->vports->hosts.items[at];
}

struct vport_wish *vport_wish_of(const struct pass *pass, const struct port *vport)
{
    return &pass->vports->wishes[vport - pass->vports->vports.list.items];
}

void vport_work_free(struct vport_work *work)
{
    if (!work)
        return;
    EACH(host, work->hosts)
        free(host->to_read.items);
    for (size_t at = 0; work->wishes && at < work->vports.list.count; at++)
        blob_unref(work->wishes[at].keys);
    free(work->hosts.items);
    free(work->wishes);
    guid_map_clear(&work->host_by_guid);
    vports_clear(&work->vports);
    free(work);
}

static void forget_blocks(struct node *node, unsigned port, uint16_t attribute, unsigned index)
{
    size_t first = node_first_block(node, attribute);

    for (size_t at = node_first_block(node, attribute + 1); at-- > first;) {
        struct block_key key;

        node_block_at(node, at, &key);
        if (key.port == port && (index == ANY_INDEX || key.modifier >> VPORT_INDEX_SHIFT == index))
            node_forget_block(node, key);
    }
}

static void forget_function(struct node *node, unsigned port, unsigned index)
{
    forget_blocks(node, port, ATTR_VPORT_PKEY_TABLE, index);
    forget_blocks(node, port, ATTR_VNODE_INFO, index);
    forget_blocks(node, port, ATTR_VPORT_INFO, index);
}

void vport_forget(struct pass *pass, const struct port *physical, unsigned index)
{
    forget_function(port_node(pass->topology, physical), physical->number, index ?: ANY_INDEX);
}

static void forget_port(struct node *node, unsigned port)
{
    forget_function(node, port, ANY_INDEX);
    forget_blocks(node, port, ATTR_VPORT_STATE, ANY_INDEX);
    forget_blocks(node, port, ATTR_VIRTUALIZATION_INFO, ANY_INDEX);
}

static bool has_active_vport(const struct node *node, const struct port *port)
{
    struct block_key key;

    EACH_BLOCK(at, key, node, ATTR_VPORT_INFO)
    if (key.port == port->number &&
        node_block_at(node, at, &key)[0] >> VPORT_STATE_SHIFT == PORT_ACTIVE)
        return true;
    return false;
}

/* The last master may have repressed a trap and died, so a new one looks everywhere. After a
 * race the trap may be late, and old states would make the race seem to repeat. */
static enum vport_news news_of(const struct pass *pass, const struct port *port)
{
    uint32_t trapped = guid_map_get(&pass->orders.vport_news, port->guid);

    if (trapped != NONE)
        return trapped;
    if (!(port->flags & PORT_CONFIGURED) ||
        !vport_block(pass->topology, port, ATTR_VPORT_STATE, 0) ||
        vport_surprise_is_pending(pass, port))
        return VPORT_STATES_CHANGED;
    return pass->orders.polls_vports || pass->orders.retry ? VPORTS_UNHEARD_OF : NO_VPORT_NEWS;
}

static void add_host(struct pass *pass, struct port *port)
{
    const struct node *node = port_node(pass->topology, port);
    const uint8_t *info = vport_block(pass->topology, port, ATTR_VIRTUALIZATION_INFO, 0);
    struct vport_host host = {port, news_of(pass, port),
                              .was_configured = port->flags & PORT_CONFIGURED,
                              .is_proven = has_active_vport(node, port)};

    memcpy(host.port_info, port->info, PORT_INFO_SIZE);
    host.is_being_read = (host.news || !pass->wishes_stand || !node_is_as_published(pass, node)) &&
                         (!info || vport_field16(info, VIRTUALIZATION_CAP_AT)) &&
                         !vport_is_left(pass, port, 0);
    guid_map_put(&pass->vports->host_by_guid, port->guid, (uint32_t)pass->vports->hosts.count);
    PUSH(pass->vports->hosts, host);
}

static void find_hosts(struct pass *pass)
{
    pass->vports = pass->settings.virtual_ports ? NEW(struct vport_work) : NULL;
    EACH_PORT(port, pass->topology) {
        struct node *node = port_node(pass->topology, port);

        if (node_is_switch(node) || !port->number)
            continue;
        if (pass->vports && port->state == PORT_ACTIVE && port_offers_vports(pass->topology, port))
            add_host(pass, port);
        else if (vport_block(pass->topology, port, ATTR_VIRTUALIZATION_INFO, 0))
            forget_port(node, port->number);
        if (!pass->vports)
            vport_surprises_forget(node);
    }
}

static void ask(struct vport_host *host, uint16_t attribute, unsigned index, unsigned block)
{
    PUSH(host->to_read, vport_key(host->port, attribute, index, block));
}

static unsigned top_index(const struct pass *pass, const struct vport_host *host)
{
    return vport_field16(vport_block(pass->topology, host->port, ATTR_VIRTUALIZATION_INFO, 0),
                         VIRTUALIZATION_TOP_AT);
}

static enum port_state state_of(const struct pass *pass, const struct vport_host *host,
                                unsigned index)
{
    const uint8_t *states =
        node_block(node_of(pass, host),
                   vport_key(host->port, ATTR_VPORT_STATE, 0, index / VPORT_STATES_PER_BLOCK));

    return states && index <= top_index(pass, host) ? vport_state_in(states, index) : PORT_DOWN;
}

static void ask_for_summary(struct pass *pass, struct vport_host *host)
{
    if (host->news || !vport_block(pass->topology, host->port, ATTR_VIRTUALIZATION_INFO, 0))
        ask(host, ATTR_VIRTUALIZATION_INFO, 0, 0);
}

/* As with PortStateChange, the bit is cleared before the states are read, so that no later change
 * can hide behind it. Nothing rests on its clearing: the light sweep reads the states regardless.
 */
static void clear_change(struct pass *pass, struct vport_host *host)
{
    struct smp_query query = {UMAD_METHOD_SET, .attribute = ATTR_VIRTUALIZATION_INFO};

    if (!host->must_clear_change)
        return;
    memcpy(query.data, vport_block(pass->topology, host->port, ATTR_VIRTUALIZATION_INFO, 0),
           BLOCK_SIZE);
    pass_send(pass, host->port, query);
}

static void ask_for_states(struct pass *pass, struct vport_host *host)
{
    for (unsigned block = 0; block <= top_index(pass, host) / VPORT_STATES_PER_BLOCK; block++)
        if (host->news ||
            !node_block(node_of(pass, host), vport_key(host->port, ATTR_VPORT_STATE, 0, block)))
            ask(host, ATTR_VPORT_STATE, 0, block);
}

/* One that is not Active may have stopped and started again, for another user, unseen. */
static bool is_as_it_was(const struct pass *pass, const struct vport_host *host, unsigned index,
                         const uint8_t *info)
{
    enum port_state state = state_of(pass, host, index);

    return state == info[0] >> VPORT_STATE_SHIFT &&
           (state == PORT_ACTIVE || host->news < VPORT_STATES_CHANGED);
}

static void forget_changed(struct pass *pass, struct vport_host *host)
{
    struct node *node = node_of(pass, host);
    VECTOR(unsigned) changed = {0};
    struct block_key key;

    EACH_BLOCK(at, key, node, ATTR_VPORT_INFO)
    if (key.port == host->port->number &&
        !is_as_it_was(pass, host, key.modifier >> VPORT_INDEX_SHIFT, node_block_at(node, at, &key)))
        PUSH(changed, key.modifier >> VPORT_INDEX_SHIFT);
    EACH(index, changed)
        vport_forget(pass, host->port, *index);
    free(changed.items);
}

static void ask_for_vports(struct pass *pass, struct vport_host *host)
{
    forget_changed(pass, host);
    for (unsigned index = 1, top = top_index(pass, host), up = 0; index <= top; index++) {
        if (state_of(pass, host, index) <= PORT_DOWN || vport_is_left(pass, host->port, index))
            continue;
        if (++up > MOST_VPORTS_EACH_PORT)
            return;
        bool is_new = !vport_block(pass->topology, host->port, ATTR_VPORT_INFO, index);
        host->has_new_vports |= is_new;
        if (is_new || host->news == VPORTS_CHANGED)
            ask(host, ATTR_VPORT_INFO, index, 0);
    }
}

static void ask_for_vnodes(struct pass *pass, struct vport_host *host)
{
    const struct node *node = node_of(pass, host);
    struct block_key key;

    EACH_BLOCK(at, key, node, ATTR_VPORT_INFO)
    {
        unsigned index = key.modifier >> VPORT_INDEX_SHIFT;

        if (key.port == host->port->number &&
            vport_field64(node_block_at(node, at, &key), VPORT_GUID_AT) &&
            !vport_block(pass->topology, host->port, ATTR_VNODE_INFO, index))
            ask(host, ATTR_VNODE_INFO, index, 0);
    }
}

static void ask_for_keys(struct pass *pass, struct vport_host *host)
{
    const struct node *node = node_of(pass, host);
    struct port vport = *host->port;
    struct block_key key;

    EACH_BLOCK(at, key, node, ATTR_VNODE_INFO)
    {
        vport.vport = (uint16_t)(key.modifier >> VPORT_INDEX_SHIFT);
        unsigned capacity =
            key.port == vport.number ? pkey_table_capacity(pass->topology, &vport) : 0;
        for (unsigned block = 0; block * PKEYS_PER_BLOCK < capacity; block++)
            if (!port_pkey_block(pass->topology, &vport, block))
                ask(host, ATTR_VPORT_PKEY_TABLE, vport.vport, block);
    }
}

/* Index 0 is the physical port, so its table must be the port's own. Block 0 has the modifier 0
 * whichever half holds the index; it is block 1 that tells the halves apart. */
static void ask_for_proof(const struct pass *pass, struct vport_host *host, uint16_t attribute)
{
    unsigned blocks = howmany(pkey_capacity(pass->topology, host->port), PKEYS_PER_BLOCK);

    for (unsigned block = 0; block < MIN(blocks, PROOF_BLOCKS); block++)
        if (!host->is_proven && host->has_new_vports)
            ask(host, attribute, 0, block);
}

static void ask_for_own_keys(struct pass *pass, struct vport_host *host)
{
    ask_for_proof(pass, host, UMAD_SM_ATTR_PKEY_TABLE);
}

static void ask_for_keys_of_index0(struct pass *pass, struct vport_host *host)
{
    ask_for_proof(pass, host, ATTR_VPORT_PKEY_TABLE);
}

static void (*const phases[])(struct pass *pass, struct vport_host *host) = {
    ask_for_summary, clear_change,     ask_for_states,         ask_for_vports,
    ask_for_vnodes,  ask_for_own_keys, ask_for_keys_of_index0, ask_for_keys,
};

static void read_next(struct pass *pass, struct vport_host *host)
{
    if (!host->is_being_read || host->next_read >= host->to_read.count)
        return;
    struct block_key key = host->to_read.items[host->next_read++];
    pass_send(
        pass, host->port,
        (struct smp_query){UMAD_METHOD_GET, .attribute = key.attribute, .modifier = key.modifier});
}

void vports_read(struct pass *pass)
{
    if (!pass->round)
        find_hosts(pass);
    if (!pass->vports)
        return;
    EACH(host, pass->vports->hosts) {
        if (!host->is_being_read || pass->round == COUNT_OF(phases))
            continue;
        pass->repeat = true;
        host->to_read.count = host->next_read = 0;
        phases[pass->round](pass, host);
        for (unsigned at_once = pass->settings.smp_node_window; at_once; at_once--)
            read_next(pass, host);
    }
    if (pass->repeat)
        return;
    pass->vports->vports = vports_list(pass->topology);
    pass->vports->wishes = NEW_ARRAY(struct vport_wish, pass->vports->vports.list.count);
}

static void take_summary(struct pass *pass, struct vport_host *host, struct block_key key,
                         const uint8_t *data)
{
    const uint8_t *old = node_block(node_of(pass, host), key);
    unsigned flags = data[VIRTUALIZATION_FLAGS_AT];
    bool was_set = old && old[VIRTUALIZATION_FLAGS_AT] & VIRTUALIZATION_STATE_CHANGED;

    /* A bit that will not clear must not cost a Set in every light sweep. */
    host->must_clear_change = flags & VIRTUALIZATION_ENABLE &&
                              flags & VIRTUALIZATION_STATE_CHANGED &&
                              (!was_set || host->news > VPORTS_UNHEARD_OF);
    host->is_being_read = vport_field16(data, VIRTUALIZATION_CAP_AT);
    table_take_block(node_of(pass, host), key, data);
}

static void take_vport(struct pass *pass, struct vport_host *host, struct block_key key,
                       const uint8_t *data)
{
    const uint8_t *old = node_block(node_of(pass, host), key);
    unsigned index = key.modifier >> VPORT_INDEX_SHIFT, state = data[0] >> VPORT_STATE_SHIFT;
    uint64_t guid = vport_field64(data, VPORT_GUID_AT);

    if (guid == host->port->guid || state != state_of(pass, host, index)) {
        vport_surprise(pass, host, index, MAY_BE_A_RACE,
                       "expected VPortInfo with modifier 0x%08x to show state %u and a GUID other "
                       "than the port's, and got state %u and GUID 0x%016" PRIx64,
                       key.modifier, state_of(pass, host, index), state, guid);
        return;
    }
    if (old && vport_field64(old, VPORT_GUID_AT) != guid)
        vport_forget(pass, host->port, index);
    table_take_block(node_of(pass, host), key, data);
}

static void take_vnode(struct pass *pass, struct vport_host *host, struct block_key key,
                       const uint8_t *data)
{
    uint64_t guid = vport_field64(data, VNODE_GUID_AT);
    unsigned capacity = vport_field16(data, VNODE_PARTITION_CAP_AT);

    if (guid == node_of(pass, host)->guid || !capacity)
        vport_surprise(pass, host, key.modifier >> VPORT_INDEX_SHIFT, MAY_BE_A_RACE,
                       "expected VNodeInfo with modifier 0x%08x to show a P_Key table and a GUID "
                       "other than the adapter's, and got PartitionCap %u and GUID 0x%016" PRIx64,
                       key.modifier, capacity, guid);
    else
        table_take_block(node_of(pass, host), key, data);
}

static void check_proof(struct pass *pass, struct vport_host *host, unsigned block,
                        const uint8_t *data)
{
    const uint8_t *own = port_pkey_block(pass->topology, host->port, block);

    for (unsigned slot = 0; slot < PKEYS_PER_BLOCK && !host->is_surprising; slot++)
        if (pkey_in_block(data, slot) != pkey_in_block(own, slot))
            vport_surprise(pass, host, 0, MAY_BE_A_RACE,
                           "expected VPortPKeyTable with modifier 0x%08x to be the port's own "
                           "table, with 0x%04x in slot %u, and got 0x%04x",
                           block, pkey_in_block(own, slot), slot, pkey_in_block(data, slot));
}

/* A port need show nothing of its functions before it is enabled. */
static void on_failed(struct pass *pass, struct vport_host *host, struct block_key key,
                      const struct smp_reply *reply)
{
    const char *name = device_table_of(key.attribute)->name;

    if (reply->outcome == SMP_UNANSWERED) {
        pass_fail(pass, host->port, reply, "read the virtual ports of");
        pass->vports->may_miss_lids |= !host->is_proven;
        forget_blocks(node_of(pass, host), key.port, ATTR_VPORT_STATE, ANY_INDEX);
        vport_surprise(pass, host, 0, MAY_BE_A_RACE,
                       "expected an answer to %s with modifier 0x%08x, and got none", name,
                       key.modifier);
    } else if (key.attribute != ATTR_VIRTUALIZATION_INFO &&
               !port_has_vports_enabled(pass->topology, host->port)) {
        host->is_being_read = false;
        vport_forget(pass, host->port, 0);
    } else {
        vport_surprise(pass, host, key.modifier >> VPORT_INDEX_SHIFT, MAY_BE_A_RACE,
                       "expected an answer to %s with modifier 0x%08x, and got status 0x%04x", name,
                       key.modifier, reply->status);
    }
}

void vports_on_read(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    struct vport_host *host = vport_host_of(pass, port);
    struct block_key key = {reply->query->attribute, port->number, reply->query->modifier};
    bool is_get = reply->query->method == UMAD_METHOD_GET;

    if (!host->is_being_read || (!is_get && reply->outcome != SMP_OK))
        return;
    if (reply->outcome != SMP_OK)
        on_failed(pass, host, key, reply);
    else if (key.attribute == ATTR_VIRTUALIZATION_INFO && is_get)
        take_summary(pass, host, key, reply->data);
    else if (key.attribute == ATTR_VPORT_INFO)
        take_vport(pass, host, key, reply->data);
    else if (key.attribute == ATTR_VNODE_INFO)
        take_vnode(pass, host, key, reply->data);
    else if (key.attribute == ATTR_VPORT_PKEY_TABLE && !(key.modifier >> VPORT_INDEX_SHIFT))
        check_proof(pass, host, key.modifier, reply->data);
    else
        table_take_block(node_of(pass, host), key, reply->data);
    read_next(pass, host);
}
