#include "smd/member.h"

#include "smd/cluster/notify.h"
#include "smd/cluster/supervisor.h"
#include "smd/control/backup.h"
#include "smd/control/leadership.h"

void member_list_settings(struct member_settings *settings, setting_groups *groups)
{
    PUSH(*groups, (struct setting_group){"Election", cluster_setting_table, &settings->cluster});
    PUSH(*groups, (struct setting_group){"The fabric", sweep_setting_table, &settings->sweep});
    PUSH(*groups, (struct setting_group){"SMPs", smp_setting_table, &settings->smp});
    PUSH(*groups, (struct setting_group){"Subnet Administration", sa_setting_table, &settings->sa});
    PUSH(*groups, (struct setting_group){"Policy", policy_setting_table, &settings->policy});
    PUSH(*groups,
         (struct setting_group){"Telemetry", telemetry_setting_table, &settings->telemetry});
}

static const struct wiring *const wirings[WIRINGS] = {&policy_wiring, &routing_wiring, &sa_wiring,
                                                      &telemetry_wiring};

static void add_commands(struct member *member)
{
    member->status =
        (struct status_sources){member->cluster, member->sweeper, member->state, member->smps};
    control_add(member->control, status_commands, &member->status);
    control_add(member->control, leadership_commands, member->cluster);
    control_add(member->control, backup_commands, member->replica);
}

struct sweep_parts member_sweep_parts(const struct member *member, const struct member_setup *setup)
{
    return (struct sweep_parts){setup->loop,           member->smps,   member->replica,
                                member->state,         member->events, &setup->settings->sweep,
                                &setup->settings->smp, member->policy, member->registry,
                                setup->port->guid};
}

struct member *member_new(const struct member_setup *setup, struct error *error)
{
    const struct member_settings *settings = setup->settings;
    struct loop *loop = setup->loop;
    struct mad_port *port = setup->port;
    struct replica *replica = replica_new(
        loop, setup->store,
        &(struct replica_options){port->guid, settings->cluster.cluster, settings->cluster.poll_ms,
                                  settings->cluster.takeover_ms},
        error);

    if (!replica)
        return NULL;
    struct member *member = NEW(struct member);
    member->replica = replica;
    member->smps = smps_new(loop, port, &settings->smp);
    member->state = state_new(loop, replica);
    member->events = events_new(loop, replica);
    member->policy = policy_state_new();
    member->registry = registry_new(loop, replica);
    struct sweep_parts sweep = member_sweep_parts(member, setup);
    member->sweeper = sweeper_new(&sweep);
    member->cluster = cluster_new(&(struct cluster_parts){
        loop, port, member->smps, replica, member->state, member->events, member->sweeper,
        member->policy, &settings->cluster, setup->ended, setup->context});
    member->notifier = notifier_new(loop, member->cluster, &settings->cluster);
    member->supervisor = supervisor_new(loop, member->cluster);
    member->control = control_new(loop, replica);
    add_commands(member);
    for (size_t i = 0; i < WIRINGS; i++)
        if (!wirings[i]->start(member, setup, &member->wired[i], error)) {
            member_free(member);
            return NULL;
        }
    return member;
}

void member_free(struct member *member)
{
    if (!member)
        return;
    control_free(member->control);
    sweeper_stop(member->sweeper);
    replica_end_barriers(member->replica);
    for (size_t i = WIRINGS; i--;)
        if (member->wired[i])
            wirings[i]->stop(member->wired[i]);
    supervisor_free(member->supervisor);
    notifier_free(member->notifier);
    cluster_free(member->cluster);
    sweeper_free(member->sweeper);
    replica_free(member->replica);
    registry_free(member->registry);
    policy_state_free(member->policy);
    events_free(member->events);
    state_free(member->state);
    smps_free(member->smps);
    free(member->status.sections.items);
    free(member);
}
