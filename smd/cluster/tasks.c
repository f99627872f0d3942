#include "smd/cluster/tasks.h"

#include "smd/cluster/internal.h"

static void serve_sa(void *sa, bool serving)
{
    sa_serve(sa, serving);
}

static millis sa_has_waited(void *sa)
{
    return sa_waiting(sa);
}

static void forward_trap(void *sa, const uint8_t *notice)
{
    sa_forward_trap(sa, notice);
}

static void replan(void *cluster)
{
    sweeper_replan(((struct cluster *)cluster)->parts.sweeper);
}

static void reregister(void *cluster, uint64_t port_guid)
{
    sweeper_reregister(((struct cluster *)cluster)->parts.sweeper, port_guid);
}

static void list_managers(void *cluster, sa_managers *managers)
{
    struct cluster_report report = cluster_report(cluster);

    EACH(sm, report.sms)
        if (sm->reachable)
            PUSH(*managers, (struct sa_manager){sm->guid, sm->activity,
                                                (uint8_t)sm->advertised_priority, sm->state});
    free(report.sms.items);
}

struct sa *cluster_run_sa(struct cluster *cluster, struct sa_parts parts)
{
    parts.replan = replan;
    parts.reregister = reregister;
    parts.list_managers = list_managers;
    parts.context = cluster;
    struct sa *sa = sa_new(&parts);
    cluster_add_task(cluster, (struct master_task){"SA", serve_sa, sa_has_waited, sa});
    cluster_on_trap(cluster, forward_trap, sa);
    return sa;
}

static void serve_poller(void *poller, bool serving)
{
    poller_serve(poller, serving);
}

static bool may_poll(void *context)
{
    const struct cluster *cluster = context;
    struct sweep_status sweep = sweeper_status(cluster->parts.sweeper);

    return cluster_is_serving(cluster) && sweep.has_finished && !sweep.busy;
}

struct poller *cluster_run_poller(struct cluster *cluster, struct poller_parts parts)
{
    parts.may_poll = may_poll;
    parts.context = cluster;
    struct poller *poller = poller_new(&parts);
    cluster_add_task(cluster, (struct master_task){"counters", serve_poller, NULL, poller});
    return poller;
}
