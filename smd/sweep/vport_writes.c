/* Enabling virtual ports, writing their LIDs, and activating those that hold all that they should.
 * Their P_Keys are planned in pkeys.c. A query's `detail` is its port's place in the pass's list.
 */
#include <sys/param.h>

#include "smd/sweep/vports.h"

/* Switching a port off would stop the functions that another SM has activated. */
static bool shows_active_vport(const struct node *node, const struct port *port)
{
    struct block_key key;

    EACH_BLOCK(at, key, node, ATTR_VPORT_STATE)
    for (unsigned index = !key.modifier; index < VPORT_STATES_PER_BLOCK; index++)
        if (key.port == port->number &&
            vport_state_in(node_block_at(node, at, &key), index) == PORT_ACTIVE)
            return true;
    return false;
}

/* False if the port's VirtualizationInfo is not known. */
static bool compose_summary(const struct pass *pass, const struct port *port, unsigned flags,
                            uint8_t *data)
{
    const uint8_t *info = vport_block(pass->topology, port, ATTR_VIRTUALIZATION_INFO, 0);

    if (!info)
        return false;
    memcpy(data, info, BLOCK_SIZE);
    data[VIRTUALIZATION_FLAGS_AT] &=
        ~(VIRTUALIZATION_ENABLE | VIRTUALIZATION_REREGISTER | VIRTUALIZATION_STATE_CHANGED);
    data[VIRTUALIZATION_FLAGS_AT] |= flags;
    return true;
}

static bool plan_enabling(struct pass *pass)
{
    uint8_t data[BLOCK_SIZE];

    if (!pass->vports)
        return true;
    EACH(host, pass->vports->hosts) {
        bool is_to_be_off = vport_is_left(pass, host->port, 0) && !host->is_proven &&
                            !shows_active_vport(port_node(pass->topology, host->port), host->port);

        if ((host->may_enable || is_to_be_off) &&
            compose_summary(pass, host->port, host->may_enable ? VIRTUALIZATION_ENABLE : 0, data))
            table_want(pass, host->port, vport_key(host->port, ATTR_VIRTUALIZATION_INFO, 0, 0),
                       data);
    }
    return true;
}

static const uint8_t *info_of(const struct pass *pass, const struct port *vport)
{
    return vport_block(pass->topology, vport, ATTR_VPORT_INFO, vport->vport);
}

static void compose_vport(const struct pass *pass, const struct port *vport, enum port_state state,
                          uint8_t *data)
{
    memcpy(data, info_of(pass, vport), BLOCK_SIZE);
    data[0] = (uint8_t)(state << VPORT_STATE_SHIFT | (data[0] & (VPORT_REREGISTER - 1)));
    if (!(data[0] & VPORT_NEEDS_LID))
        return;
    data[VPORT_LID_AT] = (uint8_t)(vport->lid >> 8);
    data[VPORT_LID_AT + 1] = (uint8_t)vport->lid;
}

static bool lacks_its_lid(const struct port *vport, const uint8_t *info)
{
    return info[0] & VPORT_NEEDS_LID && vport_field16(info, VPORT_LID_AT) != vport->lid;
}

static bool plan_lids(struct pass *pass)
{
    uint8_t data[BLOCK_SIZE];

    EACH(vport, pass_vports(pass)->list) {
        const uint8_t *info = info_of(pass, vport);

        if (!vport->lid || !info || !lacks_its_lid(vport, info) || !vport_is_served(pass, vport))
            continue;
        compose_vport(pass, vport, PORT_NO_CHANGE, data);
        table_want(pass, vport, vport_key(vport, ATTR_VPORT_INFO, vport->vport, 0), data);
    }
    return true;
}

static bool keys_were_planned(struct pass *pass)
{
    return pass->planned_tables & 1U << TABLE_PKEY;
}

const struct table_plan virtualization_plan = {.plan = plan_enabling},
                        vport_info_plan = {.plan = plan_lids},
                        vport_pkey_plan = {.plan = keys_were_planned}, vport_state_plan = {0},
                        vnode_info_plan = {0};

void vport_expect_keys(struct pass *pass, const struct port *vport, const struct pkey_table *table)
{
    blob_replace(&vport_wish_of(pass, vport)->keys,
                 blob_copy(table->slots, table->capacity * sizeof(*table->slots)));
}

static bool is_rising(const struct pass *pass, const struct port *vport)
{
    return vport->state != PORT_ACTIVE && vport_wish_of(pass, vport)->keys &&
           vport_is_served(pass, vport);
}

bool vports_are_rising(const struct pass *pass)
{
    EACH(vport, pass_vports(pass)->list)
        if (is_rising(pass, vport))
            return true;
    return false;
}

static void send_vport(struct pass *pass, const struct port *vport, enum port_state state,
                       unsigned flags)
{
    struct smp_query query = {UMAD_METHOD_SET, .attribute = ATTR_VPORT_INFO,
                              .modifier = (uint32_t)vport->vport << VPORT_INDEX_SHIFT,
                              .detail = (uint32_t)(vport - pass->vports->vports.list.items)};

    compose_vport(pass, vport, state, query.data);
    query.data[0] |= flags;
    pass_send(pass, vport, query);
}

static bool is_told_to_reregister(const struct pass *pass, const struct port *port)
{
    return guid_map_get(&pass->orders.reregister, port->guid) != NONE;
}

/* Functions learn where SA is from their physical port, but each must be told to look again. */
static bool sa_has_moved(const struct vport_host *host)
{
    const uint8_t *was = host->port_info, *now = host->port->info;

    return !host->was_configured || field(was, IB_PORT_SMLID_F) != field(now, IB_PORT_SMLID_F) ||
           field(was, IB_PORT_SMSL_F) != field(now, IB_PORT_SMSL_F) ||
           field64(was, IB_PORT_GID_PREFIX_F) != field64(now, IB_PORT_GID_PREFIX_F);
}

static void reregister(struct pass *pass, const struct vport_host *host)
{
    struct smp_query query = {UMAD_METHOD_SET, .attribute = ATTR_VIRTUALIZATION_INFO};
    struct vport_span own = vports_of(pass_vports(pass), host->port);
    bool tells_all = sa_has_moved(host), any_active = false;

    if (!tells_all && !pass->orders.reregister.count)
        return;
    EACH(vport, own) {
        if (vport->state != PORT_ACTIVE || !vport->lid || !info_of(pass, vport))
            continue;
        any_active = true;
        if (!tells_all && is_told_to_reregister(pass, vport))
            send_vport(pass, vport, PORT_NO_CHANGE, VPORT_REREGISTER);
    }
    if (tells_all && any_active &&
        compose_summary(pass, host->port, VIRTUALIZATION_ENABLE | VIRTUALIZATION_REREGISTER,
                        query.data))
        pass_send(pass, host->port, query);
}

static void read_keys_back(struct pass *pass, const struct port *port)
{
    for (unsigned block = 0; port_pkey_block(pass->topology, port, block); block++) {
        struct block_key key = pkey_block_key(pass->topology, port, block);

        pass_send(pass, port,
                  (struct smp_query){UMAD_METHOD_GET, .attribute = key.attribute,
                                     .modifier = key.modifier});
    }
}

/* The proof by writing: before a port's first function is activated, its keys must read back, and
 * the physical port's must be untouched. In a rehearsal nothing was written. */
static void read_back(struct pass *pass, const struct vport_host *host)
{
    struct vport_span own = vports_of(pass_vports(pass), host->port);

    if (host->is_proven || !host->may_activate || smps_are_rehearsed(pass->parts->smps))
        return;
    read_keys_back(pass, host->port);
    EACH(vport, own)
        if (is_rising(pass, vport)) {
            read_keys_back(pass, vport);
            return;
        }
}

static void check_written(struct pass *pass, const struct port *vport)
{
    struct vport_host *host = vport_host_of(pass, vport);
    const uint16_t *wanted = (const uint16_t *)vport_wish_of(pass, vport)->keys->bytes;
    const uint8_t *info = info_of(pass, vport);
    struct pkey_table held;
    unsigned slot = 0;

    bool is_known = pkey_table_load(pass->topology, vport, &held);
    while (slot < held.capacity && held.slots[slot] == wanted[slot])
        slot++;
    if (!is_known)
        vport_surprise(pass, host, vport->vport, MAY_BE_A_RACE,
                       "expected an answer to the VPortPKeyTable of vport %u, and got none",
                       vport->vport);
    else if (slot < held.capacity)
        vport_surprise(
            pass, host, vport->vport, MAY_BE_A_RACE,
            "expected vport %u to hold P_Key 0x%04x at index %u after a Set, and got 0x%04x",
            vport->vport, wanted[slot], slot, held.slots[slot]);
    else if (lacks_its_lid(vport, info))
        vport_surprise(pass, host, vport->vport, MAY_BE_A_RACE,
                       "expected vport %u to hold LID %u after a Set, and got LID %u", vport->vport,
                       vport->lid, vport_field16(info, VPORT_LID_AT));
}

/* No open source says whether a virtual port passes through Armed, so it may refuse that. */
static void arm(struct pass *pass, const struct port *vport)
{
    if (vport->state == PORT_INIT)
        send_vport(pass, vport, PORT_ARMED, 0);
}

static void activate(struct pass *pass, const struct port *vport)
{
    send_vport(pass, vport, PORT_ACTIVE, 0);
}

static void check_active(struct pass *pass, const struct port *vport)
{
    vport_surprise(
        pass, vport_host_of(pass, vport), vport->vport, MAY_BE_A_RACE,
        "expected vport %u to be Active (4) after Sets of Armed and Active, and got state "
        "%u and status 0x%04x",
        vport->vport, vport->state, vport_wish_of(pass, vport)->status);
}

/* After the first round, each is for the virtual ports that are still on their way up. */
void vports_activate(struct pass *pass)
{
    static void (*const rounds[])(struct pass * pass, const struct port *vport) = {
        check_written, arm, activate, check_active};

    if (!pass->vports)
        return;
    if (!pass->round)
        EACH(host, pass->vports->hosts) {
            reregister(pass, host);
            read_back(pass, host);
        }
    EACH(vport, pass->vports->vports.list) {
        if (!is_rising(pass, vport))
            continue;
        pass->repeat = pass->round < COUNT_OF(rounds);
        if (pass->round)
            rounds[pass->round - 1](pass, vport);
    }
}

/* If not, a change in the physical port's table may be another master's doing. */
static bool has_set_vport_keys(const struct pass *pass, const struct port *physical)
{
    EACH(write, pass->block_writes)
        if (write->key.attribute == ATTR_VPORT_PKEY_TABLE && write->key.port == physical->number &&
            pass->topology->ports.items[write->port].node == physical->node)
            return true;
    return false;
}

static void on_read_back(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    struct vport_host *host = vport_host_of(pass, port);
    struct node *node = port_node(pass->topology, port);
    struct block_key key = {reply->query->attribute, port->number, reply->query->modifier};
    const uint8_t *believed = node_block(node, key);
    bool is_physical = key.attribute == UMAD_SM_ATTR_PKEY_TABLE;

    if (reply->outcome != SMP_OK) {
        vport_surprise(pass, host, 0, MAY_BE_A_RACE, "expected to read the %s back, and got %s",
                       device_table_of(key.attribute)->name,
                       reply->outcome == SMP_REFUSED ? "a refusal" : "no answer");
        return;
    }
    for (unsigned slot = 0; believed && is_physical && slot < PKEYS_PER_BLOCK; slot++)
        if (pkey_in_block(believed, slot) != pkey_in_block(reply->data, slot)) {
            vport_surprise(pass, host, 0,
                           has_set_vport_keys(pass, port) ? IS_CERTAIN : MAY_BE_A_RACE,
                           "expected Sets of VPortPKeyTable to leave 0x%04x at index %u of the "
                           "physical port's table, and got 0x%04x",
                           pkey_in_block(believed, slot), key.modifier * PKEYS_PER_BLOCK + slot,
                           pkey_in_block(reply->data, slot));
            break;
        }
    if (believed)
        table_take_block(node, key, reply->data);
}

/* So that the next look finds nothing new in it. */
static void note_state(struct node *node, const struct port *vport)
{
    struct block_key key =
        vport_key(vport, ATTR_VPORT_STATE, 0, vport->vport / VPORT_STATES_PER_BLOCK);
    unsigned at = vport->vport % VPORT_STATES_PER_BLOCK / 2, shift = vport->vport % 2 ? 0 : 4;
    uint8_t states[BLOCK_SIZE];

    if (!node_block(node, key))
        return;
    memcpy(states, node_block(node, key), BLOCK_SIZE);
    states[at] = (uint8_t)((states[at] & ~(0xf << shift)) | vport->state << shift);
    table_take_block(node, key, states);
}

static void on_state_set(struct pass *pass, struct port *vport, const struct smp_reply *reply)
{
    struct node *node = port_node(pass->topology, vport);

    vport_wish_of(pass, vport)->status = reply->status;
    if (reply->outcome != SMP_OK || !info_of(pass, vport))
        return;
    /* It has changed hands since it was read, so the keys that it holds are another's. */
    if (vport_field64(reply->data, VPORT_GUID_AT) != vport->guid) {
        vport_surprise(pass, vport_host_of(pass, vport), vport->vport, MAY_BE_A_RACE,
                       "expected vport %u to keep GUID 0x%016jx through a Set, and got 0x%016jx",
                       vport->vport, (uintmax_t)vport->guid,
                       (uintmax_t)vport_field64(reply->data, VPORT_GUID_AT));
        return;
    }
    vport->state = reply->data[0] >> VPORT_STATE_SHIFT;
    table_take_block(node, vport_key(vport, ATTR_VPORT_INFO, vport->vport, 0), reply->data);
    note_state(node, vport);
}

void vports_on_activated(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    const struct smp_query *query = reply->query;

    if (reply->outcome == SMP_UNANSWERED)
        pass_fail(pass, port, reply, "set up the virtual ports of");
    if (query->method == UMAD_METHOD_GET)
        on_read_back(pass, port, reply);
    else if (pass->round)
        on_state_set(pass, &pass->vports->vports.list.items[query->detail], reply);
    else if (reply->outcome == SMP_UNANSWERED)
        port->flags &= ~PORT_CONFIGURED; /* so that the next pass has them all reregister */
    else if (reply->outcome == SMP_REFUSED)
        events_add(pass->parts->events, LEVEL_WARNING, "vport",
                   "%s refuses to have its virtual ports reregister (status 0x%04x)",
                   port_label(pass->topology, port).text, reply->status);
}
