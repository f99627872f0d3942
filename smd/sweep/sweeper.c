#include "smd/sweep/sweeper.h"

#include <sys/param.h>

#include "fabric/node_names.h"
#include "fabric/refusals.h"
#include "smd/state/doubts.h"
#include "smd/state/marks.h"
#include "smd/sweep/audit.h"
#include "smd/sweep/islands.h"
#include "smd/sweep/pass.h"

enum { SURVEYS_EACH_SWEEP = 4, FIRST_RETRY_MS = 20, MIRROR_CHECK_MS = 1 };

/* After so many surveys in quick succession, each waits a while, to gather more traps. */
enum { STORM_SURVEYS = 4, STORM_PAUSE_MS = 100 };

enum mode { STOPPED, DISCOVERING, LEADING };

struct waiter {
    sweep_waiter *done;
    void *context;
};

typedef VECTOR(struct waiter) waiters;

struct sweeper {
    struct sweep_parts parts;
    struct sweep_memory memory;
    survey_listener *listener;
    void *listener_context;
    enum mode mode;
    bool held;
    bool awaits_mirror;     /* `known` is to be a copy of it */
    struct topology *known; /* lent to the pass while that runs */
    uint64_t mirror_shore;  /* the switch of the master that wrote it, until the first survey */

    /* Asked for, and not yet started. */
    bool wanted, audit_due;
    bool pass_due; /* even if the survey finds nothing new */
    struct survey_plan next_plan;
    guid_list next_doubts;
    waiters next_waiters;
    struct sweep_orders next_orders;
    struct timer start, light, hold_down;
    unsigned quick_surveys;
    millis surveyed_until;
    millis retry_delay;
    struct audit audit;

    /* The sweep under way. */
    struct survey_plan plan;
    struct survey *survey;
    struct timer follow_up; /* runs from the end of a survey to the next turn of the loop */
    bool survey_was_of_use;
    struct pass *pass;
    waiters waiters;
    struct sweep_orders orders;
    json_t *check;
    bool is_audit, cabling_changed, needs_pass;
    unsigned surveys;
    millis started_at, last_duration;
    struct smp_counts counts_at_start;

    bool has_finished, m_key_refused;
    uint64_t sweeps, stages;
    struct error problem;
};

static void clear_plan(struct survey_plan *plan)
{
    guid_map_clear(&plan->nodes);
    *plan = (struct survey_plan){0};
}

static void clear_orders(struct sweep_orders *orders)
{
    free(orders->ports.items);
    guid_map_clear(&orders->reregister);
    guid_map_clear(&orders->vport_news);
    *orders = (struct sweep_orders){0};
}

static bool is_busy(const struct sweeper *sweeper)
{
    return sweeper->awaits_mirror || sweeper->survey || timer_running(&sweeper->follow_up) ||
           sweeper->pass;
}

static void release_waiters(waiters *list, const char *problem)
{
    waiters released = *list;

    *list = (waiters){0};
    EACH(waiter, released)
        waiter->done(waiter->context, problem);
    free(released.items);
}

static void want_survey(struct sweeper *sweeper, millis delay)
{
    sweeper->wanted = true;
    timer_start_within(&sweeper->start, delay);
}

static void want_sweep(struct sweeper *sweeper, millis delay)
{
    sweeper->pass_due = true;
    want_survey(sweeper, delay);
}

static void carry_over(struct sweeper *sweeper, const struct survey_plan *plan)
{
    sweeper->next_plan.switches = MAX(sweeper->next_plan.switches, plan->switches);
    for (size_t i = 0; sweeper->known && i < sweeper->known->nodes.count; i++) {
        uint64_t guid = sweeper->known->nodes.items[i].guid;
        uint32_t attention = guid_map_get(&plan->nodes, guid);

        if (attention != NONE)
            survey_plan_raise(&sweeper->next_plan, guid, attention);
    }
}

static void report_problem(struct sweeper *sweeper, const char *problem)
{
    if (strcmp(problem, sweeper->problem.text) != 0)
        events_add(sweeper->parts.events, LEVEL_WARNING, "sweep", "%s; trying again", problem);
}

static void end_sweep(struct sweeper *sweeper, const char *problem)
{
    fail(&sweeper->problem, "%s", problem ? problem : "");
    sweeper->retry_delay = problem ? MAX(2 * sweeper->retry_delay, FIRST_RETRY_MS) : 0;
    sweeper->retry_delay = MIN(sweeper->retry_delay, sweeper->parts.settings->sweep_interval_ms);
    if (problem)
        want_sweep(sweeper, sweeper->wanted ? 0 : sweeper->retry_delay);
    else if (sweeper->wanted || sweeper->audit_due)
        timer_start_within(&sweeper->start, 0);
    if (sweeper->surveys && !sweeper->is_audit)
        sweeper->surveyed_until = loop_now(sweeper->parts.loop);
    clear_orders(&sweeper->orders);
    json_t *check = sweeper->check;
    release_waiters(&sweeper->waiters, problem);
    sweeper->check = NULL;
    json_decref(check);
}

static void report_sweep(struct sweeper *sweeper, const struct pass *pass)
{
    struct smp_counts counts = smps_counts(sweeper->parts.smps);
    uint64_t writes = counts.sets - sweeper->counts_at_start.sets;
    struct census census = topology_census(pass->topology);

    sweeper->sweeps++;
    sweeper->last_duration = loop_now(sweeper->parts.loop) - sweeper->started_at;
    if (!sweeper->has_finished || sweeper->cabling_changed || (writes && sweeper->is_audit))
        events_add(sweeper->parts.events, LEVEL_INFO, "sweep",
                   "swept %u switches and %u adapter ports in %ju ms: %ju reads, %ju writes",
                   census.switches, census.adapter_ports, (uintmax_t)sweeper->last_duration,
                   (uintmax_t)(counts.gets - sweeper->counts_at_start.gets), (uintmax_t)writes);
    sweeper->has_finished = true;
}

/* The routes are rebalanced once no link has come up for a while. */
static void time_hold_down(struct sweeper *sweeper, const struct pass *pass)
{
    if (!pass->routing.memo.unbalanced || marks_routing_held(sweeper->parts.replica))
        timer_stop(&sweeper->hold_down);
    else if (pass->request.links_added || !timer_running(&sweeper->hold_down))
        timer_start(&sweeper->hold_down,
                    MAX(sweeper->parts.settings->hold_down_ms, sweeper->retry_delay));
}

static void on_hold_down_ended(void *context)
{
    struct sweeper *sweeper = context;

    sweeper->next_orders.hold_down_ended = true;
    sweeper_replan(sweeper);
}

static void on_pass_done(void *context, struct pass *pass)
{
    struct sweeper *sweeper = context;
    /* A refusal gets its event only if it lasts. */
    struct error problem = pass->failures ? pass->first_failure : pass->pending_refusal;

    /* The pass has withdrawn every doubt, but these came too late for it. */
    EACH(guid, sweeper->next_doubts)
        doubts_raise(sweeper->parts.replica, *guid, DOUBT_ALL);
    report_sweep(sweeper, pass);
    time_hold_down(sweeper, pass);
    sweeper->check = json_incref(pass->check);
    if (pass->failures)
        report_problem(sweeper, problem.text);
    if (pass->orders.ports.count || (pass->plan_again && !problem.text[0]))
        sweeper->wanted = sweeper->pass_due = true;
    sweeper->m_key_refused = false;
    EACH_NODE(node, pass->topology)
        sweeper->m_key_refused |= node_refuses(node, M_KEY_NAME) != NULL;
    sweeper->known = pass->topology;
    pass->topology = NULL;
    carry_over(sweeper, &pass->again);
    sweeper->pass = NULL;
    pass_free(pass);
    end_sweep(sweeper, problem.text[0] ? problem.text : NULL);
}

static void on_surveyed(void *context, struct survey_result result);

static void check_own_node(struct sweeper *sweeper)
{
    const struct topology *known = sweeper->known;
    const struct port *own = known ? topology_find_port(known, sweeper->parts.own_guid) : NULL;

    if (own)
        survey_plan_raise(&sweeper->plan, port_node(known, own)->guid, CHECK);
}

static void start_survey(struct sweeper *sweeper)
{
    const struct sweep_parts *parts = &sweeper->parts;

    check_own_node(sweeper);
    sweeper->surveys++;
    sweeper->stages++;
    sweeper->survey = survey_start(&(struct survey_request){
        parts->loop, parts->smps, sweeper->mode == LEADING ? parts->replica : NULL, sweeper->known,
        &sweeper->plan, parts->own_guid, on_surveyed, sweeper, .checks_the_way = true});
}

static void start_pass(struct sweeper *sweeper)
{
    log_debug("sweep: discovering took %ju ms",
              (uintmax_t)(loop_now(sweeper->parts.loop) - sweeper->started_at));
    node_names_apply(sweeper->parts.settings->node_name_map.content, sweeper->known);
    sweeper->pass = pass_start(&sweeper->parts, sweeper->known, on_pass_done, sweeper);
    sweeper->pass->orders = sweeper->orders;
    sweeper->orders = (struct sweep_orders){0};
    sweeper->known = NULL;
}

static void doubt_islands(struct sweeper *sweeper, struct topology *found, uint64_t seen_from)
{
    guid_list islands = islands_rejoined(sweeper->known, found, seen_from);

    EACH(guid, islands) {
        topology_find_node(found, *guid)->doubts = DOUBT_ALL;
        doubts_raise(sweeper->parts.replica, *guid, DOUBT_ALL);
        survey_plan_raise(&sweeper->plan, *guid, PROBE);
    }
    free(islands.items);
}

/* Every Set of PortInfo carries MasterSMLID. One that arrived just after a split may have replaced
 * another master's, and then no read shows that the host still asks that master's SA. */
static void reregister_islands(struct sweeper *sweeper, const struct topology *found)
{
    guid_list ports = islands_end_ports(sweeper->known, found, sweeper->parts.own_guid,
                                        &sweeper->memory.quietly_set);

    EACH(guid, ports)
        sweeper_reregister(sweeper, *guid);
    free(ports.items);
}

static void take_survey(struct sweeper *sweeper, struct topology *found)
{
    bool same_cabling = sweeper->known && topology_same_cabling(sweeper->known, found);
    bool unchanged = same_cabling && audit_found_nothing(sweeper->known, found);

    if (sweeper->known && !unchanged && sweeper->mode == LEADING) {
        doubt_islands(sweeper, found, sweeper->parts.own_guid);
        /* To the last master, it may have been this member's side that was cut off. */
        if (sweeper->mirror_shore && topology_find_port(found, sweeper->mirror_shore))
            doubt_islands(sweeper, found, sweeper->mirror_shore);
        reregister_islands(sweeper, found);
    }
    sweeper->mirror_shore = 0;
    sweeper->cabling_changed |= !same_cabling;
    sweeper->needs_pass |= !unchanged;
    topology_free(sweeper->known);
    sweeper->known = found;
}

static void on_surveyed(void *context, struct survey_result result)
{
    struct sweeper *sweeper = context;
    bool checked_every_switch = result.topology && sweeper->plan.switches >= CHECK;

    sweeper->survey = NULL;
    clear_plan(&sweeper->plan);
    sweeper->plan = result.again;
    if (result.topology)
        take_survey(sweeper, result.topology);
    if (checked_every_switch)
        guid_map_clear(&sweeper->memory.quietly_set);
    sweeper->survey_was_of_use = result.topology != NULL;
    timer_start(&sweeper->follow_up, 0);
}

static void follow_up_survey(void *context)
{
    struct sweeper *sweeper = context;

    if (!survey_plan_is_empty(&sweeper->plan) && sweeper->surveys < SURVEYS_EACH_SWEEP) {
        start_survey(sweeper);
        return;
    }
    if (!survey_plan_is_empty(&sweeper->plan) && sweeper->mode == LEADING)
        want_sweep(sweeper, FIRST_RETRY_MS);
    carry_over(sweeper, &sweeper->plan);
    clear_plan(&sweeper->plan);
    if (!sweeper->survey_was_of_use) {
        static const char problem[] = "cannot survey the fabric from this port";

        sweeper->next_plan.switches = READ;
        report_problem(sweeper, problem);
        end_sweep(sweeper, problem);
        return;
    }
    sweeper->is_audit &= !sweeper->cabling_changed;
    const struct topology *topology = sweeper->known;
    if (sweeper->mode != LEADING) {
        sweeper->mode = STOPPED;
    } else if (sweeper->needs_pass || doubts_any(sweeper->parts.replica)) {
        start_pass(sweeper);
    } else {
        sweeper->sweeps++;
        end_sweep(sweeper, NULL);
    }
    sweeper->listener(sweeper->listener_context, topology, sweeper->cabling_changed);
}

static bool pauses_for_storm(struct sweeper *sweeper)
{
    millis quiet = loop_now(sweeper->parts.loop) - sweeper->surveyed_until;

    if (survey_plan_is_empty(&sweeper->next_plan) || sweeper->next_waiters.count)
        return false;
    if (quiet < STORM_PAUSE_MS && sweeper->quick_surveys >= STORM_SURVEYS) {
        timer_start(&sweeper->start, STORM_PAUSE_MS - quiet);
        return true;
    }
    sweeper->quick_surveys = quiet < 2ULL * STORM_PAUSE_MS ? sweeper->quick_surveys + 1 : 0;
    return false;
}

static void take_orders(struct sweeper *sweeper)
{
    sweeper->orders = sweeper->next_orders;
    sweeper->next_orders = (struct sweep_orders){0};
    sweeper->orders.polls_vports = sweeper->audit_due;
    if (sweeper->orders.retry && sweeper->known)
        attempts_renew(sweeper->known, &sweeper->memory);
    if (!sweeper->orders.verify || !sweeper->known)
        return;
    sweeper->plan.switches = MAX(sweeper->plan.switches, CHECK);
    EACH_NODE(node, sweeper->known)
        node->doubts |= DOUBT_AUDIT | (node_is_switch(node) ? DOUBT_LFT : 0);
}

/* A foreign Set may have sent a host to another SA, and one of this master's may have hidden that.
 */
static void take_doubts(struct sweeper *sweeper)
{
    EACH(guid, sweeper->next_doubts) {
        struct node *node = sweeper->known ? topology_find_node(sweeper->known, *guid) : NULL;

        if (!node)
            continue;
        node->doubts = DOUBT_ALL;
        EACH_PORT_OF(port, sweeper->known, node)
            if (port_is_end(port) && port->number && port->guid)
                guid_map_put(&sweeper->orders.reregister, port->guid, 0);
    }
}

static void recall_mirror(struct sweeper *sweeper)
{
    const struct subnet *mirror = state_subnet(sweeper->parts.state);
    struct topology *known = mirror ? topology_copy(mirror->topology) : topology_new();

    doubts_apply(sweeper->parts.replica, known);
    EACH_PORT(port, known)
        if (port_is_end(port))
            port->flags &= ~PORT_CONFIGURED;
    sweeper->known = known;
    sweeper->mirror_shore = mirror ? islands_shore(known, mirror->sm_guid) : 0;
}

static void await_mirror(struct sweeper *sweeper)
{
    sweeper->awaits_mirror = !state_is_current(sweeper->parts.state);
    if (!sweeper->awaits_mirror)
        recall_mirror(sweeper);
    timer_start(&sweeper->start, sweeper->awaits_mirror ? MIRROR_CHECK_MS : 0);
}

static void start_sweep(void *context)
{
    struct sweeper *sweeper = context;

    if (sweeper->awaits_mirror) {
        await_mirror(sweeper);
        return;
    }
    if (is_busy(sweeper) || sweeper->held || (!sweeper->wanted && !sweeper->audit_due) ||
        pauses_for_storm(sweeper))
        return;
    sweeper->plan = sweeper->next_plan;
    sweeper->next_plan = (struct survey_plan){0};
    sweeper->waiters = sweeper->next_waiters;
    sweeper->next_waiters = (waiters){0};
    take_orders(sweeper);
    take_doubts(sweeper);
    if (sweeper->audit_due && sweeper->known)
        audit_plan(&sweeper->audit, sweeper->known, &sweeper->plan);
    bool must_look =
        !sweeper->known || sweeper->next_doubts.count || !survey_plan_is_empty(&sweeper->plan);
    sweeper->is_audit = !sweeper->wanted;
    sweeper->needs_pass = sweeper->pass_due;
    sweeper->wanted = sweeper->audit_due = sweeper->cabling_changed = sweeper->pass_due = false;
    sweeper->next_doubts.count = sweeper->surveys = 0;
    sweeper->started_at = loop_now(sweeper->parts.loop);
    sweeper->counts_at_start = smps_counts(sweeper->parts.smps);
    if (must_look)
        start_survey(sweeper);
    else
        start_pass(sweeper);
}

static millis light_sweep_interval(const struct sweeper *sweeper)
{
    const struct subnet *subnet = state_subnet(sweeper->parts.state);

    return audit_interval(sweeper->parts.settings->sweep_interval_ms,
                          policy_current(sweeper->parts.policy), subnet ? subnet->topology : NULL);
}

static void on_light_sweep_due(void *context)
{
    struct sweeper *sweeper = context;

    sweeper->audit_due = true;
    timer_start(&sweeper->light, light_sweep_interval(sweeper));
    timer_start_within(&sweeper->start, 0);
}

struct sweeper *sweeper_new(const struct sweep_parts *parts)
{
    struct sweeper *sweeper = NEW(struct sweeper);

    sweeper->parts = *parts;
    sweeper->parts.memory = &sweeper->memory;
    sweeper->parts.baseliner = baseliner_new(parts->loop, parts->state);
    timer_init(&sweeper->start, parts->loop, start_sweep, sweeper);
    timer_init(&sweeper->follow_up, parts->loop, follow_up_survey, sweeper);
    timer_init(&sweeper->light, parts->loop, on_light_sweep_due, sweeper);
    timer_init(&sweeper->hold_down, parts->loop, on_hold_down_ended, sweeper);
    return sweeper;
}

void sweeper_free(struct sweeper *sweeper)
{
    if (!sweeper)
        return;
    sweeper_stop(sweeper);
    baseliner_free(sweeper->parts.baseliner);
    free(sweeper->next_doubts.items);
    free(sweeper);
}

void sweeper_on_survey(struct sweeper *sweeper, survey_listener *listener, void *context)
{
    sweeper->listener = listener;
    sweeper->listener_context = context;
}

void sweeper_ask_for_jobs(struct sweeper *sweeper, job_source *source, void *context)
{
    sweeper->parts.jobs = source;
    sweeper->parts.jobs_context = context;
}

void sweeper_stop(struct sweeper *sweeper)
{
    if (sweeper->survey)
        survey_cancel(sweeper->survey);
    if (sweeper->pass)
        pass_free(sweeper->pass);
    topology_free(sweeper->known);
    sweeper->survey = NULL;
    sweeper->pass = NULL;
    sweeper->known = NULL;
    sweeper->mirror_shore = 0;
    sweeper->mode = STOPPED;
    sweeper->awaits_mirror = sweeper->held = sweeper->has_finished = false;
    sweeper->wanted = sweeper->pass_due = sweeper->audit_due = false;
    sweeper->next_doubts.count = sweeper->retry_delay = 0;
    sweeper->problem.text[0] = '\0';
    sweep_memory_clear(&sweeper->memory);
    clear_plan(&sweeper->plan);
    clear_plan(&sweeper->next_plan);
    timer_stop(&sweeper->start);
    timer_stop(&sweeper->follow_up);
    timer_stop(&sweeper->light);
    timer_stop(&sweeper->hold_down);
    clear_orders(&sweeper->orders);
    clear_orders(&sweeper->next_orders);
    sweeper->quick_surveys = 0;
    release_waiters(&sweeper->waiters, "this member is no longer the master");
    release_waiters(&sweeper->next_waiters, "this member is no longer the master");
}

void sweeper_discover(struct sweeper *sweeper)
{
    sweeper_stop(sweeper);
    sweeper->mode = DISCOVERING;
    want_sweep(sweeper, 0);
}

void sweeper_start(struct sweeper *sweeper, enum sweep_origin origin)
{
    struct topology *discovered = NULL;

    if (origin == FROM_DISCOVERY && sweeper->mode == STOPPED) {
        discovered = sweeper->known;
        sweeper->known = NULL;
    }
    sweeper_stop(sweeper);
    sweeper->mode = LEADING;
    sweeper->known = discovered;
    sweeper->awaits_mirror = origin == FROM_MIRROR;
    sweeper->memory.routes_unsettled = doubts_any(sweeper->parts.replica);
    sweeper->next_plan = (struct survey_plan){.switches = CHECK, .just_seen = discovered};
    timer_start(&sweeper->light, light_sweep_interval(sweeper));
    want_sweep(sweeper, 0);
}

void sweeper_hold(struct sweeper *sweeper, bool held)
{
    sweeper->held = held;
    timer_start_within(&sweeper->start, 0);
}

void sweeper_replan(struct sweeper *sweeper)
{
    if (sweeper->mode != LEADING)
        return;
    timer_start_within(&sweeper->light, light_sweep_interval(sweeper));
    want_sweep(sweeper, 0);
}

void sweeper_follow_settings(struct sweeper *sweeper)
{
    if (timer_running(&sweeper->light))
        timer_start_within(&sweeper->light, sweeper->parts.settings->sweep_interval_ms);
    sweeper_replan(sweeper);
}

void sweeper_look_at(struct sweeper *sweeper, uint64_t node_guid, enum attention attention)
{
    if (sweeper->mode != LEADING)
        return;
    survey_plan_raise(&sweeper->next_plan, node_guid, attention);
    want_survey(sweeper, 0);
}

void sweeper_look_everywhere(struct sweeper *sweeper, enum attention attention)
{
    if (sweeper->mode == LEADING)
        sweeper->next_plan.switches = MAX(sweeper->next_plan.switches, attention);
    sweeper_replan(sweeper);
}

void sweeper_doubt(struct sweeper *sweeper, uint64_t node_guid)
{
    if (sweeper->mode != LEADING)
        return;
    doubts_raise(sweeper->parts.replica, node_guid, DOUBT_ALL);
    PUSH(sweeper->next_doubts, node_guid);
    sweeper_replan(sweeper);
}

void sweeper_reregister(struct sweeper *sweeper, uint64_t port_guid)
{
    if (sweeper->mode == LEADING)
        guid_map_put(&sweeper->next_orders.reregister, port_guid, 0);
    sweeper_replan(sweeper);
}

void sweeper_look_at_vports(struct sweeper *sweeper, uint64_t port_guid, enum vport_news news)
{
    struct guid_map *all = &sweeper->next_orders.vport_news;

    if (sweeper->mode != LEADING || !sweeper->parts.settings->virtual_ports)
        return;
    if (guid_map_get(all, port_guid) != VPORTS_CHANGED)
        guid_map_put(all, port_guid, news);
    sweeper_replan(sweeper);
}

struct sweep_orders *sweeper_orders(struct sweeper *sweeper)
{
    return &sweeper->next_orders;
}

json_t *sweeper_check(const struct sweeper *sweeper)
{
    return sweeper->check;
}

void sweeper_await(struct sweeper *sweeper, sweep_waiter *done, void *context)
{
    PUSH(sweeper->next_waiters, (struct waiter){done, context});
    if (sweeper->mode != LEADING) {
        clear_orders(&sweeper->next_orders);
        release_waiters(&sweeper->next_waiters, "this member is not the master");
    }
    sweeper_replan(sweeper);
}

struct sweep_status sweeper_status(const struct sweeper *sweeper)
{
    struct smp_counts counts = smps_counts(sweeper->parts.smps);
    millis now = loop_now(sweeper->parts.loop);
    struct sweep_status status = {
        .rebalance_in =
            timer_running(&sweeper->hold_down) ? MAX(sweeper->hold_down.due, now) - now : NEVER,
        .busy = is_busy(sweeper),
        .converged = sweeper->has_finished && !sweeper->wanted &&
                     (!is_busy(sweeper) ||
                      (sweeper->is_audit && counts.sets == sweeper->counts_at_start.sets)),
        .m_key_refused = sweeper->m_key_refused,
        .has_finished = sweeper->has_finished,
        .problem = sweeper->problem.text[0] ? sweeper->problem.text : NULL,
        .sweeps = sweeper->sweeps,
        .last_duration = sweeper->last_duration,
        .progress = sweeper->stages + sweeper->sweeps,
        .writes = counts.sets,
    };

    if (sweeper->survey) {
        status.stage = "discovering";
        status.nodes_found = survey_nodes_found(sweeper->survey);
        status.progress += survey_replies(sweeper->survey);
    } else if (timer_running(&sweeper->follow_up)) {
        status.stage = "discovering";
        status.nodes_found = sweeper->known ? sweeper->known->nodes.count : 0;
    } else if (sweeper->pass) {
        status.stage = pass_stage(sweeper->pass);
        status.nodes_found = sweeper->pass->topology->nodes.count;
        status.progress += sweeper->pass->finished;
    }
    return status;
}
