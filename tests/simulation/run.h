/* One seed of the simulation: two or three members on h0, h2 and h4 of a fat tree with three leaves
 * and two spines. Partitions name h1 and h3. Nothing ever grants a key to h5, the stranger. */
#pragma once

#include "tests/simulation/tally.h"
#include "tests/support/fabrics.h"
#include "tests/support/ipoib_hosts.h"

/* A lost trap costs one light sweep. Waiting longer would let the audit hide a false belief. */
enum { SETTLE_MS = 14000 };

enum { PARTITIONS = 3, JOBS = 2, VMS = 3, FIRST_M_KEY = 0x100, FIRST_SM_KEY = 0x200 };

/* The worst that a run does. Each includes those before it. */
enum weather {
    CALM,          /* nothing may cause an election */
    MEMBERS_FAIL,  /* no LID may move */
    FABRIC_BREAKS, /* islands may give out the same LID */
};

/* Something that is asked for, and later withdrawn, by someone who does not wait for the answer. It
 * stays in the middle of a step for good if that step fails. */
struct order {
    struct run *run;
    enum { UNASKED, CREATING, CREATED, DELETING, DELETED } stage;
    bool is_on_all; /* every member was in sync when the last step was acknowledged */
    unsigned pkey;
};

struct run {
    struct world *world;
    ipoib_hosts hosts;
    char *folder; /* see run_path */
    enum weather weather;
    bool is_mixed, has_keys, has_partition_file, has_jobs, has_vms, has_bad_stores, has_odd_device,
        has_short_timers;
    uint64_t trace;
    unsigned lmc; /* as the administrator means it to be */

    /* What has happened that a promise makes allowance for. */
    bool was_recabled, spine_was_away, store_was_lost, lmc_was_changed;

    struct order partitions[PARTITIONS], jobs[JOBS];
    struct {
        unsigned unanswered; /* one that fails may still apply, and so stays among these */
        unsigned since_oddity;
        bool overlapped, last_is_on_all;
        unsigned subnet_timeout; /* these two are as the last one proposed them */
        uint64_t m_key;
    } reloads;
    struct vm {
        const struct port *host; /* NULL unless it runs */
        unsigned index, lid;     /* `lid` is 0 until it has been seen Active */
    } vms[VMS];
    const struct oddity *oddity;
    struct {
        bool was_spoiled, must_be_named;
    } stores[MAX_SITES];
};

#define EACH_SITE(each, run)                                                                       \
    for (struct site *each = (run)->world->sites;                                                  \
         each < (run)->world->sites + (run)->world->site_count; each++)

/* play.c. False, with the reason, if that seed breaks a promise. `trace` gets a digest of
 * every write to the fabric, and its time. */
bool play_seed(uint64_t seed, uint64_t *trace, struct error *why);

/* soak.c. Plays the seeds in that many processes, and returns how many failed. */
unsigned soak(uint64_t first, uint64_t count, unsigned processes);

/* run.c */
unsigned roll(struct run *run, unsigned limit);
void pass_time(struct run *run, millis duration);
/* Counts a fault or a change, and shows it in the log. */
void note(struct run *run, enum tally what, const char *whom);
/* Mostly the master, since that is the member whose faults matter. */
struct site *pick_site(struct run *run);
struct port *host_port(const struct run *run, const char *host);
/* A file in a folder that goes with the run. The caller frees the result. */
char *run_path(struct run *run, const struct site *site, const char *suffix);
bool all_are_in_sync(struct run *run);
/* The caller owns the result. */
json_t *status_of(struct site *site);
/* Counts a check. If it did not hold, it puts the promise's name before `why`. */
bool checked(enum tally check, bool held, struct error *why);
/* The same for a check that is made while the world runs. */
void checked_at_once(struct run *run, enum tally check, bool held, const char *what);
/* Runs the world until the condition holds, or for SETTLE_MS. */
bool comes_true(struct run *run, bool (*condition)(struct run *, struct error *),
                struct error *why);

/* faults.c */
void cause_fault(struct run *run);
/* Mends the cables and the network, and starts every member. */
void heal(struct run *run);
/* Returns whether the member was in maintenance. */
bool end_maintenance(struct site *site);

/* administrator.c */
void write_first_files(struct run *run);
void change_partition(struct run *run, struct site *site);
void change_engine(struct run *run, struct site *site);
void change_settings(struct run *run, struct site *site);
void change_partition_file(struct run *run, struct site *site);
void reload_bad_file(struct run *run, struct site *site);
void change_keys(struct run *run, struct site *site);
/* Does what the status asks of the operator, if anything. False if that is refused. */
bool confirm_policy(struct run *run, struct error *why);
bool partitions_survive(struct run *run, struct error *why);
bool reload_survives(struct run *run, struct error *why);
bool keys_arrive(struct run *run, struct error *why);
/* For the answer to an order's command. */
call_finished order_on_answer;

/* jobs.c */
void change_job(struct run *run, struct site *site);
bool jobs_survive(struct run *run, struct error *why);

/* vms.c */
uint64_t vm_guid(unsigned number);
void change_vm(struct run *run);
bool vms_run(struct run *run, struct error *why);

/* devices.c */
void watch_devices(struct run *run);
void make_device_odd(struct run *run);
/* Checks promise 12, and then cures a device that would keep the fabric from being whole. */
bool odd_device_stops_nothing(struct run *run, struct error *why);

/* stores.c. The member must be down. */
void spoil_store(struct run *run, struct site *site);
void plant_twin_store(struct run *run, struct site *site);
bool bad_stores_are_named(struct run *run, struct error *why);
/* Runs the other cluster whose store is planted. Call it once, while there is no world. */
void stores_prepare(void);

/* promises.c */
bool states_say_why(struct run *run, struct error *why);
/* Waits for one master, and makes the checks that hold of any settled fabric. */
/* A sweep that meets a dead route waits for it with each key of the ring. */
bool is_trying_keys(struct run *run);
bool settle(struct run *run, struct error *why);
bool best_member_leads(struct run *run, struct error *why);
bool broadcast_works(struct run *run, struct error *why);
bool successor_changes_nothing(struct run *run, struct error *why);
