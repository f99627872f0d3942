#include "smd/sweep/pass.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "smd/config/congestion_settings.h"
#include "smd/state/doubts.h"
#include "smd/sweep/vports.h"

enum { VISITS_BETWEEN_CLOCKS = 256 };

/* Visits pause while more SMPs than this wait, so that they are not all in memory at once. */
enum { SMPS_AHEAD = 2048 };

struct step {
    const char *name;
    step_start *start;
    step_reply *on_reply;
};

static void finish_one(struct pass *pass)
{
    pass->finished++;
    if (!--pass->outstanding)
        timer_start(&pass->proceed, 0);
    else if (pass->outstanding == SMPS_AHEAD && pass->slices.next < pass->slices.count)
        timer_start_within(&pass->slices.turn, 0);
}

static void visit_slice(void *context)
{
    struct pass *pass = context;
    struct slices *slices = &pass->slices;
    millis began = loop_now(pass->parts->loop);

    while (slices->next < slices->count) {
        slices->visit(pass, slices->next++);
        if (slices->next % VISITS_BETWEEN_CLOCKS == 0 &&
            (pass->outstanding > SMPS_AHEAD || loop_now(pass->parts->loop) - began > FULL_TURN_MS))
            break;
    }
    if (slices->next < slices->count) {
        if (pass->outstanding <= SMPS_AHEAD)
            timer_start(&slices->turn, 0);
        return;
    }
    if (slices->then)
        slices->then(pass);
    finish_one(pass);
}

void pass_each(struct pass *pass, size_t count, step_visit *visit, step_start *then)
{
    pass->slices = (struct slices){0, count, visit, then};
    timer_init(&pass->slices.turn, pass->parts->loop, visit_slice, pass);
    pass->outstanding++;
    visit_slice(pass);
}

static void on_barrier(void *context, bool passed)
{
    if (passed)
        finish_one(context);
}

void pass_await_standbys(struct pass *pass)
{
    if (!doubts_any(pass->parts->replica))
        return;
    pass->outstanding++;
    replica_barrier(pass->parts->replica, MIRRORED, on_barrier, pass);
}

static const struct step steps[] = {
    {"comparing", changes_find},
    {"comparing", changes_report},
    {"comparing", links_mark},
    {"checking the cables", links_follow_plan},
    {"auditing tables", tables_audit, tables_on_audited},
    {"comparing", unicast_judge_urgency},
    {"reading virtual ports", vports_read, vports_on_read},
    {"assigning LIDs", addresses_assign},
    {"assigning LIDs", addresses_book},
    {"assigning LIDs", vports_admit},
    {"reading tables", tables_read_before_routing, tables_on_read},
    {"reading forwarding tables", unicast_read_back, unicast_on_read},
    {"checking forwarding tables", unicast_check},
    {"routing", unicast_plan},
    {"routing", job_routes_plan},
    {"routing", vports_route},
    {"routing", unicast_announce},
    {"telling the standbys", unicast_prepare_early},
    {"writing forwarding tables", unicast_write_early, unicast_on_written},
    {"reading tables", tables_read_after_repair, tables_on_read},
    {"planning", unicast_digest},
    {"planning", qos_check},
    {"planning", tables_plan},
    {"planning", pkeys_isolate},
    {"planning", adaptive_begin, adaptive_on_asked},
    {"planning", adaptive_announce},
    {"planning", multicast_announce},
    {"planning", ports_announce},
    {"telling the standbys", pass_await_standbys},
    {"writing P_Key tables", tables_write_before_links, tables_on_written},
    {"setting up links", ports_tune, ports_on_reply},
    {"writing QoS tables", tables_write_before_routes, tables_on_written},
    {"writing forwarding tables", adaptive_pause, adaptive_on_stopped},
    {"writing forwarding tables", unicast_write_late, unicast_on_written},
    {"writing forwarding tables", switch_info_set_unicast, switch_info_on_reply},
    {"writing multicast tables", tables_write_after_routes, tables_on_written},
    {"writing multicast tables", switch_info_set_multicast, switch_info_on_reply},
    {"publishing", publish_prepare_for_new_ports},
    {"publishing", publish_prepared},
    {"addressing ports", ports_arm, ports_on_reply},
    {"activating links", bounces_find, bounces_on_asked},
    {"activating links", ports_activate, ports_on_reply},
    {"activating links", publish_clear_up},
    {"activating virtual ports", vports_activate, vports_on_activated},
    {"activating virtual ports", vports_conclude},
    {"planning adaptive routes", adaptive_plan_groups},
    {"writing adaptive routes", adaptive_write, adaptive_on_written},
    {"writing adaptive routes", adaptive_stop_if_unwanted, adaptive_on_stopped},
    {"writing adaptive routes", adaptive_report},
    {"changing ports", links_obey, links_on_obeyed},
    {"publishing", congestion_review},
    {"publishing", job_routes_record},
    {"publishing", attempts_report},
    {"publishing", publish_prepare_result},
    {"publishing", publish_prepared},
    {"publishing", publish_clear_up},
    {"publishing", publish_conclude},
};

static void enter_step(struct pass *pass, const struct step *step)
{
    millis now = loop_now(pass->parts->loop);

    if (strcmp(step->name, pass_stage(pass)) != 0 && now > pass->stage_began_at) {
        log_debug("sweep: %s took %ju ms", pass_stage(pass),
                  (uintmax_t)(now - pass->stage_began_at));
        pass->stage_began_at = now;
    }
    pass->step = step;
}

/* One step for each turn of the loop, so that SMInfo is answered in between. */
static void proceed(void *context)
{
    struct pass *pass = context;

    if (pass->step == &steps[COUNT_OF(steps) - 1]) {
        pass->done(pass->context, pass);
        return;
    }
    enter_step(pass, pass->step ? pass->step + !pass->repeat : steps);
    pass->round = pass->repeat ? pass->round + 1 : 0;
    pass->repeat = false;
    memset(pass->progress, 0, pass->topology->nodes.count * sizeof(*pass->progress));
    pass->outstanding = 1;
    pass->step->start(pass);
    finish_one(pass);
}

static bool settings_are_same(const struct settings *a, const struct settings *b)
{
    EACH_SETTING(setting)
        if (!setting_is_same(a, b, setting))
            return false;
    return true;
}

struct pass *pass_start(const struct sweep_parts *parts, struct topology *topology,
                        void (*done)(void *context, struct pass *pass), void *context)
{
    struct pass *pass = NEW(struct pass);

    pass->parts = parts;
    pass->stage_began_at = loop_now(parts->loop);
    pass->topology = topology;
    pass->before = subnet_ref(state_subnet(parts->state));
    pass->policy = policy_ref(policy_current(parts->policy));
    settings_copy(&pass->settings, parts->settings);
    pass->wishes_stand = parts->memory->planned_policy == pass->policy->serial + 1 &&
                         settings_are_same(&parts->memory->planned_settings, &pass->settings);
    if (pass->settings.congestion_control) {
        pass->congestion = congestion_from_settings(parts->settings);
        pass->routes_are_in_place =
            pass->before && topology_same_cabling(pass->before->topology, topology);
    }
    pass->keeps_lft = NEW_ARRAY(bool, topology->nodes.count);
    pass->own = topology_find_port(topology, parts->own_guid);
    pass->routes = dr_tree_new(topology, pass->own);
    pass->progress = NEW_ARRAY(size_t, topology->nodes.count);
    pass->silent = NEW_ARRAY(bool, topology->nodes.count);
    pass->done = done;
    pass->context = context;
    state_read_routing(parts->state, &pass->routing.memo);
    timer_init(&pass->proceed, parts->loop, proceed, pass);
    timer_start(&pass->proceed, 0);
    return pass;
}

static void release(struct pass *pass)
{
    publish_release(pass);
    dr_tree_free(pass->routes);
    topology_free(pass->topology);
    subnet_unref(pass->before);
    policy_unref(pass->policy);
    settings_clear(&pass->settings);
    routing_result_clear(&pass->routing);
    guid_map_clear(&pass->again.nodes);
    guid_map_clear(&pass->attempts);
    free(pass->changes.items);
    free(pass->published_port);
    free(pass->has_new_link);
    free(pass->lid_changes.items);
    free(pass->table_reads.items);
    free(pass->block_writes.items);
    free(pass->keeps_lft);
    free(pass->needs_no_set);
    free(pass->just_armed.items);
    free(pass->shows_change);
    free(pass->stays_armed);
    free(pass->multicast);
    adaptive_release(pass->adaptive);
    job_plan_free(pass->jobs);
    pkey_work_free(pass->pkeys);
    waves_clear(&pass->waves);
    baseline_unref(pass->request.baseline);
    json_decref(pass->check);
    free(pass->orders.ports.items);
    guid_map_clear(&pass->orders.reregister);
    guid_map_clear(&pass->orders.vport_news);
    vport_work_free(pass->vports);
    blob_unref(pass->request.lfts_file);
    blob_unref(pass->cable_plan);
    free(pass->silent);
    free(pass->progress);
    free(pass);
}

void pass_free(struct pass *pass)
{
    timer_stop(&pass->proceed);
    timer_stop(&pass->slices.turn);
    smps_cancel(pass->parts->smps, pass);
    replica_cancel_barriers(pass->parts->replica, pass);
    pass->cancelled = true;
    if (!pass->offloaded)
        release(pass);
}

const char *pass_stage(const struct pass *pass)
{
    return (pass->step ? pass->step : steps)->name;
}

static void on_inquired(void *context, const struct smp_reply *reply)
{
    struct pass *pass = context;

    pass->step->on_reply(pass, &pass->topology->ports.items[reply->query->item], reply);
    finish_one(pass);
}

static void on_reply(void *context, const struct smp_reply *reply)
{
    struct pass *pass = context;

    pass->silent[pass->topology->ports.items[reply->query->item].node] =
        reply->outcome == SMP_UNANSWERED;
    on_inquired(pass, reply);
}

/* Silence on QP1 says nothing about a node's SMPs. The steps see only blocks. */
static void on_congestion_reply(void *context, const struct smp_reply *reply)
{
    struct pass *pass = context;
    const struct port *end = &pass->topology->ports.items[reply->query->item];
    struct smp_reply condensed = *reply;
    uint8_t block[BLOCK_SIZE];

    if (reply->outcome == SMP_OK) {
        congestion_condense(&pass->congestion, port_node(pass->topology, end),
                            reply->query->attribute, reply->query->modifier, reply->data, block);
        condensed.data = block;
    }
    on_inquired(pass, &condensed);
}

static void dispatch(struct pass *pass, const struct port *port, struct smp_query *query,
                     smp_callback *done)
{
    query->node = port_node(pass->topology, port)->guid;
    query->item = port_index(pass->topology, port);
    query->done = done;
    if (attribute_is_congestion(query->attribute)) {
        congestion_address(pass, port, query);
        query->done = on_congestion_reply;
    }
    query->context = pass;
    pass->outstanding++;
    smp_send(pass->parts->smps, query);
}

void pass_inquire(struct pass *pass, const struct port *port, struct smp_query query)
{
    if (dr_tree_path(pass->routes, port, &query.path))
        dispatch(pass, port, &query, on_inquired);
}

void pass_send(struct pass *pass, const struct port *port, struct smp_query query)
{
    if (dr_tree_path(pass->routes, port, &query.path))
        pass_send_by_path(pass, port, query);
}

void pass_send_by_path(struct pass *pass, const struct port *port, struct smp_query query)
{
    query.flags |= pass->silent[port->node] ? SMP_ONCE : SMP_PATIENT;
    dispatch(pass, port, &query, on_reply);
}

static void on_worked(void *context)
{
    struct pass *pass = context;

    pass->offloaded = false;
    if (pass->cancelled)
        release(pass);
    else
        finish_one(pass);
}

void pass_offload(struct pass *pass, callback *work)
{
    pass->outstanding++;
    pass->offloaded = true;
    loop_offload(pass->parts->loop, work, on_worked, pass);
}

void pass_fail(struct pass *pass, const struct port *port, const struct smp_reply *reply,
               const char *what)
{
    char cause[32] = "no answer";

    survey_plan_raise(&pass->again, port_node(pass->topology, port)->guid, READ);
    if (reply->outcome == SMP_UNANSWERED)
        pass->again.switches = CHECK;
    else
        snprintf(cause, sizeof(cause), reply->status ? "status 0x%04x" : "it did not take",
                 reply->status);
    pass_note_failure(pass, "cannot %s %s: %s", what, port_label(pass->topology, port).text, cause);
}

void pass_note_failure(struct pass *pass, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (!pass->failures++)
        vsnprintf(pass->first_failure.text, sizeof(pass->first_failure.text), format, arguments);
    va_end(arguments);
}

void pass_doubt(struct pass *pass, const struct node *node, unsigned doubts)
{
    doubts_raise(pass->parts->replica, node->guid, doubts);
}
