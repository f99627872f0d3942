/* P_Key tables: those of end ports, and of the switch ports that enforce them. */
#include "fabric/pkey_table.h"
#include "smd/state/stream_version.h"
#include "smd/sweep/policy_steps.h"
#include <sys/param.h>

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

static void read_next_block(struct pass *pass, const struct port *port)
{
    if (is_known_enough(pass, port))
        return;
    unsigned block = first_unknown_block(pass, port);
    pass_send(pass, port,
              (struct smp_query){UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_PKEY_TABLE,
                                 .modifier = pkey_block_key(pass->topology, port, block).modifier,
                                 .detail = block});
}

/* An enforcing port that is not in service yet is simply written. */
void pkeys_read(struct pass *pass)
{
    EACH_PORT(port, pass->topology) {
        if (!port_is_end(port))
            continue;
        const struct port *facing = policy_enforcing_port(pass->policy, pass->topology, port);
        read_next_block(pass, port);
        if (facing && facing->state == PORT_ACTIVE)
            read_next_block(pass, facing);
    }
}

void pkeys_on_read(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    if (reply->outcome != SMP_OK) {
        pass_fail(pass, port, reply, "read the P_Key table of");
        return;
    }
    node_store_block(port_node(pass->topology, port),
                     pkey_block_key(pass->topology, port, reply->query->detail), reply->data);
    read_next_block(pass, port);
}

/* A member that may have missed a change must not undo it. */
static bool is_frozen(const struct pass *pass, const struct port *end)
{
    return pass->policy->may_be_stale && port_carries_traffic(pass->topology, end);
}

/* Where the policy has no say, a port keeps the default key as it has it. Full membership would let
 * a port that someone else has partitioned talk to every other. */
static enum membership default_as_found(const struct pass *pass, const struct port *port)
{
    enum membership held = port_membership(pass->topology, port, PKEY_DEFAULT);

    if (port == pass->own)
        return FULL_MEMBER;
    if (held)
        return held;
    bool holds_another = held_pkey_next(&(struct held_pkey){pass->topology, port});

    return pass->policy->has_partition_file || holds_another ? LIMITED_MEMBER : FULL_MEMBER;
}

struct plan {
    struct pass *pass;
    port_keys wanted;
    VECTOR(struct coming_pkey) coming;
    bool may_copy;
    size_t full_tables;
    struct error first_full;
};

static void note_full(struct plan *plan, const struct port *port, uint16_t pkey)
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
        pass_want_block(pass, STAGE_PKEYS, port_end(pass->topology, port),
                        pkey_block_key(pass->topology, port, block), data);
        differs = true;
    }
    return differs;
}

static void plan_enforcing_port(struct plan *plan, const struct port *facing,
                                const struct pkey_table *end)
{
    struct pkey_table table;

    pkey_table_load(plan->pass->topology, facing, &table);
    note_full(plan, facing, pkey_table_mirror(&table, end));
    want_table(plan->pass, facing, &table, NULL);
}

static bool is_enforcing(const struct port *port)
{
    return port && !port_is_end(port) &&
           (field(port->info, IB_PORT_PART_EN_INB_F) || field(port->info, IB_PORT_PART_EN_OUTB_F));
}

static void note_coming(struct plan *plan, const struct port *end, const struct pkey_table *table,
                        const struct pkey_table *before)
{
    for (unsigned index = 0; index < table->capacity; index++)
        if (table->slots[index] && table->slots[index] != before->slots[index])
            PUSH(plan->coming, (struct coming_pkey){end->guid, table->slots[index]});
}

static void plan_port(struct plan *plan, struct port *port)
{
    static const struct policy governing_nothing;
    struct pass *pass = plan->pass;
    const struct port *peer = port_peer(pass->topology, port);
    bool frozen = is_frozen(pass, port);
    struct pkey_table before, table;

    policy_port_keys(pass->policy, pass->topology, port, pass->own->guid, &plan->wanted);
    if (frozen)
        plan->wanted.count = 1;
    if (frozen || !policy_governs(pass->policy, PKEY_DEFAULT))
        plan->wanted.items[0] =
            (struct grant){.pkey = PKEY_DEFAULT, .membership = default_as_found(pass, port)};
    pkey_table_load(pass->topology, port, &before);
    pkey_table_load(pass->topology, port, &table);
    struct pkey_placement placement =
        pkey_table_place(&table, frozen ? &governing_nothing : pass->policy, &plan->wanted,
                         !port_carries_traffic(pass->topology, port) ? MAY_MOVE
                         : plan->may_copy                            ? MAY_COPY
                                                                     : MAY_ONLY_ADD);
    note_full(plan, port, placement.homeless);
    port->flags &= ~PORT_INDEX0_WAITS;
    port->flags |= placement.index0_waits ? PORT_INDEX0_WAITS : 0;
    if (port_carries_traffic(pass->topology, port))
        note_coming(plan, port, &table, &before);
    bool changes = want_table(pass, port, &table, &before);
    if ((changes && is_enforcing(peer)) ||
        (!frozen && policy_enforcing_port(pass->policy, pass->topology, port)))
        plan_enforcing_port(plan, peer, &table);
}

bool node_is_as_published(const struct pass *pass, const struct node *node)
{
    const struct topology *before = pass->before ? pass->before->topology : NULL;
    const struct node *old = before ? topology_find_node(before, node->guid) : NULL;

    if (!old || old->blocks != node->blocks || old->last_port != node->last_port)
        return false;
    EACH_PORT_OF(port, pass->topology, node) {
        const struct port *was = node_port(before, old, port->number);
        const struct port *peer = port_peer(pass->topology, port);

        if (peer && (port->state != PORT_ACTIVE || was->peer == NONE ||
                     port_peer(before, was)->guid != peer->guid ||
                     field(port->info, IB_PORT_OPER_VLS_F) != field(was->info, IB_PORT_OPER_VLS_F)))
            return false;
    }
    return true;
}

static bool keys_stand(const struct pass *pass)
{
    if (pass->parts->memory->planned_pkeys != policy_stamp(pass) || !pass->before ||
        pass->before->topology->nodes.count != pass->topology->nodes.count)
        return false;
    EACH_NODE(node, pass->topology)
        if (!node_is_as_published(pass, node))
            return false;
    return true;
}

static void report(struct plan *plan)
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

void pkeys_plan(struct pass *pass)
{
    struct plan plan = {pass};

    if (keys_stand(pass))
        return;
    /* Before version 2, a master takes a key's second entry out again. */
    plan.may_copy = members_all_speak(pass->parts->replica, 2);
    EACH_PORT(port, pass->topology)
        if (port_is_end(port) && is_known_enough(pass, port))
            plan_port(&plan, port);
    report(&plan);
    if (plan.coming.count)
        state_set_coming_pkeys(
            pass->parts->state,
            blob_copy(plan.coming.items, plan.coming.count * sizeof(*plan.coming.items)));
    free(plan.coming.items);
    free(plan.wanted.items);
}

void pkeys_write(struct pass *pass)
{
    pass_write_blocks(pass, STAGE_PKEYS);
}

/* A block whose write failed is forgotten, so a table that is known is as it was planned. */
bool pkeys_protect_link(const struct pass *pass, const struct port *port)
{
    const struct port *end = port_is_end(port) ? port : port_peer(pass->topology, port);

    if (!port_is_end(end) || !policy_partitions_fabric(pass->policy))
        return true;
    const struct port *facing = policy_enforcing_port(pass->policy, pass->topology, end);
    return is_known(pass, end) && (!facing || is_known(pass, facing));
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
    return pkeys_protect_link(pass, port);
}
