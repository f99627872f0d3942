/* An administrator who changes the policy without waiting for the answers, and what the fabric must
 * hold afterwards. */
#include <stdio.h>

#include "fabric/pkeys.h"
#include "tests/simulation/run.h"

enum { FILE_PKEY = 5, FIRST_PKEY = 16 };

/* Files that nobody has kept alike. Only the first master's count, until someone reloads. */
static void mix_settings(struct run *run, struct site *site)
{
    static const char *const choices[][3] = {
        {"subnet_timeout", "17", "19"},     {"hoq_life", "17", "19"},
        {"leaf_hoq_life", "15", "17"},      {"packet_life", "17", "18"},
        {"vl_stall_count", "5", "6"},       {"max_vls", "1", "4"},
        {"qos", "false", "true"},           {"partition_enforcement", "both", "off"},
        {"routing_engine", "auto", "updn"}, {"takeover_ms", "1000", "1500"},
        {"poll_ms", "80", "100"},           {"smp_window", "4", "32"},
        {"use_mfttop", "false", "true"},
    };

    for (size_t i = 0; i < COUNT_OF(choices); i++)
        site_set(site, choices[i][0], choices[i][1 + roll(run, 2)]);
}

static void write_partition_file(struct run *run, struct site *site, const char *suffix,
                                 const char *more)
{
    char *path = run_path(run, site, suffix);
    FILE *file = fopen(path, "w");

    fputs("Default=0x7fff, ipoib : ALL=full", file);
    if (run->has_partition_file)
        fprintf(file, ", %#jx=limited", (uintmax_t)host_port(run, "h5")->guid);
    fprintf(file, " ;\nfiled=%d : %#jx=full", FILE_PKEY, (uintmax_t)host_port(run, "h1")->guid);
    if (roll(run, 2))
        fprintf(file, ", %#jx=full, %#jx=full", (uintmax_t)host_port(run, "h3")->guid,
                (uintmax_t)vm_guid(1));
    fprintf(file, "%s ;\n", more);
    fclose(file);
    site_set(site, "partitions", path);
    free(path);
}

void write_first_files(struct run *run)
{
    bool sticky = !roll(run, 4);
    unsigned protection = roll(run, 3);

    EACH_SITE(site, run) {
        site->settings.sticky = run->is_mixed ? roll(run, 2) : sticky;
        site->settings.lmc = run->is_mixed ? roll(run, 2) : 0;
        site->settings.virtual_ports = run->has_vms;
        if (run->is_mixed)
            mix_settings(run, site);
        if (run->has_partition_file)
            write_partition_file(run, site, "partitions", "");
        if (run->has_short_timers) {
            site_set(site, "sweep_interval_ms", "700");
            site_set(site, "hold_down_ms", "300");
        }
        if (run->has_keys) {
            site->settings.m_key = FIRST_M_KEY;
            site->settings.m_key_protection = protection;
            site->settings.sm_key = FIRST_SM_KEY;
        }
    }
}

void order_on_answer(void *context, enum outcome outcome, json_t *result, const char *error)
{
    struct order *order = context;
    const char *pkey = json_string_value(json_object_get(result, "pkey"));

    if (outcome != OUTCOME_OK)
        return;
    order->stage = order->stage == CREATING ? CREATED : DELETED;
    order->is_on_all = all_are_in_sync(order->run);
    if (order->stage == CREATED)
        order->pkey = pkey ? (unsigned)strtoul(pkey, NULL, 0) : 0;
}

/* A master that has missed the deletion finds nothing to make, and the deletion stands. */
static void on_made_again(void *context, enum outcome outcome, json_t *result, const char *error)
{
    struct order *order = context;

    order_on_answer(order, outcome, result, error);
    if (outcome == OUTCOME_OK && json_is_false(json_object_get(result, "changed")))
        order->stage = DELETED;
}

void change_partition(struct run *run, struct site *site)
{
    unsigned index = roll(run, PARTITIONS);
    struct order *order = &run->partitions[index];
    int pkey = FIRST_PKEY + (int)index;
    bool was_deleted = order->stage == DELETED;

    if (order->stage == CREATING || order->stage == DELETING)
        return;
    note(run, CHANGE_PARTITION, site->settings.name);
    *order = (struct order){run, order->stage == CREATED ? DELETING : CREATING};
    if (order->stage == DELETING)
        site_ask(site, "partition-delete", json_pack("{si}", "pkey", pkey), order_on_answer, order);
    else
        site_ask(site, "partition-create",
                 json_pack("{si s[sso]}", "pkey", pkey, "members", "h1", "h3",
                           json_sprintf("%#jx", (uintmax_t)vm_guid(0))),
                 was_deleted ? on_made_again : order_on_answer, order);
}

bool partitions_survive(struct run *run, struct error *why)
{
    const struct topology *fabric = run->world->hardware.fabric;

    for (uint16_t i = 0; i < PARTITIONS && !run->store_was_lost; i++) {
        const struct order *order = &run->partitions[i];
        uint16_t pkey = FIRST_PKEY + i;
        unsigned holders = !!port_membership(fabric, host_port(run, "h1"), pkey) +
                           !!port_membership(fabric, host_port(run, "h3"), pkey);

        if (order->stage != CREATED && order->stage != DELETED)
            continue;
        fail(why, "partition %u is %s", pkey, order->stage == CREATED ? "lost" : "back");
        if (!checked(PARTITION_SURVIVES, holders == (order->stage == CREATED ? 2 : 0), why))
            return false;
    }
    return true;
}

void change_engine(struct run *run, struct site *site)
{
    static const char *const chains[] = {"auto", "updn", "dfsssp", "torus-2QoS,ftree"};

    note(run, CHANGE_ENGINE, site->settings.name);
    site_ask(site, "routing-engine",
             json_pack("{ss}", "chain", chains[roll(run, COUNT_OF(chains))]), NULL, NULL);
}

/* Reloads that overlap may apply in either order. */
static void on_reloaded(void *context, enum outcome outcome, json_t *result, const char *error)
{
    struct run *run = context;

    run->reloads.last_is_on_all =
        outcome == OUTCOME_OK && all_are_in_sync(run) && !run->reloads.overlapped;
    run->reloads.unanswered -= outcome == OUTCOME_OK;
}

/* Only on purpose does a reload move the LIDs or, by ending `sticky`, the master. */
static void reload(struct run *run, struct site *site)
{
    site->settings.lmc = run->lmc;
    if (run->weather == CALM)
        site->settings.sticky = site->member->settings.sticky;
    run->reloads.overlapped = run->reloads.unanswered++;
    run->reloads.since_oddity += run->oddity != NULL;
    run->reloads.last_is_on_all = false;
    run->reloads.subnet_timeout = site->settings.subnet_timeout;
    run->reloads.m_key = site->settings.m_key;
    site_ask(site, "reload", NULL, on_reloaded, run);
}

void change_settings(struct run *run, struct site *site)
{
    note(run, CHANGE_SETTINGS, site->settings.name);
    mix_settings(run, site);
    site->settings.sticky = roll(run, 2);
    if (!roll(run, 8)) {
        run->lmc ^= 1;
        run->lmc_was_changed = true;
    }
    reload(run, site);
}

void change_partition_file(struct run *run, struct site *site)
{
    note(run, CHANGE_PARTITION_FILE, site->settings.name);
    write_partition_file(run, site, "partitions", "");
    reload(run, site);
}

static void on_bad_file(void *run, enum outcome outcome, json_t *result, const char *error)
{
    checked_at_once(run, BAD_FILE_IS_REFUSED, outcome != OUTCOME_OK, "it was accepted");
}

/* All that comes before the mistake would admit the stranger. */
void reload_bad_file(struct run *run, struct site *site)
{
    char *good = xstrdup(site->settings.partitions ?: "");

    note(run, CHANGE_BAD_FILE, site->settings.name);
    write_partition_file(run, site, "bad", ", ALL=full ;\nbroken=6 : ALL=fool");
    site_ask(site, "reload", NULL, on_bad_file, run);
    site_set(site, "partitions", good);
    free(good);
}

/* The ring brings back a port that was away for one change of the M_Key, and not for two. */
void change_keys(struct run *run, struct site *site)
{
    bool ports_may_be_away =
        run->weather == FABRIC_BREAKS || run->has_odd_device || run->spine_was_away;
    bool m_key = roll(run, 3) && !(ports_may_be_away && site->settings.m_key != FIRST_M_KEY);
    bool sm_key = !m_key || roll(run, 2);

    if (m_key)
        note(run, CHANGE_M_KEY, site->settings.name);
    if (sm_key)
        note(run, CHANGE_SM_KEY, site->settings.name);
    EACH_SITE(each, run) {
        each->settings.m_key += m_key;
        each->settings.sm_key += sm_key;
    }
    reload(run, site);
}

static bool is_set(json_t *status, const char *section, const char *name)
{
    return json_is_true(json_object_get(json_object_get(status, section), name));
}

bool confirm_policy(struct run *run, struct error *why)
{
    struct site *master = world_master(run->world);
    json_t *status = status_of(master),
           *id = json_object_get(json_object_get(status, "policy"), "id");
    bool is_forked = is_set(status, "policy", "forked");
    bool is_done = !is_forked && !is_set(status, "store", "policy_lost");

    if (!is_done) {
        char *arguments =
            is_forked ? xasprintf("{\"version\": \"%s\"}", json_string_value(id)) : xstrdup("{}");

        note(run, CHANGE_CONFIRM, master->settings.name);
        run->reloads.last_is_on_all = false;
        json_t *result = site_command(master, "policy-confirm", arguments, why);
        is_done = result;
        json_decref(result);
        free(arguments);
    }
    json_decref(status);
    return is_done;
}

bool reload_survives(struct run *run, struct error *why)
{
    const struct port *host = host_port(run, "h1");

    if (!run->reloads.last_is_on_all || run->store_was_lost)
        return true;
    fail(why, "h1 has another SubnetTimeOut or M_Key");
    return checked(RELOAD_SURVIVES,
                   field(host->info, IB_PORT_SUBN_TIMEOUT_F) == run->reloads.subnet_timeout &&
                       field64(host->info, IB_PORT_MKEY_F) == run->reloads.m_key,
                   why);
}

static bool keys_have_arrived(struct run *run, struct error *why)
{
    const struct topology *fabric = run->world->hardware.fabric;
    struct site *master = world_master(run->world);

    if (!master)
        return fail(why, "there is not exactly one master");
    json_t *status = status_of(master);
    bool is_changing = is_set(status, "policy", "changing_keys");
    uint64_t key = policy_current(master->member->policy)->m_key.current;
    json_decref(status);
    EACH_PORT(port, fabric)
        if (port_is_end(port) && node_has_active_link(fabric, port_node(fabric, port)) &&
            (!key || field64(port->info, IB_PORT_MKEY_F) != key))
            return fail(why, "%s does not", port_label(fabric, port).text);
    return !is_changing || fail(why, "the change of keys does not end");
}

bool keys_arrive(struct run *run, struct error *why)
{
    return !run->has_keys || checked(KEYS_ARRIVE, comes_true(run, keys_have_arrived, why), why);
}
