/* A scheduler that starts and ends jobs without waiting for the answers. */
#include "fabric/pkeys.h"
#include "smd/state/records.h"
#include "tests/simulation/run.h"

static const char *const names[JOBS] = {"ring", "butterfly"};

void change_job(struct run *run, struct site *site)
{
    unsigned index = roll(run, JOBS);
    struct order *job = &run->jobs[index];

    if (job->stage == CREATED) {
        note(run, CHANGE_JOB_END, site->settings.name);
        /* A partition that only the other side of a split has outlives its job. */
        if (run->was_recabled && !job->is_on_all)
            job->pkey = 0;
        job->stage = DELETING;
        site_ask(site, "job-end", json_pack("{ss}", "name", names[index]), order_on_answer, job);
    } else if (job->stage == UNASKED || job->stage == DELETED) {
        note(run, CHANGE_JOB_START, site->settings.name);
        *job = (struct order){run, CREATING};
        site_ask(site, "job-start",
                 json_pack("{ss s[ssss] sb}", "name", names[index], "hosts", "h1", "h3",
                           index ? "h0" : "h2", "h4", "partition", roll(run, 3)),
                 order_on_answer, job);
    }
}

static bool is_as_acknowledged(struct run *run, unsigned index, struct error *why)
{
    const struct topology *fabric = run->world->hardware.fabric;
    const struct order *job = &run->jobs[index], *other = &run->jobs[!index];
    bool runs = job->stage == CREATED;
    bool key_may_be_reused = !runs && other->stage != UNASKED;

    EACH_SITE(site, run)
        if (runs !=
            !!record_packed(site->member->replica, record_named(RECORD_JOB, "%s", names[index])))
            return fail(why, "%s is %s on %s", names[index], runs ? "lost" : "back",
                        site->settings.name);
    if (job->pkey && !key_may_be_reused &&
        runs != !!port_membership(fabric, host_port(run, "h3"), (uint16_t)job->pkey))
        return fail(why, "the partition of %s is %s", names[index], runs ? "lost" : "back");
    return true;
}

/* After a split the jobs are those of one side, so only a job that every member had must last. */
bool jobs_survive(struct run *run, struct error *why)
{
    for (unsigned i = 0; i < JOBS && !run->store_was_lost; i++) {
        const struct order *job = &run->jobs[i];

        if ((job->stage == CREATED || job->stage == DELETED) && job->is_on_all &&
            !checked(JOB_SURVIVES, is_as_acknowledged(run, i, why), why))
            return false;
    }
    return true;
}
