#include "smd/member.h"

#include "smd/cluster/notify.h"
#include "smd/cluster/predecessor.h"
#include "smd/cluster/supervisor.h"
#include "smd/cluster/tasks.h"
#include "smd/control/observe.h"
#include "smd/control/policy.h"
#include "smd/control/sections.h"
#include "smd/control/sites.h"
#include "smd/jobs/jobs.h"
#include "smd/state/damage.h"
#include "smd/state/last_seen.h"
#include "smd/state/subnet_file.h"
#include "smd/sweep/bystander.h"
#include "smd/sweep/observer.h"
#include "smd/telemetry/recorder.h"
#include "smd/web/webhooks.h"

static struct sweep_parts sweep_parts(struct member *member, const struct member_setup *setup)
{
    return (struct sweep_parts){setup->loop,    member->smps,     member->replica,
                                member->state,  member->events,   &member->settings,
                                member->policy, member->registry, setup->port->guid};
}

static void add_section(struct member *member, void (*add)(void *, json_t *), void *context)
{
    PUSH(member->status.sections, (struct status_section){add, context});
}

static bool build_state(struct member *member, const struct member_setup *setup,
                        struct error *error)
{
    const struct settings *settings = &member->settings;

    member->replica =
        replica_new(setup->loop, setup->store,
                    &(struct replica_options){setup->port->guid, settings->cluster,
                                              settings->poll_ms, settings->takeover_ms},
                    error);
    if (!member->replica)
        return false;
    member->state = state_new(setup->loop, member->replica);
    member->last_seen = last_seen_new(setup->loop, member->replica, member->state);
    member->subnet_file = subnet_file_new(setup->loop, member->state, settings->subnet_lst);
    member->events = events_new(setup->loop, member->replica);
    member->audit = audit_trail_new(setup->loop, member->replica, settings);
    member->damage = damage_new(setup->loop, member->replica, member->events, settings->name);
    member->policy = policy_state_new();
    member->registry = registry_new(setup->loop, member->replica);
    return true;
}

static void build_cluster(struct member *member, const struct member_setup *setup)
{
    member->smps = smps_new(setup->loop, setup->port, &member->settings);
    struct sweep_parts sweep = sweep_parts(member, setup);
    member->sweeper = sweeper_new(&sweep);
    member->cluster = cluster_new(&(struct cluster_parts){
        setup->loop, setup->port, member->smps, member->replica, member->state, member->events,
        member->sweeper, member->policy, &member->settings, setup->ended, setup->context});
    member->notifier = notifier_new(setup->loop, member->cluster, &member->settings);
    member->supervisor = supervisor_new(setup->loop, member->cluster);
}

static void build_control(struct member *member, const struct member_setup *setup)
{
    member->control = control_new(setup->loop, member->replica);
    member->status =
        (struct status_sources){member->cluster, member->sweeper, member->state, member->smps};
    member->history = (struct history_sources){member->events, member->replica,
                                               setup->settings->name, member->audit, member->state};
    control_provide(member->control, PART_HISTORY, &member->history);
    control_provide(member->control, PART_STATUS, &member->status);
    control_provide(member->control, PART_CLUSTER, member->cluster);
    control_provide(member->control, PART_REPLICA, member->replica);
    member->users =
        (struct user_sources){setup->loop, member->replica, member->state, member->events};
    control_provide(member->control, PART_USERS, &member->users);
    add_section(member, control_add_status, member->control);
    add_section(member, damage_add_status, member->damage);
}

/* For the parts that do not read a setting at each use. The policy is built before some of them. */
static void on_settings_changed(void *context)
{
    struct member *member = context;
    const struct settings *settings = &member->settings;

    replica_retime(member->replica, settings->poll_ms, settings->takeover_ms);
    cluster_retime(member->cluster);
    sweeper_follow_settings(member->sweeper);
    if (member->poller)
        poller_retime(member->poller);
    if (!member->notifier)
        member->notifier = notifier_new(member->setup.loop, member->cluster, settings);
    if (member->setup.settings_changed)
        member->setup.settings_changed(member->setup.context);
}

static bool build_policy(struct member *member, const struct member_setup *setup,
                         struct error *error)
{
    member->policy_manager = policy_manager_new(
        &(struct policy_parts){setup->loop, member->replica, member->smps, member->state,
                               member->events, member->policy, member->sweeper, member->cluster,
                               setup->settings, &member->settings, setup->port->guid,
                               on_settings_changed, member},
        error);
    control_provide(member->control, PART_POLICY, member->policy_manager);
    add_section(member, policy_manager_add_status, member->policy_manager);
    return member->policy_manager;
}

static void build_jobs(struct member *member, const struct member_setup *setup)
{
    member->jobs = jobs_new(&(struct jobs_parts){setup->loop, member->replica, member->state,
                                                 member->events, &member->settings, member->sweeper,
                                                 member->cluster, member->policy_manager});
    control_provide(member->control, PART_JOBS, member->jobs);
}

static bool has_foreign_master(void *cluster)
{
    struct cluster_report report = cluster_report(cluster);
    bool is_foreign = report.master && !report.master->is_member;

    free(report.sms.items);
    return is_foreign;
}

static void build_observer_or_predecessor(struct member *member, const struct member_setup *setup)
{
    struct sweep_parts sweep = sweep_parts(member, setup);

    if (setup->settings->observe) {
        cluster_hold_start(member->cluster, true);
        member->observer = observer_new(&sweep);
        add_section(member, observe_add_status, member->observer);
    } else {
        member->bystander = bystander_new(&sweep, has_foreign_master, member->cluster);
        add_section(member, bystander_add_status, member->bystander);
        member->predecessor = predecessor_new(&(struct predecessor_parts){
            setup->loop, setup->port, member->smps, member->replica, member->state, member->policy,
            member->registry, member->cluster});
    }
    control_provide(member->control, PART_OBSERVER, member->observer);
}

static void build_routing(struct member *member, const struct member_setup *setup)
{
    member->routing = (struct routing_sources){
        setup->loop,     member->replica, member->state,     member->events,
        member->sweeper, member->policy,  &member->settings, member->policy_manager};
    control_provide(member->control, PART_ROUTING, &member->routing);
    add_section(member, routing_add_status, &member->routing);
}

static void build_sa(struct member *member, const struct member_setup *setup)
{
    struct sa *sa = cluster_run_sa(member->cluster,
                                   (struct sa_parts){setup->loop, setup->port, member->replica,
                                                     member->state, member->events, member->policy,
                                                     member->registry, &member->settings});

    member->sa = (struct sa_sources){sa, member->state, member->registry, member->policy};
    control_provide(member->control, PART_SA, &member->sa);
}

static void build_telemetry(struct member *member, const struct member_setup *setup)
{
    const struct settings *settings = &member->settings;

    member->poller = cluster_run_poller(
        member->cluster, (struct poller_parts){setup->loop, setup->port, member->replica,
                                               member->state, member->events, settings});
    member->recorder = recorder_new(&(struct recorder_parts){
        setup->loop, member->replica, member->state, settings, member->poller});
    member->queries =
        (struct query_sources){setup->loop,     member->replica, member->state,  settings,
                               &member->status, &member->sa,     member->events, member->recorder};
    member->sites = sites_new(setup->loop, member->replica, setup->port->guid);
    control_provide(member->control, PART_QUERIES, &member->queries);
    control_provide(member->control, PART_SITES, member->sites);
    add_section(member, poller_add_status, member->poller);
    add_section(member, events_add_status, member->events);
    add_section(member, sites_add_to_status, member->sites);
}

static void build_probe(struct member *member, const struct member_setup *setup)
{
    member->probe = (struct probe_sources){prober_new(setup->loop, member->smps, setup->port->guid),
                                           member->state};
    control_provide(member->control, PART_PROBE, &member->probe);
}

static bool build(struct member *member, const struct member_setup *setup, struct error *error)
{
    if (!build_state(member, setup, error))
        return false;
    build_cluster(member, setup);
    build_control(member, setup);
    if (!build_policy(member, setup, error))
        return false;
    build_jobs(member, setup);
    build_observer_or_predecessor(member, setup);
    build_routing(member, setup);
    build_sa(member, setup);
    build_telemetry(member, setup);
    build_probe(member, setup);
    member->webhooks =
        webhooks_new(&(struct webhook_parts){setup->loop, member->replica, member->events,
                                             member->cluster, member->control, &member->settings});
    return true;
}

struct member *member_new(const struct member_setup *setup, struct error *error)
{
    struct member *member = NEW(struct member);

    member->setup = *setup;
    settings_copy(&member->settings, setup->settings);
    if (build(member, setup, error))
        return member;
    member_free(member);
    return NULL;
}

/* Calls, sweeps and barriers end first, while all that they call back is still there. */
static void end_work(struct member *member)
{
    control_free(member->control);
    audit_trail_stop(member->audit);
    sweeper_stop(member->sweeper);
    replica_end_barriers(member->replica);
}

void member_free(struct member *member)
{
    if (!member)
        return;
    if (member->control)
        end_work(member);
    if (member->sites)
        sites_free(member->sites);
    webhooks_free(member->webhooks);
    prober_free(member->probe.prober);
    poller_free(member->poller);
    sa_free(member->sa.sa);
    routing_sources_close(&member->routing);
    cabling_close(&member->routing);
    readbacks_close(&member->routing);
    predecessor_free(member->predecessor);
    bystander_free(member->bystander);
    observer_free(member->observer);
    policy_manager_free(member->policy_manager);
    jobs_free(member->jobs);
    supervisor_free(member->supervisor);
    notifier_free(member->notifier);
    cluster_free(member->cluster);
    sweeper_free(member->sweeper);
    replica_free(member->replica);
    recorder_free(member->recorder);
    registry_free(member->registry);
    policy_state_free(member->policy);
    damage_free(member->damage);
    audit_trail_free(member->audit);
    events_free(member->events);
    subnet_file_free(member->subnet_file);
    state_free(member->state);
    last_seen_free(member->last_seen);
    smps_free(member->smps);
    free(member->status.sections.items);
    settings_clear(&member->settings);
    free(member);
}
