#include "smd/state/drains.h"

#include "base/text.h"
#include "routing/avoid.h"
#include "smd/state/records.h"

enum { PORT_NUMBERS = UINT8_MAX + 1 };

static struct record_key key_of(uint64_t node, unsigned port)
{
    return record_named(RECORD_DRAIN, "%016" PRIx64 "/%u", node, port);
}

drain_list drains_read(const struct replica *replica)
{
    mark_list marks = marks_read(replica);
    drain_list drains = {0};

    EACH(mark, marks) {
        if (!(mark->flags & PORT_DRAINED))
            continue;
        Smd__DrainRecord *story = record_read(replica, key_of(mark->near.node, mark->near.port));
        PUSH(drains,
             (struct drain){*mark, story ? story : smd__drain_record__unpack(NULL, 0, NULL)});
    }
    free(marks.items);
    return drains;
}

void drains_clear(drain_list *drains)
{
    EACH(drain, *drains)
        message_free(drain->story);
    free(drains->items);
    *drains = (drain_list){0};
}

static bool led_to(const struct drain *drain, uint64_t node, unsigned port)
{
    for (size_t i = 0; i < drain->story->n_cables; i++)
        if (drain->story->cables[i]->peer_node == node &&
            drain->story->cables[i]->peer_port == port)
            return true;
    return false;
}

bool drains_cover(const drain_list *drains, uint64_t node, unsigned port)
{
    EACH(drain, *drains) {
        const struct mark_end *near = &drain->mark.near, *far = &drain->mark.far;

        if ((near->node == node && (!near->port || near->port == port)) ||
            (far->node == node && far->port == port) || led_to(drain, node, port))
            return true;
    }
    return false;
}

bool drains_cover_port(const drain_list *drains, const struct topology *topology,
                       const struct port *port)
{
    const struct port *peer = port_peer(topology, port);

    return drains_cover(drains, port_node(topology, port)->guid, port->number) ||
           (peer && drains_cover(drains, port_node(topology, peer)->guid, peer->number));
}

static bool is_cabled(const struct topology *topology, const struct mark_end *end)
{
    const struct node *node = topology_find_node(topology, end->node);

    return node && end->port <= node->last_port &&
           (!end->port || node_port(topology, node, end->port)->peer != NONE);
}

enum drain_state drain_state(const struct drain *drain, const struct topology *topology)
{
    if (!is_cabled(topology, &drain->mark.near) && !is_cabled(topology, &drain->mark.far))
        return DRAIN_UNPLUGGED;
    return drain->story->replaces ? DRAIN_SWAPPED : DRAIN_IN_PLACE;
}

bool drain_has_expired(const struct drain *drain, millis now)
{
    return drain->story->expires_ms && drain->story->expires_ms <= now;
}

static struct cable_check check_as_drained(const struct drain *drain,
                                           const struct topology *topology)
{
    struct cable_plan *plan = NEW(struct cable_plan);

    for (size_t i = 0; i < drain->story->n_cables; i++) {
        const Smd__DrainedCable *was = drain->story->cables[i];
        struct planned_cable cable = {{{.port = was->peer_port, .guid = was->peer_node},
                                       {drain->mark.near.name, was->port, drain->mark.near.node}}};

        text_copy(cable.ends[0].device.text, sizeof(cable.ends[0].device.text), was->peer_name);
        PUSH(plan->cables, cable);
    }
    struct cable_check check = cable_check_of(plan, topology, drain->mark.near.node);
    cable_plan_free(plan);
    return check;
}

struct cable_check drain_check_cables(const struct drain *drain, const struct cable_plan *kept,
                                      const struct topology *topology)
{
    if (kept) {
        struct cable_check check = cable_check_of(kept, topology, drain->mark.near.node);

        if (check.planned)
            return check;
        cable_check_clear(&check);
    }
    return check_as_drained(drain, topology);
}

struct cable_notes {
    Smd__DrainedCable cables[PORT_NUMBERS], *pointers[PORT_NUMBERS];
    struct label names[PORT_NUMBERS];
};

/* `story` then borrows from `notes`. */
static void note_cables(Smd__DrainRecord *story, struct cable_notes *notes,
                        const struct topology *topology, const struct node *node)
{
    story->cables = notes->pointers;
    EACH_PORT_OF(port, topology, node) {
        if (!port_joins_switches(topology, port))
            continue;
        const struct port *peer = port_peer(topology, port);
        Smd__DrainedCable *cable = &notes->cables[port->number];

        smd__drained_cable__init(cable);
        notes->names[port->number] = node_label(port_node(topology, peer));
        cable->port = port->number;
        cable->peer_node = port_node(topology, peer)->guid;
        cable->peer_port = peer->number;
        cable->peer_name = notes->names[port->number].text;
        story->cables[story->n_cables++] = cable;
    }
}

/* A link's drain may have been made under a switch that has been swapped since. */
static const struct drain *find_drain(const drain_list *drains, const struct mark *place)
{
    EACH(drain, *drains) {
        const struct mark_end *known[] = {&drain->mark.near, &drain->mark.far};

        for (int i = 0; i < 2; i++)
            if ((known[i]->node == place->near.node && known[i]->port == place->near.port) ||
                (place->far.node == known[i]->node && place->far.port &&
                 known[i]->port == place->far.port))
                return drain;
    }
    return NULL;
}

bool drains_add(struct replica *replica, const struct topology *topology, const struct port *port,
                const struct drain_terms *terms)
{
    drain_list drains = drains_read(replica);
    struct mark place = mark_at(topology, port);
    const struct drain *old = find_drain(&drains, &place);
    Smd__DrainRecord story = old ? *old->story : (Smd__DrainRecord)SMD__DRAIN_RECORD__INIT;
    struct cable_notes *notes = NEW(struct cable_notes);
    char reason[LONGEST_DRAIN_REASON + 1];

    text_copy(reason, sizeof(reason), terms->reason ? terms->reason : story.reason);
    millis expires = terms->sets_expiry ? terms->expires : story.expires_ms;
    bool changed = !old || strcmp(reason, story.reason) != 0 || expires != story.expires_ms;

    story.reason = reason;
    story.expires_ms = expires;
    story.author = changed ? (char *)terms->author : story.author;
    story.since_ms = old ? story.since_ms : terms->now;
    if (!port->number && !story.n_cables)
        note_cables(&story, notes, topology, port_node(topology, port));
    if (old)
        place = old->mark;
    else
        marks_add(replica, topology, port, PORT_DRAINED);
    record_put(replica, key_of(place.near.node, place.near.port), &story.base);
    free(notes);
    drains_clear(&drains);
    return changed;
}

void drains_lift(struct replica *replica, const struct drain *drain)
{
    marks_lift(replica, &drain->mark, PORT_DRAINED);
    record_delete(replica, key_of(drain->mark.near.node, drain->mark.near.port));
}

/* A switch that is in service, and was given one of the free ports, has most of its links
 * elsewhere. */
static bool stands_in_for(const struct drain *drain, const struct topology *topology,
                          const struct node *node)
{
    unsigned links = 0, inherited = 0;

    EACH_PORT_OF(port, topology, node)
        if (port_joins_switches(topology, port)) {
            const struct port *peer = port_peer(topology, port);

            links++;
            inherited += led_to(drain, port_node(topology, peer)->guid, peer->number);
        }
    return inherited * 2 > links;
}

static const struct node *find_successor(const struct replica *replica, const struct drain *drain,
                                         const struct topology *topology)
{
    for (size_t i = 0; i < drain->story->n_cables; i++) {
        const Smd__DrainedCable *was = drain->story->cables[i];
        const struct node *neighbour = topology_find_node(topology, was->peer_node);

        if (!neighbour || was->peer_port > neighbour->last_port)
            continue;
        const struct port *port = node_port(topology, neighbour, was->peer_port);
        if (!port_joins_switches(topology, port))
            continue;
        const struct node *node = port_node(topology, port_peer(topology, port));
        if (!record_packed(replica, key_of(node->guid, 0)) && stands_in_for(drain, topology, node))
            return node;
    }
    return NULL;
}

static void pass_on(struct replica *replica, struct events *events, const struct drain *drain,
                    const struct node *successor)
{
    Smd__DrainRecord story = *drain->story;

    if (!story.replaces) {
        story.replaces = drain->mark.near.node;
        story.replaces_name = (char *)drain->mark.near.name.text;
    }
    record_delete(replica, key_of(drain->mark.near.node, 0));
    record_put(replica, key_of(successor->guid, 0), &story.base);
    marks_move(replica, &drain->mark, successor);
    events_add(events, LEVEL_INFO, "routing",
               "%s (0x%016" PRIx64 ") has taken the place of %s (0x%016" PRIx64
               "), and stays drained until `smctl undrain`",
               node_label(successor).text, successor->guid, drain->mark.near.name.text,
               drain->mark.near.node);
}

struct tidying {
    struct replica *replica;
    const drain_list *drains;
};

/* An earlier release, as master, lifts a mark and leaves its story. */
static void drop_if_lifted(void *context, const char *key, const struct blob *value)
{
    const struct tidying *tidying = context;

    EACH(drain, *tidying->drains)
        if (strcmp(key, key_of(drain->mark.near.node, drain->mark.near.port).text) == 0)
            return;
    replica_delete(tidying->replica, key);
}

void drains_review(struct replica *replica, struct events *events, const struct topology *topology,
                   millis now)
{
    drain_list drains = drains_read(replica);

    record_each_packed(replica, RECORD_DRAIN, drop_if_lifted, &(struct tidying){replica, &drains});
    EACH(drain, drains) {
        enum drain_state state = drain_state(drain, topology);
        const struct node *successor =
            state == DRAIN_UNPLUGGED ? find_successor(replica, drain, topology) : NULL;

        if (successor) {
            pass_on(replica, events, drain, successor);
        } else if (state == DRAIN_IN_PLACE && drain_has_expired(drain, now)) {
            drains_lift(replica, drain);
            events_add(events, LEVEL_INFO, "routing", "the drain of %s has expired",
                       drain->mark.near.name.text);
        }
    }
    drains_clear(&drains);
}
