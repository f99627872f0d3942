#include "smd/control/sa.h"
#include "smd/member.h"

static void serve(void *sa, bool serving)
{
    sa_serve(sa, serving);
}

static millis waiting(void *sa)
{
    return sa_waiting(sa);
}

static void on_trap(void *sa, const uint8_t *notice)
{
    sa_forward_trap(sa, notice);
}

static void replan(void *member)
{
    sweeper_replan(((struct member *)member)->sweeper);
}

static void reregister(void *member, uint64_t port_guid)
{
    sweeper_reregister(((struct member *)member)->sweeper, port_guid);
}

static void list_managers(void *member, sa_managers *managers)
{
    struct cluster_report report = cluster_report(((struct member *)member)->cluster);

    EACH(sm, report.sms)
        if (sm->reachable)
            PUSH(*managers, (struct sa_manager){sm->guid, sm->activity,
                                                (uint8_t)sm->advertised_priority, sm->state});
    free(report.sms.items);
}

static bool start(struct member *member, const struct member_setup *setup, void **own,
                  struct error *error)
{
    struct sa_sources *sources = NEW(struct sa_sources);
    struct sa *sa = sa_new(&(struct sa_parts){
        setup->loop, setup->port, member->replica, member->state, member->events, member->policy,
        member->registry, &setup->settings->sa, replan, list_managers, member, reregister});

    *sources = (struct sa_sources){sa, member->state, member->registry};
    *own = sources;
    cluster_add_task(member->cluster, (struct master_task){"SA", serve, waiting, sa});
    cluster_on_trap(member->cluster, on_trap, sa);
    control_add(member->control, sa_control_commands, sources);
    return true;
}

static void stop(void *own)
{
    sa_free(((struct sa_sources *)own)->sa);
    free(own);
}

const struct wiring sa_wiring = {start, stop};
