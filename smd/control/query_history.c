/* The queries "history" and "history-map": one port through time, and every link at one time. */
#include <math.h>
#include <sys/param.h>

#include "fabric/lookup.h"
#include "smd/control/queries.h"
#include "smd/telemetry/link_sample.h"

enum { USUAL_POINTS = 300, MOST_POINTS = 2000 };

/* Some samples in a row, as one port saw them. Its own end is 0. */
struct point {
    millis from, to;
    struct link_state last;
    unsigned flags_seen, downs;
    bool was_down;
    millis read_for[2];
    double bytes[2], load[2], waited[2]; /* each summed over time */
    uint64_t errors[2], discards[2];
};

struct series {
    uint64_t node_guid;
    unsigned port;
    millis until, step;
    const struct topology *topology;
    json_t *peer; /* the last that it had */
    VECTOR(struct point) points;
};

static json_t *json_link_end(struct link_end end, const struct topology *topology)
{
    return json_pack("{ss so si}", "name", link_end_node_label(end, topology).text, "node_guid",
                     json_guid(end.node->guid), "port", end.port);
}

static void add_to_point(struct point *point, const struct link_state *state, int own_end,
                         millis length)
{
    point->last = *state;
    point->flags_seen |= state->flags;
    point->was_down |= !(state->flags & LINK_UP);
    point->downs += state->downs;
    for (int i = 0; i < 2; i++) {
        int end = i ^ own_end;

        point->errors[i] += state->errors[end];
        point->discards[i] += state->discards[end];
        if (state->load[end] < 0)
            continue;
        point->read_for[i] += length;
        point->load[i] += state->load[end] * (double)length;
        point->bytes[i] += state->load[end] * link_bytes_a_second(state) * (double)length;
        point->waited[i] += state->waited[end] * (double)length;
    }
}

static bool add_sample(void *context, const Smd__LinkSample *sample, const struct link_list *list)
{
    struct series *series = context;
    int end;
    uint32_t link = link_at(list, series->node_guid, series->port, &end);
    size_t count = series->points.count;

    if (link == NONE || sample->from_ms > series->until)
        return true;
    struct link_state state = sample_link(sample, link);
    if (!count || sample->to_ms - series->points.items[count - 1].from > series->step)
        PUSH(series->points, (struct point){sample->from_ms});
    struct point *point = &series->points.items[series->points.count - 1];
    point->to = sample->to_ms;
    add_to_point(point, &state, end, MAX(sample->to_ms - sample->from_ms, 1U));
    json_decref(series->peer);
    series->peer = json_link_end(link_end(list, link, !end), series->topology);
    return true;
}

static json_t *json_mean(double sum, millis length)
{
    return length ? json_integer(llround(sum / (double)length)) : json_null();
}

static json_t *json_share(double sum, millis length)
{
    return length ? json_real(round(sum / (double)length * 1024) / 1024) : json_null();
}

static json_t *json_point(const struct point *point)
{
    const millis *read_for = point->read_for;

    return json_pack(
        "{sI sI ss ss? sb sb si so so so so so sI sI sI}", "from_ms", (json_int_t)point->from,
        "to_ms", (json_int_t)point->to, "state",
        point->was_down ? "down" : link_state_name(&point->last), "rate",
        point->last.flags & LINK_UP ? link_state_rate(&point->last).text : NULL, "slow",
        point->flags_seen & LINK_SLOW, "congested", point->flags_seen & LINK_CONGESTED, "downs",
        point->downs, "sent", json_mean(point->bytes[0], read_for[0]), "received",
        json_mean(point->bytes[1], read_for[1]), "load", json_share(point->load[0], read_for[0]),
        "peer_load", json_share(point->load[1], read_for[1]), "waited",
        json_mean(point->waited[0], read_for[0]), "errors", (json_int_t)point->errors[0],
        "peer_errors", (json_int_t)point->errors[1], "discards", (json_int_t)point->discards[0]);
}

static json_t *json_start(struct link_history *history)
{
    millis start = link_history_start(history);

    return start == NEVER ? json_null() : json_integer((json_int_t)start);
}

/* A port that has left the fabric, by the name or the GUID that the history has for its node. */
struct lost_port {
    char name[DESCRIPTION_SIZE + 1];
    unsigned port; /* 0 for an adapter's first */
    millis searched_list;
    uint64_t node_guid;
    struct label label;
};

static bool is_called(const Smd__ListedNode *node, const char *name)
{
    size_t length = strlen(name);
    uint64_t guid;

    return (text_to_guid(name, &guid) && guid == node->guid) ||
           (strncasecmp(node->name, name, length) == 0 &&
            (!node->name[length] || node->name[length] == ' '));
}

static bool search_list(void *context, const Smd__LinkSample *sample, const struct link_list *list)
{
    struct lost_port *lost = context;

    for (uint32_t i = 0; list->time != lost->searched_list && i < 2 * list->count; i++) {
        struct link_end end = link_end(list, i / 2, (int)(i % 2));

        if (is_called(end.node, lost->name) &&
            (lost->port ? end.port == lost->port : !end.node->is_switch)) {
            lost->node_guid = end.node->guid;
            lost->port = end.port;
            text_copy(lost->label.text, sizeof(lost->label.text), end.node->name);
            return false;
        }
    }
    lost->searched_list = list->time;
    return true;
}

static bool find_lost_port(struct question *question, const char *text, millis since,
                           struct series *series, struct label *name)
{
    const char *bracket = strrchr(text, '[');
    struct lost_port lost = {.port = bracket ? (unsigned)strtoul(bracket + 1, NULL, 10) : 0};

    snprintf(lost.name, sizeof(lost.name), "%.*s", bracket ? (int)(bracket - text) : INT_MAX, text);
    link_history_each(question->history, since, series->until, search_list, &lost);
    series->node_guid = lost.node_guid;
    series->port = lost.port;
    *name = lost.label;
    return lost.node_guid && !topology_find_node(series->topology, lost.node_guid);
}

static bool find_port(struct question *question, millis since, struct series *series,
                      struct label *name)
{
    const char *text = string_at(question->arguments, "port");
    struct found found;

    if (!lookup(question->snapshot->subnet, text, &found, &question->error)) {
        if (find_lost_port(question, text, since, series, name))
            return true;
        question->outcome = OUTCOME_NOT_FOUND;
        return false;
    }
    *name = node_label(found.node);
    if (node_is_switch(found.node) && (!found.port || !found.port->number))
        return refuse(question, OUTCOME_INVALID, "%s is a switch; name a port, as in '%s[1]'",
                      name->text, text);
    const struct port *port =
        found.port ? found.port
                   : lookup_end_port(question->snapshot->subnet, text, &question->error);
    series->node_guid = found.node->guid;
    series->port = port ? port->number : 1;
    return true;
}

static json_t *answer_history(struct question *question)
{
    json_int_t asked = number_at(question->arguments, "points");
    millis points = asked ? (millis)MIN(asked, MOST_POINTS) : USUAL_POINTS, since = 0;
    struct series series = {.topology = question->snapshot->topology,
                            .until = question->snapshot->now};
    struct label name;

    if (!question_span(question, &since, &series.until) ||
        !find_port(question, since, &series, &name))
        return NULL;
    millis start = MIN(MAX(since, link_history_start(question->history)), series.until);
    /* Any two points in a row then span more than a step, so there are not too many. */
    series.step = 2 * (series.until - start) / points;
    link_history_each(question->history, since, series.until, add_sample, &series);
    json_t *list = json_array();
    EACH(point, series.points)
        json_array_append_new(list, json_point(point));
    free(series.points.items);
    return json_pack("{s{ss so si} so? so so}", "port", "name", name.text, "node_guid",
                     json_guid(series.node_guid), "port", series.port, "peer", series.peer,
                     "history_from_ms", json_start(question->history), "points", list);
}

struct moment {
    struct question *question;
    millis time;
    json_t *map;
};

static void add_cabling(json_t *map, const struct link_list *list, const struct topology *topology)
{
    json_t *nodes = json_array(), *links = json_array();

    for (size_t i = 0; i < list->record->n_nodes; i++) {
        const Smd__ListedNode *node = list->record->nodes[i];

        json_array_append_new(nodes,
                              json_pack("[s o i i]",
                                        link_end_node_label((struct link_end){node}, topology).text,
                                        json_guid(node->guid), node->lid, node->level));
    }
    for (uint32_t i = 0; i < 2 * list->count; i++) {
        struct link_end end = link_end(list, i / 2, (int)(i % 2));

        json_array_append_new(links, json_integer(end.node_index));
        json_array_append_new(links, json_integer(end.port));
    }
    json_object_set_new(map, "nodes", nodes);
    json_object_set_new(map, "links", links);
}

static void list_if(json_t *problems, bool holds, const char *kind, uint32_t link)
{
    if (holds)
        json_array_append_new(json_object_get(problems, kind), json_integer(link));
}

static void add_problems(json_t *problems, const struct link_state *state, uint32_t link)
{
    list_if(problems, !(state->flags & LINK_UP), "down", link);
    list_if(problems, state->flags & LINK_UP && state->downs, "bounced", link);
    list_if(problems, state->flags & LINK_AVOIDED, "avoided", link);
    list_if(problems, state->flags & LINK_SLOW, "slow", link);
    list_if(problems, state->flags & LINK_CONGESTED, "congested", link);
    list_if(problems, state->errors[0] || state->errors[1], "errors", link);
    list_if(problems, state->discards[0] || state->discards[1], "discards", link);
}

static bool draw_sample(void *context, const Smd__LinkSample *sample, const struct link_list *list)
{
    struct moment *moment = context;

    if (sample->from_ms > moment->time)
        return false;
    json_t *loads = json_array(), *version = json_guid(blob_digest(list->packed));
    json_t *problems = json_pack("{s[] s[] s[] s[] s[] s[] s[]}", "down", "bounced", "avoided",
                                 "slow", "congested", "errors", "discards");
    for (uint32_t link = 0; link < list->count; link++) {
        struct link_state state = sample_link(sample, link);
        double load = fmax(state.load[0], state.load[1]);

        json_array_append_new(loads, load < 0 ? json_null() : json_integer(lround(100 * load)));
        add_problems(problems, &state, link);
    }
    moment->map = json_pack("{sI sI so so so}", "from_ms", (json_int_t)sample->from_ms, "to_ms",
                            (json_int_t)sample->to_ms, "version", version, "loads", loads,
                            "problems", problems);
    if (!json_equal(version, json_object_get(moment->question->arguments, "have")))
        add_cabling(moment->map, list, moment->question->snapshot->topology);
    return false;
}

static json_t *answer_history_map(struct question *question)
{
    struct moment moment = {question, question->snapshot->now};

    if (json_object_get(question->arguments, "at_ms"))
        moment.time = MIN(moment.time, (millis)number_at(question->arguments, "at_ms"));
    link_history_each(question->history, moment.time, moment.time, draw_sample, &moment);
    if (!moment.map)
        return refuse(question, OUTCOME_NOT_FOUND, "the history has nothing from that time");
    json_object_set_new(moment.map, "history_from_ms", json_start(question->history));
    return moment.map;
}

void serve_history(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_history, NEEDS_SUBNET | NEEDS_HISTORY);
}

void serve_history_map(void *sources, struct call *call, json_t *arguments)
{
    query_start(sources, call, answer_history_map, NEEDS_SUBNET | NEEDS_HISTORY);
}
