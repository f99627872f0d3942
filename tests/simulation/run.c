#include "tests/simulation/run.h"

#include <stdio.h>

#include "sync/peers.h"
#include "tests/support/scratch.h"

unsigned roll(struct run *run, unsigned limit)
{
    return test_random(&run->world->dice, limit);
}

void pass_time(struct run *run, millis duration)
{
    ipoib_hosts_run(&run->hosts, run->world, duration);
}

void note(struct run *run, enum tally what, const char *whom)
{
    tally_count(what);
    if (getenv("SMD_TEST_LOG"))
        printf("%7ju ---- %s: %s\n", (uintmax_t)run->world->now, tally_text(what), whom);
}

struct site *pick_site(struct run *run)
{
    struct site *master = world_master(run->world);

    return master && roll(run, 3) ? master
                                  : &run->world->sites[roll(run, (unsigned)run->world->site_count)];
}

struct port *host_port(const struct run *run, const char *host)
{
    return test_port(run->world->hardware.fabric, host, 1);
}

char *run_path(struct run *run, const struct site *site, const char *suffix)
{
    if (!run->folder)
        run->folder = scratch_new();
    return xasprintf("%s/%s.%s", run->folder, site->settings.name, suffix);
}

bool all_are_in_sync(struct run *run)
{
    const struct site *master = world_master(run->world);

    EACH_SITE(site, run)
        if (!master ||
            (site != master && !replica_peer(master->member->replica, site->port.guid).in_sync))
            return false;
    return true;
}

json_t *status_of(struct site *site)
{
    return site_command(site, "status", "{}", &(struct error){0});
}

bool checked(enum tally check, bool held, struct error *why)
{
    tally_count(check);
    return held || fail_within(why, "%s", tally_text(check));
}

void checked_at_once(struct run *run, enum tally check, bool held, const char *what)
{
    tally_count(check);
    if (!held && !run->world->broken.text[0])
        fail(&run->world->broken, "%s: at %ju, %s", tally_text(check), (uintmax_t)run->world->now,
             what);
}

bool comes_true(struct run *run, bool (*condition)(struct run *, struct error *), struct error *why)
{
    for (millis end = run->world->now + SETTLE_MS; !condition(run, why); pass_time(run, 100))
        if (run->world->now >= end)
            return false;
    return true;
}
