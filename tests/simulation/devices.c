/* The devices: one of them may be odd, and each checks the P_Keys that it is given. */
#include <stdio.h>

#include "base/digest.h"
#include "fabric/pkeys.h"
#include "fabric/refusals.h"
#include "tests/simulation/run.h"

struct oddity {
    const char *node;
    const char *name; /* of what it refuses, as the operator reads it; NULL if it is silent */
    uint16_t attribute;
    enum MAD_FIELDS field; /* a Set that would change it is refused; with none, every Set is */
    bool is_crippling;     /* the fabric cannot be whole while it lasts */
};

static const struct oddity oddities[] = {
    {"leaf2", "MulticastFDBTop", UMAD_SM_ATTR_SWITCH_INFO, IB_SW_MCAST_FDB_TOP_F},
    {"leaf0", "LifeTimeValue", UMAD_SM_ATTR_SWITCH_INFO, IB_SW_LIFE_TIME_F},
    {"leaf1", "HOQLife", UMAD_SM_ATTR_PORT_INFO, IB_PORT_HOQ_LIFE_F},
    {"leaf0", "SLtoVLMappingTable", UMAD_SM_ATTR_SLVL_TABLE},
    {"h1", "VLArbitrationTable", UMAD_SM_ATTR_VL_ARB_TABLE},
    {"spine0", "LinearForwardingTable", UMAD_SM_ATTR_LINEAR_FT, .is_crippling = true},
    {"h5", "PortInfo", UMAD_SM_ATTR_PORT_INFO, .is_crippling = true},
    {"h5", "P_KeyTable", UMAD_SM_ATTR_PKEY_TABLE, .is_crippling = true},
    {"h5", .is_crippling = true},
    {"spine0", .is_crippling = true},
};

static struct run *watched; /* the model's hooks have no context */

static bool is_odd(const struct port *entry)
{
    return watched->oddity && strcmp(port_node(watched->world->hardware.fabric, entry)->description,
                                     watched->oddity->node) == 0;
}

static bool drops(const struct port *entry, const struct umad_smp *smp)
{
    return is_odd(entry) && !watched->oddity->name;
}

static bool refuses(const struct port *entry, const struct umad_smp *smp)
{
    const struct topology *fabric = watched->world->hardware.fabric;
    const struct oddity *odd = watched->oddity;
    const struct node *node = port_node(fabric, entry);

    if (!is_odd(entry) || smp->method != UMAD_METHOD_SET || be16toh(smp->attr_id) != odd->attribute)
        return false;
    const uint8_t *held = odd->field && odd->attribute == UMAD_SM_ATTR_PORT_INFO
                              ? node_port(fabric, node, (uint8_t)be32toh(smp->attr_mod))->info
                              : node->switch_info;
    if (odd->field && field(smp->data, odd->field) == field(held, odd->field))
        return false;
    tally_count(FAULT_REFUSAL);
    return true;
}

static bool two_masters_serve(struct run *run)
{
    unsigned masters = 0;

    EACH_SITE(site, run)
        masters += site->serving_since != 0;
    return masters > 1;
}

/* The default key may come and go at index 0, as a second entry. */
static void check_pkey_block(const struct port *port, const struct umad_smp *smp)
{
    const struct topology *fabric = watched->world->hardware.fabric;
    unsigned first = (be32toh(smp->attr_mod) & 0xffff) * PKEYS_PER_BLOCK;
    bool stay = true, grants = false;

    for (unsigned slot = 0; slot < PKEYS_PER_BLOCK; slot++) {
        unsigned key = pkey_in_block(smp->data, slot) & PKEY_DEFAULT;

        if (!key || key == PKEY_DEFAULT)
            continue;
        grants = true;
        EACH_PKEY(held, fabric, port)
            stay &= (held.pkey & PKEY_DEFAULT) != key || held.index == first + slot;
    }
    /* An old table may escape a stall, or cross a split that heals before its masters have met. */
    if (port->state == PORT_ACTIVE && !watched->world->pkeys_escaped &&
        !(watched->was_recabled && two_masters_serve(watched)))
        checked_at_once(watched, INDEXES_STAY, stay, port_label(fabric, port).text);
    if (port == host_port(watched, "h5"))
        checked_at_once(watched, STRANGER_GETS_NO_KEY, !grants, "h5 did");
}

static void sees_set(const struct port *entry, const struct umad_smp *smp)
{
    const struct topology *fabric = watched->world->hardware.fabric;

    watched->trace = digest_mix(watched->trace ^ watched->world->now,
                                digest_bytes(smp->data, sizeof(smp->data)));
    if (log_get_level() == LEVEL_DEBUG)
        printf("%7ju ---- Set of attribute %#x, modifier %#x, at %s: %02x...\n",
               (uintmax_t)watched->world->now, be16toh(smp->attr_id), be32toh(smp->attr_mod),
               port_label(fabric, entry).text, smp->data[0]);
    if (!port_is_end(entry))
        return;
    if (be16toh(smp->attr_id) == UMAD_SM_ATTR_PKEY_TABLE)
        check_pkey_block(entry, smp);
    if (watched->has_partition_file && entry->state == PORT_ACTIVE &&
        entry == host_port(watched, "h5"))
        checked_at_once(watched, STRANGER_GETS_NO_KEY,
                        port_membership(fabric, entry, PKEY_DEFAULT) < FULL_MEMBER,
                        "h5 is a full member of the default partition");
}

void watch_devices(struct run *run)
{
    watched = run;
    run->world->hardware.drops = drops;
    run->world->hardware.refuses = refuses;
    run->world->hardware.sees_set = sees_set;
}

void make_device_odd(struct run *run)
{
    const struct oddity *odd = run->oddity = &oddities[roll(run, COUNT_OF(oddities))];

    note(run, odd->name ? FAULT_ODD_DEVICE : FAULT_SILENCE, odd->name ?: odd->node);
    /* So that there is something to refuse. */
    if (roll(run, 3) && world_master(run->world))
        change_settings(run, world_master(run->world));
}

static bool rest_works(struct run *run, struct error *why)
{
    static const char *const hosts[] = {"h0", "h1", "h2", "h3", "h4"};
    const struct site *master = world_master(run->world);

    if (!master)
        return fail(why, "there is not exactly one master");
    if (run->oddity->name && !sweeper_status(master->member->sweeper).converged)
        return fail(why, "the master does not converge");
    for (size_t a = 0; a < COUNT_OF(hosts); a++)
        for (size_t b = 0; b < COUNT_OF(hosts); b++) {
            const struct port *from = host_port(run, hosts[a]), *to = host_port(run, hosts[b]);

            if (hardware_forward(&run->world->hardware, from, to->lid, false) != to)
                return fail(why, "%s cannot reach %s", hosts[a], hosts[b]);
        }
    return true;
}

static void count_refusal(void *count, const struct event *event)
{
    *(unsigned *)count += strstr(event->text, " refuses ") != NULL;
}

static bool has_given_up(const struct node *node)
{
    bool has = false;

    EACH_REFUSAL(refusal, node)
    has |= refusal->count >= REFUSALS_TO_GIVE_UP;
    return has;
}

static bool status_shows_refusal(struct site *site)
{
    json_t *status = status_of(site);
    char *text = json_dumps(status, 0);
    bool does = strstr(text, " refuses ");

    free(text);
    json_decref(status);
    return does;
}

/* A master that had to survey the fabric afresh knows of no refusal, and names it again. */
static bool refusal_is_named(struct run *run, struct error *why)
{
    const struct member *member = world_master(run->world)->member;
    const struct topology *topology = state_subnet(member->state)->topology;
    const struct node *node = topology_find_node(
        topology, test_node(run->world->hardware.fabric, run->oddity->node)->guid);
    unsigned events = 0;

    if (!node || !has_given_up(node))
        return true;
    fail(why, "the status does not");
    if (!checked(REFUSAL_IS_SHOWN, status_shows_refusal(world_master(run->world)), why))
        return false;
    if (run->weather != CALM)
        return true;
    /* A refusal ends when one reload no longer wants the value, and starts afresh with another. */
    size_t most = 1 + run->reloads.since_oddity / 2 + run->world->hardware.link_bounces;
    events_each(member->events, 0, count_refusal, &events);
    fail(why, "%u events name it", events);
    return checked(REFUSAL_IS_NAMED, events >= 1 && events <= most, why);
}

/* The command fails if the master hands over meanwhile, and the operator then repeats it. */
static bool sweep_succeeds(struct run *run, struct error *why)
{
    struct site *master = world_master(run->world);
    json_t *answer = master ? site_command(master, "sweep", "{}", why) : NULL;
    bool has = answer;

    json_decref(answer);
    return has;
}

bool odd_device_stops_nothing(struct run *run, struct error *why)
{
    const struct oddity *odd = run->oddity;

    if (!odd)
        return true;
    bool works = comes_true(run, rest_works, why) ||
                 (!odd->name && is_trying_keys(run) && comes_true(run, rest_works, why));
    if (!checked(REST_CONVERGES, works, why) || (odd->name && !refusal_is_named(run, why)))
        return false;
    if (!odd->is_crippling)
        return true;
    run->oddity = NULL;
    if (odd->name)
        comes_true(run, sweep_succeeds, why);
    /* A node that has been silent is asked with one M_Key in each sweep. */
    else if (run->has_keys)
        world_settle(run->world, 3 * (millis)SETTLE_MS, why);
    return true;
}
