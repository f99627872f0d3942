/* The checks that concern the whole cluster. The others lie beside the changes that they follow,
 * and world_masters.c checks the fence. tally.def lists them all. */
#include "fabric/device_tables.h"
#include "fabric/pkeys.h"
#include "tests/simulation/run.h"
#include "tests/support/routed.h"

static bool member_says_why(const struct site *site, struct error *why)
{
    struct cluster_report report = cluster_report(site->member->cluster);
    const struct subnet *subnet = state_subnet(site->member->state);
    bool good = checked(ELECTION_SAYS_WHY,
                        report.election[0] || fail(why, "%s does not", site->settings.name), why);

    EACH(sm, report.sms)
        if (good && sm->is_self && (sm->state == SM_NOT_ACTIVE || sm->holds_back))
            good = checked(MEMBER_SAYS_WHY, sm->note[0] || fail(why, "%s does not", sm->name), why);
    free(report.sms.items);
    if (good && subnet && strstr(subnet->routing.chain, "torus") &&
        !strstr(subnet->routing.engine, "torus"))
        good = checked(ENGINE_SAYS_WHY,
                       strstr(subnet->routing.declined, "torus") ||
                           fail(why, "%s does not", site->settings.name),
                       why);
    return good;
}

bool states_say_why(struct run *run, struct error *why)
{
    EACH_SITE(site, run)
        if (site_is_awake(site) && !member_says_why(site, why))
            return false;
    return true;
}

static bool device_holds(const struct node *device, struct block_key key, const uint8_t *believed)
{
    static const uint8_t unwritten[BLOCK_SIZE];

    if (key.attribute != UMAD_SM_ATTR_SLVL_TABLE || !(key.modifier & SL2VL_EVERY_INPUT))
        return memcmp(believed, node_block(device, key) ?: unwritten, BLOCK_SIZE) == 0;
    for (unsigned input = 0; input <= device->last_port; input++) {
        key.modifier = input << 8 | (key.modifier & 0xff);
        if (!node_holds_block(device, key, believed))
            return false;
    }
    return true;
}

/* The master writes such a block again before the link comes back. */
static bool went_with_link(const struct topology *fabric, const struct node *device,
                           struct block_key key)
{
    const struct device_table *table = device_table_of(key.attribute);
    unsigned number = table_key_field(table, key, PORT_FIELD);

    return table->lost == LOST_WITH_LINK && number &&
           node_port(fabric, device, (uint8_t)number)->state == PORT_DOWN;
}

/* world_settle compares the cables, the LIDs and the LFTs. */
static bool knows_the_blocks(const struct site *site, struct error *why)
{
    const struct topology *fabric = site->world->hardware.fabric;

    EACH_NODE(node, state_subnet(site->member->state)->topology) {
        const struct node *device = topology_find_node(fabric, node->guid);

        for (size_t i = 0; i < node_block_count(node); i++) {
            struct block_key key;
            const uint8_t *believed = node_block_at(node, i, &key);

            if (key.attribute < 0xff && !device_holds(device, key, believed) &&
                !went_with_link(fabric, device, key))
                return fail(why, "%s is wrong about attribute %#x, modifier %#x of %s",
                            site->settings.name, key.attribute, key.modifier, node->description);
        }
    }
    return true;
}

static bool all_know_the_blocks(struct run *run, struct error *why)
{
    EACH_SITE(site, run)
        if (site_is_awake(site) && !knows_the_blocks(site, why))
            return false;
    return true;
}

static bool any_subnet_trails(struct run *run)
{
    EACH_SITE(site, run)
        if (site_is_awake(site) && !state_is_current(site->member->state))
            return true;
    return false;
}

/* A standby makes its subnet of the records a moment later, on a worker that may be slow. */
static bool mirrors_are_true(struct run *run, struct error *why)
{
    if (all_know_the_blocks(run, why))
        return true;
    if (!run->world->slowest_job_ms && !any_subnet_trails(run))
        return false;
    world_run(run->world, 2 * (millis)run->world->slowest_job_ms);
    return world_settle(run->world, SETTLE_MS, why) && all_know_the_blocks(run, why);
}

static bool tables_are_sound(struct run *run, struct error *why)
{
    if (!checked(MIRRORS_ARE_TRUE, mirrors_are_true(run, why), why))
        return false;
    const struct subnet *subnet = state_subnet(world_master(run->world)->member->state);
    fail(why, "those of %s do", subnet->routing.engine);
    return checked(
        NO_CREDIT_LOOP,
        !routed_can_deadlock(&(struct routed){subnet->topology, .memo = subnet->routing}), why);
}

bool is_trying_keys(struct run *run)
{
    const struct site *master = world_master(run->world);

    return run->has_keys && master && sweeper_status(master->member->sweeper).busy;
}

/* A member repeats them until a master has taken them on. */
static bool escapes_are_named(struct run *run, struct error *why)
{
    EACH_SITE(site, run)
        if (site_is_awake(site) && smps_escaped(site->member->smps)->count)
            return fail(why, "no master has heard of the writes that escaped %s",
                        site->settings.name);
    return true;
}

bool settle(struct run *run, struct error *why)
{
    bool has_settled = world_settle(run->world, SETTLE_MS, why);

    if (!has_settled && is_trying_keys(run))
        has_settled = world_settle(run->world, SETTLE_MS, why);
    if (has_settled && !escapes_are_named(run, why))
        has_settled =
            comes_true(run, escapes_are_named, why) && world_settle(run->world, SETTLE_MS, why);
    /* A promise that broke along the way has its name already. */
    if (run->world->broken.text[0])
        return fail(why, "%s", run->world->broken.text);
    return checked(ONE_MASTER, has_settled, why) && tables_are_sound(run, why) &&
           states_say_why(run, why);
}

static struct sm_report own_view(const struct site *site)
{
    struct cluster_report report = cluster_report(site->member->cluster);
    struct sm_report view = *report.self;

    free(report.sms.items);
    return view;
}

/* As one does that has died several times soon after it took the lead. */
static bool holds_back(const struct site *site)
{
    return own_view(site).holds_back;
}

static bool goes_before(const struct site *site, const struct site *other)
{
    if (holds_back(site) != holds_back(other))
        return holds_back(other);
    if (site->settings.priority != other->settings.priority)
        return site->settings.priority > other->settings.priority;
    return site->port.guid < other->port.guid;
}

static bool best_leads_now(struct run *run, struct error *why)
{
    const struct site *master = world_master(run->world);

    if (!master)
        return fail(why, "there is not exactly one master");
    EACH_SITE(site, run)
        if (site->member && own_view(site).state == SM_DISCOVERING)
            return fail(why, "%s is still discovering", site->settings.name);
    struct cluster_report report = cluster_report(master->member->cluster);
    free(report.sms.items);
    if (report.chosen)
        return report.chosen == master->port.guid ||
               fail(why, "another was chosen than %s", master->settings.name);
    EACH_SITE(site, run)
        if (site->member && goes_before(site, master))
            return fail(why, "%s outranks %s", site->settings.name, master->settings.name);
    return true;
}

bool best_member_leads(struct run *run, struct error *why)
{
    return checked(BEST_LEADS, comes_true(run, best_leads_now, why), why);
}

static bool hosts_hear_each_other(struct run *run, struct error *why)
{
    return (ipoib_hosts_all_joined(&run->hosts, run->world) || fail(why, "a host cannot join")) &&
           ipoib_hosts_hear_each_other(&run->hosts, run->world, why);
}

bool broadcast_works(struct run *run, struct error *why)
{
    return checked(GROUPS_STAY, comes_true(run, hosts_hear_each_other, why), why);
}

/* What a successor may not change in a port. */
static const enum MAD_FIELDS lasting_fields[] = {IB_PORT_LID_F,        IB_PORT_LMC_F,
                                                 IB_PORT_GID_PREFIX_F, IB_PORT_SUBN_TIMEOUT_F,
                                                 IB_PORT_HOQ_LIFE_F,   IB_PORT_VL_STALL_COUNT_F,
                                                 IB_PORT_OPER_VLS_F,   IB_PORT_PART_EN_INB_F,
                                                 IB_PORT_MKEY_F,       IB_PORT_MKEY_PROT_BITS_F};

static bool ports_are_as_before(const struct topology *before, const struct topology *now,
                                struct error *why)
{
    EACH_PORT(port, now)
        for (size_t i = 0; i < COUNT_OF(lasting_fields); i++) {
            uint64_t old = 0, new = 0;

            mad_decode_field(before->ports.items[port_index(now, port)].info, lasting_fields[i],
                             &old);
            mad_decode_field(port->info, lasting_fields[i], &new);
            if (old != new)
                return fail(why, "it changed %s of %s", mad_field_name(lasting_fields[i]),
                            port_label(now, port).text);
        }
    return true;
}

/* Virtual ports hear of the new SM LID by a vendor attribute, and those count as 0xff. */
static bool wrote_no_table(const struct run *run, const struct topology *before, struct error *why)
{
    const struct port *own = topology_find_port(before, world_master(run->world)->port.guid);

    /* A port that came up under a lost policy is limited, and a master must be a full member. */
    if (run->store_was_lost && port_membership(before, own, PKEY_DEFAULT) < FULL_MEMBER)
        run->world->hardware.sets[UMAD_SM_ATTR_PKEY_TABLE] = 0;
    for (unsigned attribute = 0; attribute < 0x100U - run->has_vms; attribute++)
        if (run->world->hardware.sets[attribute] && attribute != UMAD_SM_ATTR_PORT_INFO)
            return fail(why, "it wrote attribute %#x", attribute);
    return true;
}

/* Whatever has happened, and whatever its own files say. The hosts do not join again meanwhile. */
bool successor_changes_nothing(struct run *run, struct error *why)
{
    struct hardware *hardware = &run->world->hardware;
    struct topology *before = topology_copy(hardware->fabric);

    memset(hardware->sets, 0, sizeof(hardware->sets));
    note(run, FAULT_KILL, world_master(run->world)->settings.name);
    site_kill(world_master(run->world));
    bool good =
        settle(run, why) &&
        checked(SUCCESSOR_CHANGES_NOTHING,
                ports_are_as_before(before, hardware->fabric, why) &&
                    wrote_no_table(run, before, why),
                why) &&
        checked(GROUPS_STAY, ipoib_hosts_hear_each_other(&run->hosts, run->world, why), why);
    topology_free(before);
    return good;
}
