/* Deciding whether the switches are to route adaptively, planning their groups, and saying how it
 * stands. */
#include "smd/sweep/adaptive.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "fabric/nvidia.h"
#include "smd/state/stream_version.h"
#include "smd/sweep/tables.h"

/* A released master would move the static routes, and leave the groups as they are. */
enum { ADAPTIVE_STREAM = 2 };

/* A switch that the survey reaches so often, and that still does not answer, never will. */
enum { SILENCES_TO_GIVE_UP = 4 };

static struct block_range unread_info(const struct pass *pass, const struct port *port)
{
    return (struct block_range){
        0, !node_block(port_node(pass->topology, port), ar_key(ATTR_AR_INFO, 0))};
}

/* The steps here write them, since their order matters and each is read back. */
const struct table_plan ar_info_plan = {.unread = unread_info};
const struct table_plan ar_groups_plan = {0};
const struct table_plan ar_lft_plan = {0};

struct label adaptive_query_label(const struct smp_query *query)
{
    const struct device_table *table = device_table_of(query->attribute);
    struct label label;

    snprintf(label.text, sizeof(label.text), "a %s of %s with modifier %u",
             query->method == UMAD_METHOD_SET ? "Set" : "Get", table ? table->name : LFT_NAME,
             query->modifier);
    return label;
}

void adaptive_give_up(struct pass *pass, const struct node *node, const char *format, ...)
{
    struct error *fault = &pass->adaptive->state.fault;
    va_list arguments;

    if (fault->text[0] || !pass->adaptive->is_asked)
        return;
    va_start(arguments, format);
    text_vformat(fault->text, sizeof(fault->text), format, arguments);
    va_end(arguments);
    fail_within(fault, "%s is not as smd expects", node_label(node).text);
}

bool adaptive_has_failed(struct pass *pass, const struct port *port, const struct smp_reply *reply)
{
    struct adaptive_pass *adaptive = pass->adaptive;
    const struct node *node = port_node(pass->topology, port);

    if (reply->outcome == SMP_REFUSED)
        adaptive_give_up(pass, node, "after %s, expected status 0, but status 0x%04x came",
                         adaptive_query_label(reply->query).text, reply->status);
    if (reply->outcome != SMP_UNANSWERED)
        return reply->outcome != SMP_OK;
    pass_fail(pass, port, reply, "set up adaptive routing in");
    if (!adaptive->silent || node < adaptive->silent) {
        adaptive->silent = node;
        fail(&adaptive->silence, "%s", adaptive_query_label(reply->query).text);
    }
    return true;
}

static bool switches_are_as_published(const struct pass *pass)
{
    EACH_NODE(node, pass->topology) {
        if (!node_is_switch(node))
            continue;
        const struct node *old = topology_find_node(pass->before->topology, node->guid);
        if (!old || !blob_equal(old->blocks, node->blocks))
            return false;
    }
    return true;
}

static void ask_if_info_is_blank(struct pass *pass, const struct port *port)
{
    if (offers_adaptive_routing(pass->topology, port) &&
        !node_ar_info(port_node(pass->topology, port)).group_capacity)
        pass_send(pass, port, (struct smp_query){UMAD_METHOD_GET, .attribute = ATTR_AR_INFO});
}

/* An answer that was lost with a link is noted as zeros, as a refusal is, until the next audit.
 * That is too late for a switch that is still on, with groups that are about to become stale. */
static void ask_blank_switches(struct pass *pass)
{
    static const uint8_t blank[BLOCK_SIZE];
    const struct block_key capabilities = {ATTR_GENERAL_INFO, 0, GENERAL_INFO_CAPABILITIES};

    EACH_NODE(node, pass->topology) {
        const struct port *port = node_port(pass->topology, node, 0);

        if (node_is_switch(node) && node_holds_block(node, capabilities, blank))
            pass_inquire(pass, port,
                         (struct smp_query){UMAD_METHOD_GET, SMP_ONCE, capabilities.attribute,
                                            capabilities.modifier});
        else
            ask_if_info_is_blank(pass, port);
    }
}

void adaptive_begin(struct pass *pass)
{
    struct adaptive_pass *adaptive = pass->adaptive = NEW(struct adaptive_pass);
    const struct sweep_memory *memory = pass->parts->memory;
    bool was_asked = adaptive_state_read(pass->parts->replica, &adaptive->recorded);

    adaptive->is_asked = routing_engine_is_adaptive(pass->routing.memo.engine);
    adaptive->may_stop = adaptive->is_asked || was_asked || pass->settings.stop_foreign_adaptive ||
                         routing_chain_is_adaptive(pass->policy->routing_engine);
    if (!adaptive->is_asked)
        return;
    if (!members_all_speak(pass->parts->replica, ADAPTIVE_STREAM)) {
        fail(&adaptive->state.obstacle, "it waits until every member is upgraded");
        return;
    }
    adaptive->stands = memory->adaptive_stands && pass->wishes_stand && !pass->routing.tables &&
                       !pass->orders.retry && pass->before && switches_are_as_published(pass);
    if (adaptive->stands)
        adaptive->state = adaptive->recorded;
    else if (!pass->orders.retry)
        adaptive->state.fault = adaptive->recorded.fault;
    if (adaptive_is_wanted(adaptive) && !adaptive->stands)
        ask_blank_switches(pass);
}

void adaptive_on_asked(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    struct node *node = port_node(pass->topology, port);

    if (reply->query->attribute == ATTR_GENERAL_INFO) {
        if (reply->outcome == SMP_OK)
            table_take_block(node, (struct block_key){ATTR_GENERAL_INFO, 0, reply->query->modifier},
                             reply->data);
        ask_if_info_is_blank(pass, port);
        return;
    }
    if (adaptive_has_failed(pass, port, reply))
        return;
    table_take_block(node, ar_key(ATTR_AR_INFO, 0), reply->data);
    if (!node_ar_info(node).group_capacity)
        adaptive_give_up(pass, node, "after %s, expected a GroupCap above 0, but 0 came",
                         adaptive_query_label(reply->query).text);
}

static void plan(void *context)
{
    struct pass *pass = context;
    struct adaptive_pass *adaptive = pass->adaptive;
    struct adaptive_state *state = &adaptive->state;
    struct error why;

    adaptive->routes =
        adaptive_plan(pass->topology, &pass->routing.memo, pass->request.adaptive, &why);
    if (!adaptive->routes) {
        fail(&state->obstacle, "its routes do not verify: %s", why.text);
        return;
    }
    const struct graph *graph = adaptive->routes->graph;
    adaptive->node_count = pass->topology->nodes.count;
    adaptive->tasks = NEW_ARRAY(struct adaptive_task, adaptive->node_count);
    for (size_t at = 0; at < graph->switches.count; at++) {
        const struct node *node = graph->switches.items[at].node;

        adaptive_prepare_task(pass, node, &adaptive->routes->switches[at],
                              &adaptive->tasks[node_index(pass->topology, node)]);
    }
    state->summary = adaptive_summarize(adaptive->routes);
}

static bool static_routes_are_in(const struct pass *pass)
{
    EACH_NODE(node, pass->topology)
        if (node_is_switch(node) && (!node->lft || node->doubts & DOUBT_LFT))
            return false;
    return !pass->parts->memory->routes_unsettled;
}

void adaptive_plan_groups(struct pass *pass)
{
    struct adaptive_pass *adaptive = pass->adaptive;

    if (adaptive->stands || !adaptive_is_wanted(adaptive))
        return;
    if (adaptive->silent || !static_routes_are_in(pass))
        fail(&adaptive->state.obstacle, "it waits until every switch has taken its routes");
    else
        pass_offload(pass, plan);
}

static void count_silence(struct pass *pass)
{
    const struct adaptive_pass *adaptive = pass->adaptive;
    struct sweep_memory *memory = pass->parts->memory;
    uint64_t guid = adaptive->silent ? adaptive->silent->guid : 0;

    memory->adaptive_silences = guid == memory->adaptive_silent ? memory->adaptive_silences + 1 : 1;
    memory->adaptive_silent = guid;
    if (guid && memory->adaptive_silences >= SILENCES_TO_GIVE_UP)
        adaptive_give_up(pass, adaptive->silent,
                         "after %s, expected an answer, but none came in %u sweeps",
                         adaptive->silence.text, memory->adaptive_silences);
}

static void report_foreign(struct pass *pass)
{
    struct sweep_memory *memory = pass->parts->memory;
    struct error what;
    bool any = !pass->adaptive->may_stop && count_foreign_adaptive(pass->topology, &what);

    if (any && !memory->named_foreign_adaptive)
        events_add(pass->parts->events, LEVEL_WARNING, "routing", "%s; " FOREIGN_ADAPTIVE_ADVICE,
                   what.text);
    memory->named_foreign_adaptive = any;
}

static void report_change(struct pass *pass)
{
    const struct adaptive_state *now = &pass->adaptive->state, *old = &pass->adaptive->recorded;
    struct events *events = pass->parts->events;

    if (now->fault.text[0] && strcmp(now->fault.text, old->fault.text) != 0)
        events_add(events, LEVEL_WARNING, "routing",
                   "adaptive routing is off until `smctl sweep`: %s", now->fault.text);
    else if (now->obstacle.text[0] && !pass->failures &&
             strcmp(now->obstacle.text, old->obstacle.text) != 0)
        events_add(events, LEVEL_WARNING, "routing", "adaptive routing is off: %s",
                   now->obstacle.text);
    else if (now->summary.switches && !old->summary.switches)
        events_add(events, LEVEL_INFO, "routing", "adaptive routing is on in %u switches",
                   now->summary.switches);
}

/* The record outlives the engine for as long as a switch may still have to be switched off. */
void adaptive_report(struct pass *pass)
{
    struct adaptive_pass *adaptive = pass->adaptive;

    count_silence(pass);
    if (!adaptive_is_wanted(adaptive) || adaptive->silent)
        adaptive->state.summary = (struct adaptive_summary){0};
    if (adaptive->may_stop && (!adaptive->is_asked || adaptive->state.fault.text[0]))
        EACH_NODE(node, pass->topology)
            if (node_is_switch(node))
                node_forget_ar_tables(node);
    pass->parts->memory->adaptive_stands = adaptive_is_wanted(adaptive) && !adaptive->silent;
    if (!replica_leads(pass->parts->replica))
        return;
    report_foreign(pass);
    report_change(pass);
    if (adaptive->is_asked || !adaptive->silent)
        adaptive_state_write(pass->parts->replica, adaptive->is_asked ? &adaptive->state : NULL);
}

void adaptive_release(struct adaptive_pass *adaptive)
{
    if (!adaptive)
        return;
    for (size_t node = 0; adaptive->tasks && node < adaptive->node_count; node++)
        free(adaptive->tasks[node].table_due);
    free(adaptive->tasks);
    adaptive_free(adaptive->routes);
    free(adaptive);
}
