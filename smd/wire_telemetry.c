#include "fabric/node_names.h"
#include "smd/control/history.h"
#include "smd/control/queries.h"
#include "smd/control/sites.h"
#include "smd/member.h"
#include "smd/telemetry/poller.h"

struct telemetry {
    struct loop *loop;
    struct cluster *cluster;
    struct sweeper *sweeper;
    struct cable_parts cables;
    struct history_sources history;
    struct node_names *names;
    struct poller *poller;
    struct queries *queries;
    struct sites *sites;
};

static bool may_poll(void *context)
{
    struct telemetry *telemetry = context;
    struct sweep_status sweep = sweeper_status(telemetry->sweeper);

    return cluster_is_serving(telemetry->cluster) && sweep.has_finished && !sweep.busy;
}

static void serve(void *poller, bool serving)
{
    poller_serve(poller, serving);
}

static void on_subnet(void *context, const struct subnet *before, const struct subnet *after)
{
    struct telemetry *telemetry = context;

    if (before && after && cluster_is_serving(telemetry->cluster))
        cables_note_losses(&telemetry->cables, before->topology, after->topology,
                           loop_wall_clock(telemetry->loop));
}

static void name_nodes(void *context, struct topology *topology)
{
    node_names_apply(((struct telemetry *)context)->names, topology);
}

static void add_to_status(void *context, json_t *status)
{
    struct telemetry *telemetry = context;
    struct poller_counts counts = poller_counts(telemetry->poller);

    json_object_set_new(
        status, "counters",
        json_pack("{sI sI sI sI sI}", "rounds", (json_int_t)counts.rounds, "last_ms",
                  (json_int_t)counts.last_round, "queries", (json_int_t)counts.queries, "timeouts",
                  (json_int_t)counts.timeouts, "resets", (json_int_t)counts.resets));
    json_object_set_new(status, "last_event",
                        json_integer((json_int_t)events_last(telemetry->history.events)));
}

static bool start(struct member *member, const struct member_setup *setup, void **own,
                  struct error *error)
{
    const struct telemetry_settings *settings = &setup->settings->telemetry;
    struct node_names *names = NULL;

    if (settings->node_name_map && !(names = node_names_read(settings->node_name_map, error)))
        return false;
    struct telemetry *telemetry = *own = NEW(struct telemetry);
    *telemetry = (struct telemetry){
        setup->loop,
        member->cluster,
        member->sweeper,
        {member->replica, member->events, settings},
        {member->events, member->replica, setup->settings->cluster.name},
        names,
        poller_new(&(struct poller_parts){setup->loop, setup->port, member->replica, member->state,
                                          member->events, settings, may_poll, telemetry}),
        queries_new(setup->loop, member->control, member->replica, member->state, settings),
        sites_new(setup->loop, member->control, member->replica, setup->port->guid),
    };
    cluster_add_task(member->cluster,
                     (struct master_task){"counters", serve, NULL, telemetry->poller});
    state_watch(member->state, on_subnet, telemetry);
    sweeper_set_namer(member->sweeper, name_nodes, telemetry);
    control_add(member->control, history_commands, &telemetry->history);
    PUSH(member->status.sections, (struct status_section){add_to_status, telemetry});
    PUSH(member->status.sections, (struct status_section){sites_add_to_status, telemetry->sites});
    return true;
}

static void stop(void *own)
{
    struct telemetry *telemetry = own;

    sites_free(telemetry->sites);
    queries_free(telemetry->queries);
    poller_free(telemetry->poller);
    node_names_free(telemetry->names);
    free(telemetry);
}

const struct wiring telemetry_wiring = {start, stop};
