/* The course of a seed: a cluster comes up, suffers faults amid changes, heals, and is judged. */
#include "base/digest.h"
#include "tests/simulation/run.h"
#include "tests/support/scratch.h"
#include "tests/support/vport_model.h"

/* Each seed has only some of the features, so that it can go deep into those. */
static bool has_feature(struct run *run, unsigned one_in, enum tally feature)
{
    bool has = !roll(run, one_in);

    if (has)
        note(run, feature, "yes");
    return has;
}

static void choose_features(struct run *run)
{
    static const enum weather weathers[] = {CALM, MEMBERS_FAIL, MEMBERS_FAIL, FABRIC_BREAKS,
                                            FABRIC_BREAKS};

    run->weather = weathers[roll(run, COUNT_OF(weathers))];
    run->is_mixed = has_feature(run, 2, SEED_WITH_MIXED_FILES);
    run->has_keys = has_feature(run, 4, SEED_WITH_KEYS);
    run->has_partition_file = has_feature(run, 3, SEED_WITH_PARTITION_FILE);
    run->has_jobs = has_feature(run, 3, SEED_WITH_JOBS);
    run->has_vms = has_feature(run, 5, SEED_WITH_VMS);
    run->has_bad_stores = has_feature(run, 3, SEED_WITH_BAD_STORES);
    run->has_odd_device = has_feature(run, 5, SEED_WITH_ODD_DEVICE);
    run->has_short_timers = has_feature(run, 6, SEED_WITH_SHORT_TIMERS);
    if (has_feature(run, 3, SEED_WITH_SLOW_WORKERS))
        run->world->slowest_job_ms = roll(run, 2) ? 10 : 80;
    if (has_feature(run, 4, SEED_WITH_SLOW_NETWORK))
        run->world->stream_lag_ms = 1 + roll(run, 20);
}

static void equip_devices(struct run *run)
{
    struct hardware *hardware = &run->world->hardware;

    hardware->clock = &run->world->now;
    hardware->ports_forget = has_feature(run, 4, SEED_WITH_FORGETFUL_PORTS);
    if (has_feature(run, 2, SEED_WITH_ENFORCEMENT))
        hardware_add_enforcement_and_arbitration(hardware);
    if (run->has_vms)
        vport_model_install(hardware);
    watch_devices(run);
}

static bool bring_up(struct run *run, struct error *why)
{
    static const char *const hosts[] = {"h0", "h2", "h4"};
    struct world *world = run->world;

    for (unsigned i = 0, count = 2 + roll(run, 2); i < count && i < COUNT_OF(hosts); i++)
        world_add_site(world, hosts[i], 5 * roll(run, 3));
    write_first_files(run);
    EACH_SITE(site, run) {
        site_start(site);
        world_run(world, roll(run, 30));
    }
    if (!settle(run, why))
        return fail_within(why, "at the start");
    run->lmc = world_master(world)->member->settings.lmc;
    ipoib_hosts_add(&run->hosts, world, "h1");
    ipoib_hosts_add(&run->hosts, world, "h3");
    ipoib_hosts_add(&run->hosts, world, "h5");
    pass_time(run, 200);
    return best_member_leads(run, why) || fail_within(why, "at the start");
}

/* Often just before a fault, so that the fault finds the change under way. */
static void make_change(struct run *run)
{
    static void (*const changes[])(struct run *, struct site *) = {
        change_partition, change_partition, change_partition, change_partition_file,
        change_settings,  change_engine,    reload_bad_file};
    struct site *site = pick_site(run);

    if (run->has_vms && roll(run, 3))
        change_vm(run);
    else if (!site_is_awake(site))
        return;
    else if (run->has_jobs && roll(run, 2))
        change_job(run, site);
    else if (run->has_keys && roll(run, 2))
        change_keys(run, site);
    else
        changes[roll(run, COUNT_OF(changes))](run, site);
    pass_time(run, roll(run, roll(run, 2) ? 15 : 300));
}

static bool suffer(struct run *run, struct error *why)
{
    static const unsigned pauses[] = {3, 20, 200, 1500};

    for (unsigned count = 1 + roll(run, 5); count; count--) {
        if (run->has_odd_device && !run->oddity && (count == 1 || roll(run, 2)))
            make_device_odd(run);
        while (!roll(run, 2))
            make_change(run);
        cause_fault(run);
        pass_time(run, roll(run, pauses[roll(run, COUNT_OF(pauses))]));
        if (!states_say_why(run, why))
            return false;
    }
    return true;
}

/* A member that was told to stop may go only now. */
static bool settle_all(struct run *run, struct error *why)
{
    for (bool all_run = false; !all_run;) {
        if (!settle(run, why))
            return false;
        all_run = true;
        EACH_SITE(site, run) {
            all_run &= site->member && !site->is_stopping;
            site_start(site);
            all_run &= !end_maintenance(site);
        }
    }
    return true;
}

static bool any_failed(const struct order *orders, size_t count)
{
    for (const struct order *order = orders; order < orders + count; order++)
        if (order->stage == CREATING || order->stage == DELETING)
            return true;
    return false;
}

/* A change that failed half way may still apply. Jobs are reviewed each second, and a partition
 * that only a standby has is offered after two notes, a second apart. */
static millis time_to_finish(const struct run *run)
{
    if (any_failed(run->jobs, JOBS) || any_failed(run->partitions, PARTITIONS))
        return 2300;
    return run->has_short_timers ? 1300 : 300;
}

/* A master that hands over meanwhile tells the operator to ask again. */
static bool operator_confirms(struct run *run, struct error *why)
{
    for (unsigned tries = 0; tries < MAX_SITES; tries++) {
        if (confirm_policy(run, why))
            return true;
        if (!settle_all(run, &(struct error){0}))
            break;
    }
    return fail_within(why, "the operator cannot confirm the policy");
}

static bool recover(struct run *run, struct error *why)
{
    heal(run);
    /* Only the audit finds such a write, and it reads two switches in each light sweep. */
    if (run->world->escape_was_lost)
        pass_time(run, 3 * (millis)SETTLE_MS);
    if (!odd_device_stops_nothing(run, why) || !settle_all(run, why) ||
        !operator_confirms(run, why))
        return false;
    if (!keys_arrive(run, why) || !vms_run(run, why) || !best_member_leads(run, why) ||
        !broadcast_works(run, why))
        return false;
    pass_time(run, time_to_finish(run));
    return settle_all(run, why);
}

/* A member that is alone cannot tell this store from its own, so it comes under a sound master. */
static bool survives_twin_store(struct run *run, struct error *why)
{
    struct site *site = run->world->sites;

    site += site == world_master(run->world);
    site_kill(site);
    plant_twin_store(run, site);
    site_start(site);
    return settle_all(run, why) && best_member_leads(run, why) && settle_all(run, why);
}

/* A member that has lost its store, and leads alone, takes the LMC from its own file, and may give
 * away the LID of a switch that it cannot see. */
static bool lids_must_stay(const struct run *run)
{
    return !run->was_recabled && !run->lmc_was_changed &&
           !(run->store_was_lost && (run->is_mixed || run->spine_was_away));
}

static bool play(struct run *run, struct error *why)
{
    struct world *world = run->world;

    choose_features(run);
    equip_devices(run);
    if (!bring_up(run, why))
        return false;
    unsigned terms = world->terms;
    world->hardware.lid_moves = 0;
    if (!suffer(run, why) || !recover(run, why))
        return false;
    if (run->weather == CALM &&
        !checked(NO_FALSE_ELECTION, world->terms == terms || fail(why, "there was one"), why))
        return false;
    if (world->terms != terms)
        tally_count(FENCE_HOLDS);
    if (run->has_bad_stores && !roll(run, 4) && !survives_twin_store(run, why))
        return false;
    if (lids_must_stay(run) &&
        !checked(LIDS_STAY, !world->hardware.lid_moves || fail(why, "one did"), why))
        return false;
    return partitions_survive(run, why) && reload_survives(run, why) && jobs_survive(run, why) &&
           bad_stores_are_named(run, why) && successor_changes_nothing(run, why);
}

bool play_seed(uint64_t seed, uint64_t *trace, struct error *why)
{
    struct run run = {world_new(test_fat_tree(3, 2, 2), seed)};
    bool good = play(&run, why);

    *trace = digest_mix(run.trace, run.world->now);
    if (run.has_vms)
        vport_model_remove();
    world_free(run.world);
    if (run.folder)
        scratch_free(run.folder);
    free(run.hosts.items);
    return good;
}
