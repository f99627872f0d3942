/* P_Key tables: those of end ports, and of the switch ports that enforce them. */
#include <sys/param.h>

#include "fabric/pkey_table.h"
#include "smd/state/stream_version.h"
#include "smd/sweep/vports.h"

static unsigned block_count(const struct pass *pass, const struct port *port)
{
    return howmany(pkey_table_capacity(pass->topology, port), PKEYS_PER_BLOCK);
}

static unsigned first_unknown_block(const struct pass *pass, const struct port *port)
{
    unsigned block = 0;

    while (port_pkey_block(pass->topology, port, block))
        block++;
    return block;
}

static bool is_known(const struct pass *pass, const struct port *port)
{
    return first_unknown_block(pass, port) >= block_count(pass, port);
}

/* With no partitions to keep apart, it is enough to see that a table starts as it left the factory:
 * tables fill from the front. */
static bool is_known_enough(const struct pass *pass, const struct port *port)
{
    const uint8_t *block = port_pkey_block(pass->topology, port, 0);

    if (is_known(pass, port))
        return true;
    if (!block || policy_partitions_fabric(pass->policy))
        return false;
    for (unsigned slot = 1; slot < PKEYS_PER_BLOCK; slot++)
        if (pkey_in_block(block, slot) & ~PKEY_FULL)
            return false;
    return (pkey_in_block(block, 0) & ~PKEY_FULL) == PKEY_DEFAULT;
}

/* An enforcing port that is not in service yet is simply written. */
static struct block_range unread(const struct pass *pass, const struct port *port)
{
    const struct port *end = port_is_end(port) ? port : port_peer(pass->topology, port);

    if (end != port && (!end || !port_is_end(end) || port->state != PORT_ACTIVE ||
                        !policy_enforcing_port(pass->policy, pass->topology, end)))
        return (struct block_range){0};
    if (is_known_enough(pass, port) || pass->silent[port->node])
        return (struct block_range){0};
    unsigned first = first_unknown_block(pass, port);
    return (struct block_range){
        first, first || policy_partitions_fabric(pass->policy) ? block_count(pass, port) : 1};
}

static bool refuses_keys(const struct pass *pass, const struct port *port)
{
    return port_has_refused(pass->topology, port, device_tables[TABLE_PKEY].name);
}

/* A block whose write went unanswered is forgotten, so otherwise the table is as it was planned. */
static bool holds_its_keys(const struct pass *pass, const struct port *port)
{
    return is_known(pass, port) && !refuses_keys(pass, port);
}

/* A member that may have missed a change must not undo it. */
static bool is_frozen(const struct pass *pass, const struct port *end)
{
    return pass->policy->is_incomplete ||
           (pass->policy->may_be_stale && port_carries_traffic(pass->topology, end));
}

/* Where the policy has no say, a port keeps the default key as it has it. Full membership would let
 * a port that someone else has partitioned talk to every other. */
static enum membership default_as_found(const struct pass *pass, const struct port *port)
{
    enum membership held = port_membership(pass->topology, port, PKEY_DEFAULT);

    if (port == pass->own)
        return FULL_MEMBER;
    if (pass->policy->is_incomplete && !port_carries_traffic(pass->topology, port))
        return LIMITED_MEMBER;
    if (held)
        return held;
    bool holds_another = held_pkey_next(&(struct held_pkey){pass->topology, port});

    return pass->policy->has_partition_file || holds_another ? LIMITED_MEMBER : FULL_MEMBER;
}

struct pkey_work {
    struct pass *pass;
    port_keys wanted;
    VECTOR(struct coming_pkey) coming;
    VECTOR(uint16_t) vport_keys; /* of the virtual ports of the port in hand */
    bool may_copy;
    size_t full_tables;
    struct error first_full;
};

static void note_full(struct pkey_work *plan, const struct port *port, uint16_t pkey)
{
    if (pkey && !plan->full_tables++)
        fail(&plan->first_full, "the P_Key table of %s is full, and lacks 0x%04x",
             port_label(plan->pass->topology, port).text, pkey);
}

/* Plans the blocks that differ from `before`, or all of them if that is NULL. */
static bool want_table(struct pass *pass, const struct port *port, const struct pkey_table *table,
                       const struct pkey_table *before)
{
    bool differs = false;

    for (unsigned block = 0; block < block_count(pass, port); block++) {
        unsigned first = block * PKEYS_PER_BLOCK;
        uint8_t data[BLOCK_SIZE];

        if (before && memcmp(&table->slots[first], &before->slots[first], BLOCK_SIZE) == 0)
            continue;
        for (unsigned slot = 0; slot < PKEYS_PER_BLOCK; slot++)
            pkey_put_in_block(data, slot, table->slots[first + slot]);
        table_want(pass, port, pkey_block_key(pass->topology, port, block), data);
        differs = true;
    }
    return differs;
}

/* It lets through what any function behind it may use; the adapter keeps them apart. */
static void plan_enforcing_port(struct pkey_work *plan, const struct port *facing,
                                const struct pkey_table *end)
{
    struct pkey_table before, table;

    pkey_table_load(plan->pass->topology, facing, &before);
    table.capacity = before.capacity;
    memcpy(table.slots, before.slots, roundup(before.capacity, PKEYS_PER_BLOCK) * sizeof(uint16_t));
    note_full(plan, facing, pkey_table_mirror(&table, end));
    note_full(plan, facing,
              pkey_table_admit(&table, &before, plan->vport_keys.items, plan->vport_keys.count));
    want_table(plan->pass, facing, &table, NULL);
}

static bool is_enforcing(const struct port *port)
{
    return port && !port_is_end(port) &&
           (field(port->info, IB_PORT_PART_EN_INB_F) || field(port->info, IB_PORT_PART_EN_OUTB_F));
}

static void note_coming(struct pkey_work *plan, const struct port *end,
                        const struct pkey_table *table, const struct pkey_table *before)
{
    for (unsigned index = 0; index < table->capacity; index++)
        if (table->slots[index] && table->slots[index] != before->slots[index])
            PUSH(plan->coming, (struct coming_pkey){end->guid, table->slots[index]});
}

/* Returns whether the table is to change. One that cannot be read is not written. */
static bool plan_table(struct pkey_work *plan, struct port *port, struct pkey_table *table)
{
    static const struct policy governing_nothing;
    struct pass *pass = plan->pass;
    bool frozen = is_frozen(pass, port);
    struct pkey_table before;

    policy_port_keys(pass->policy, pass->topology, port, pass->own->guid, &plan->wanted);
    if (frozen)
        plan->wanted.count = 1;
    if (frozen || !policy_governs(pass->policy, PKEY_DEFAULT))
        plan->wanted.items[0] =
            (struct grant){.pkey = PKEY_DEFAULT, .membership = default_as_found(pass, port)};
    pkey_table_load(pass->topology, port, &before);
    pkey_table_load(pass->topology, port, table);
    /* A function that is starting inherits nothing from its last user. */
    if (port->vport && port->state != PORT_ACTIVE)
        memset(table->slots, 0, table->capacity * sizeof(*table->slots));
    struct pkey_placement placement =
        pkey_table_place(table, frozen ? &governing_nothing : pass->policy, &plan->wanted,
                         !port_carries_traffic(pass->topology, port) ? MAY_MOVE
                         : plan->may_copy                            ? MAY_COPY
                                                                     : MAY_ONLY_ADD);
    note_full(plan, port, placement.homeless);
    port->flags &= ~PORT_INDEX0_WAITS;
    port->flags |= placement.index0_waits ? PORT_INDEX0_WAITS : 0;
    if (port_carries_traffic(pass->topology, port) && !refuses_keys(pass, port))
        note_coming(plan, port, table, &before);
    return is_known_enough(pass, port) && want_table(pass, port, table, &before);
}

static bool plan_vports(struct pkey_work *plan, const struct port *physical)
{
    struct vport_span vports = vports_of(pass_vports(plan->pass), physical);
    struct pkey_table table;
    bool changes = false;

    plan->vport_keys.count = 0;
    EACH(vport, vports) {
        if (!vport_is_served(plan->pass, vport) || !is_known(plan->pass, vport))
            continue;
        changes |= plan_table(plan, vport, &table);
        if (vport->state != PORT_ACTIVE)
            vport_expect_keys(plan->pass, vport, &table);
        for (unsigned index = 0; index < table.capacity; index++)
            if (table.slots[index] & ~PKEY_FULL)
                PUSH(plan->vport_keys, table.slots[index]);
    }
    return changes;
}

/* The switch enforces the policy even for a port whose table cannot be written. */
static void plan_port(struct pkey_work *plan, struct port *port)
{
    struct pass *pass = plan->pass;
    const struct port *peer = port_peer(pass->topology, port);
    struct pkey_table table;
    bool changes = plan_table(plan, port, &table);

    changes |= plan_vports(plan, port);
    /* Even under a frozen policy, a link waits for the switch port's table. */
    bool link_waits = peer && peer->state == PORT_INIT && !is_known(pass, peer);
    if ((is_enforcing(peer) && (changes || link_waits)) ||
        ((link_waits || !is_frozen(pass, port)) &&
         policy_enforcing_port(pass->policy, pass->topology, port)))
        plan_enforcing_port(plan, peer, &table);
}

static bool keys_stand(const struct pass *pass)
{
    if (!pass->wishes_stand || !pass->before ||
        pass->before->topology->nodes.count != pass->topology->nodes.count)
        return false;
    EACH_NODE(node, pass->topology)
        if (!node_is_as_published(pass, node))
            return false;
    return true;
}

static void report(struct pkey_work *plan)
{
    const struct sweep_parts *parts = plan->pass->parts;
    struct error note = plan->first_full, index0;

    if (plan->full_tables > 1)
        fail_within(&note, "%zu ports are like this", plan->full_tables);
    if (pkey_index0_note(plan->pass->topology, &index0)) {
        struct error full = note;

        fail(&note, "%s%s%s", full.text, full.text[0] ? "; " : "", index0.text);
    }
    if (policy_set_warning(parts->policy, WARNING_PKEY_TABLE_FULL, note.text))
        events_add(parts->events, LEVEL_WARNING, "partition", "%s", note.text);
}

void pkey_work_free(struct pkey_work *work)
{
    if (!work)
        return;
    free(work->coming.items);
    free(work->vport_keys.items);
    free(work->wanted.items);
    free(work);
}

static void plan_if_known(struct pass *pass, size_t index)
{
    struct port *port = &pass->topology->ports.items[index];

    if (port_is_end(port) && (is_known_enough(pass, port) || refuses_keys(pass, port)))
        plan_port(pass->pkeys, port);
}

static void conclude(struct pass *pass)
{
    struct pkey_work *plan = pass->pkeys;

    report(plan);
    if (plan->coming.count)
        state_set_coming_pkeys(
            pass->parts->state,
            blob_copy(plan->coming.items, plan->coming.count * sizeof(*plan->coming.items)));
    pkey_work_free(plan);
    pass->pkeys = NULL;
}

static bool plan_all(struct pass *pass)
{
    if (keys_stand(pass))
        return false;
    pass->pkeys = NEW(struct pkey_work);
    pass->pkeys->pass = pass;
    /* Before version 2, a master takes a key's second entry out again. */
    pass->pkeys->may_copy = members_all_speak(pass->parts->replica, 2);
    pass_each(pass, pass->topology->ports.count, plan_if_known, conclude);
    return true;
}

const struct table_plan pkey_plan = {unread, .plan = plan_all};

/* The master's own link comes up whatever its port refuses, or nobody would have an SA. */
bool pkeys_protect_link(const struct pass *pass, const struct port *port)
{
    const struct port *end = port_is_end(port) ? port : port_peer(pass->topology, port);

    if (!port_is_end(end) || !policy_partitions_fabric(pass->policy))
        return true;
    const struct port *facing = policy_enforcing_port(pass->policy, pass->topology, end);
    if (end == pass->own && (refuses_keys(pass, end) || (facing && refuses_keys(pass, facing))))
        return true;
    return holds_its_keys(pass, end) && (!facing || holds_its_keys(pass, facing));
}

bool pkeys_enforcement(const struct pass *pass, const struct port *port, enum enforcement *ways)
{
    const struct port *end = port_peer(pass->topology, port);
    const uint8_t *switch_info = port_node(pass->topology, port)->switch_info;

    *ways = ENFORCE_NOTHING;
    if (!port_is_end(end))
        return true;
    if (!policy_partitions_fabric(pass->policy) || is_frozen(pass, end))
        return false;
    if (!policy_enforcing_port(pass->policy, pass->topology, end))
        return true;
    *ways = pass->policy->enforcement &
            ((field(switch_info, IB_SW_PARTITION_ENF_INB_F) ? ENFORCE_INBOUND : 0) |
             (field(switch_info, IB_SW_PARTITION_ENF_OUTB_F) ? ENFORCE_OUTBOUND : 0));
    return holds_its_keys(pass, port) && (is_known(pass, end) || refuses_keys(pass, end));
}

static bool is_filtered(const struct pass *pass, const struct port *facing)
{
    enum enforcement ways;

    return pkeys_enforcement(pass, facing, &ways) && ways == ENFORCE_BOTH &&
           !port_has_refused(pass->topology, facing, NULL);
}

/* A key that the port holds against the policy and could use, or 0. A switch port's filter stops a
 * key that it lacks, but it does not make a full member a limited one. */
static uint16_t usable_excess_key(const struct pass *pass, const struct port *end)
{
    bool filtered = is_filtered(pass, port_peer(pass->topology, end));
    port_keys wanted = {0};
    uint16_t excess = 0;

    policy_port_keys(pass->policy, pass->topology, end, pass->own->guid, &wanted);
    EACH_PKEY(held, pass->topology, end) {
        unsigned granted = NOT_A_MEMBER;

        EACH(grant, wanted)
            granted |= grant->pkey == (held.pkey & ~PKEY_FULL) ? grant->membership : 0;
        if (policy_governs(pass->policy, held.pkey) &&
            (granted ? held.pkey & PKEY_FULL && !(granted & FULL_MEMBER) : !filtered))
            excess = held.pkey;
    }
    free(wanted.items);
    return excess;
}

static bool has_writes_planned(const struct pass *pass, const struct port *end)
{
    EACH(write, pass->block_writes)
        if (write->port == port_index(pass->topology, end) &&
            write->key.attribute == UMAD_SM_ATTR_PKEY_TABLE)
            return true;
    return false;
}

/* Once smd has given up on taking a key from a host, the host's link is reset. It then stays in
 * Init, as pkeys_protect_link has it. */
void pkeys_isolate(struct pass *pass)
{
    EACH_NODE(node, pass->topology) {
        if (node_is_switch(node) || !node_refuses(node, device_tables[TABLE_PKEY].name))
            continue;
        EACH_PORT_OF(end, pass->topology, node) {
            const struct port *facing = port_peer(pass->topology, end);

            if (!facing || port_is_end(facing) || end->state != PORT_ACTIVE || end == pass->own ||
                !refuses_keys(pass, end) || is_frozen(pass, end) || has_writes_planned(pass, end) ||
                !usable_excess_key(pass, end))
                continue;
            events_add(pass->parts->events, LEVEL_ERROR, "partition",
                       "%s is taken out of service, since it keeps P_Key 0x%04x against the policy",
                       port_label(pass->topology, end).text, usable_excess_key(pass, end));
            pass_doubt(pass, port_node(pass->topology, facing), DOUBT_PORTS);
            PUSH(pass->orders.ports, (struct port_order){port_node(pass->topology, facing)->guid,
                                                         facing->number, PORT_RESET});
        }
    }
}
