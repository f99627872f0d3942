/* The end of a survey: dropping what did not answer, and deciding what needs a second look. */
#include <sys/param.h>

#include "fabric/speeds.h"
#include "smd/sweep/walk.h"

static const struct node *node_at(const struct survey *survey, uint32_t port)
{
    return &survey->found->nodes.items[visit_at(survey, port)->node];
}

/* It may be only the way in that has failed, so the switch's other cables are tried next. */
static void ask_neighbours_again(struct survey *survey, uint32_t port)
{
    const uint32_t peers[] = {visit_at(survey, port)->peer, visit_at(survey, port)->known_peer};

    for (size_t i = 0; i < COUNT_OF(peers); i++)
        if (peers[i] != NONE && node_is_switch(node_at(survey, peers[i])))
            survey_plan_raise(&survey->again, node_at(survey, peers[i])->guid, READ);
}

static void drop_failed(struct survey *survey, uint32_t end)
{
    uint32_t parent = visit_at(survey, end)->parent;

    for (uint32_t port = end; port < survey->visits.count && visit_at(survey, port)->end == end;
         port++) {
        if (port != end)
            ask_neighbours_again(survey, port);
        walk_disconnect(survey, port);
    }
    if (parent != NONE)
        port_at(survey, parent)->flags |= PORT_SILENT;
}

static bool cable_changed(const struct survey *survey, uint32_t index)
{
    const struct visit *cable = visit_at(survey, index);
    const struct port *port = port_at(survey, index);

    if (cable->peer == NONE || cable->known_peer == NONE)
        return cable->peer != cable->known_peer && !(port->flags & PORT_SILENT);
    if (cable->peer != cable->known_peer)
        return true;
    const struct port *peer = port_at(survey, cable->peer);
    return end_visit_at(survey, cable->peer)->was_read &&
           peer->state < walk_known_port(survey, peer)->state && port->state > peer->state;
}

/* A node that has just fallen silent is asked once more, since the way there may have broken. */
static bool has_fallen_silent(const struct survey *survey, uint32_t index)
{
    const struct visit *cable = visit_at(survey, index);

    return cable->was_sound && cable->peer == NONE && port_at(survey, index)->flags & PORT_SILENT;
}

/* A node that was only believed is read once its neighbour shows that a cable of theirs changed. */
static void finish_port(struct survey *survey, uint32_t index)
{
    const struct visit *cable = visit_at(survey, index), *visit = end_visit_at(survey, index);
    struct port *port = port_at(survey, index);

    if (cable->peer != cable->known_peer)
        port->peer = cable->peer;
    if (visit->was_read)
        port->mbps = port_mbps(survey->found, port);
    if (survey->lost_way ? visit->was_read
                         : visit->settled && !visit->was_read && cable_changed(survey, index))
        survey_plan_raise(&survey->again, node_at(survey, index)->guid,
                          MAX(visit->attention, READ));
    if (has_fallen_silent(survey, index)) {
        survey_plan_raise(&survey->again, node_at(survey, index)->guid, READ);
        survey->again.follows_silence = true;
    }
}

/* The walk is thrown away, so the next one must do what was asked of this one. */
static void plan_afresh(struct survey *survey)
{
    survey->again.switches = MAX(survey->request.plan->switches, CHECK);
    EACH_NODE(node, survey->found) {
        uint32_t asked = guid_map_get(&survey->request.plan->nodes, node->guid);

        if (asked != NONE)
            survey_plan_raise(&survey->again, node->guid, asked);
    }
}

/* Whether the known end ports, and no others, each still hang from the cable that led to them. The
 * topology is then as finished as the known one was. */
static bool has_kept_its_shape(const struct survey *survey)
{
    EACH(visit, survey->visits)
        if (visit->failed ||
            (visit->parent != NONE &&
             (visit_at(survey, visit->parent)->peer == NONE ||
              visit_at(survey, visit_at(survey, visit->parent)->peer)->end != visit->end)))
            return false;
    return !survey->has_new_ends && survey->ends_found_again == survey->known_ends;
}

bool walk_finish(struct survey *survey)
{
    const struct port *own = walk_reached_port(survey, survey->request.own_guid);
    struct topology *found = survey->found;

    survey->again.follows_silence = survey->request.plan->follows_silence;
    for (uint32_t end = 0; end < survey->visits.count; end++)
        if (visit_at(survey, end)->failed)
            drop_failed(survey, end);
    for (uint32_t port = 0; port < survey->visits.count; port++)
        finish_port(survey, port);
    if (survey->lost_way)
        plan_afresh(survey);
    if (!own || visit_at(survey, port_index(found, own))->failed || survey->lost_way) {
        topology_free(found);
        survey->found = NULL;
    }
    return !survey->found || has_kept_its_shape(survey);
}
