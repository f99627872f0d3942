/* Following cables: by believing what was known, or by asking who is at the far end. */
#include <sys/param.h>

#include "smd/sweep/walk.h"

/* Probes wait here rather than in the SMP queue, so that one made needless by an answer from the
 * cable's other end is never sent. */
enum { PROBES_IN_FLIGHT = 128 };

void survey_plan_raise(struct survey_plan *plan, uint64_t node_guid, enum attention attention)
{
    uint32_t old = guid_map_get(&plan->nodes, node_guid);

    guid_map_put(&plan->nodes, node_guid, old == NONE ? attention : MAX(old, attention));
}

static bool path_through(const struct survey *survey, uint32_t exit, struct dr_path *path)
{
    unsigned hops = exit == NONE ? 0 : end_visit_at(survey, exit)->hops + 1U;

    if (hops > MAX_HOPS)
        return false;
    for (*path = (struct dr_path){.hops = (uint8_t)hops}; hops;
         exit = end_visit_at(survey, exit)->parent)
        path->exits[--hops] = port_at(survey, exit)->number;
    return true;
}

static void on_probe(struct survey *survey, const struct smp_reply *reply);

static void on_reply(void *context, const struct smp_reply *reply)
{
    struct survey *survey = context;

    survey->outstanding--;
    survey->replies++;
    if (reply->query->attribute == UMAD_SM_ATTR_NODE_INFO)
        on_probe(survey, reply);
    else
        inspect_on_reply(survey, reply);
    walk_advance(survey);
}

static void send_through(struct survey *survey, uint32_t exit, struct smp_query *query)
{
    path_through(survey, exit, &query->path);
    query->done = on_reply;
    query->context = survey;
    survey->outstanding++;
    smp_send(survey->request.smps, query);
}

void walk_send(struct survey *survey, uint32_t to, struct smp_query query)
{
    query.item = to;
    send_through(survey, survey->visits.items[to].parent, &query);
}

/* Silence over the old route then says nothing about what is beyond the port. */
static bool has_found_another_way(const struct survey *survey, const struct port *old,
                                  const struct dr_path *through)
{
    struct dr_path known;

    return survey->request.plan->follows_silence && survey->known_routes &&
           dr_tree_path(survey->known_routes, old, &known) &&
           (known.hops + 1 != through->hops ||
            memcmp(known.exits, through->exits, known.hops) != 0);
}

static void probe(struct survey *survey, uint32_t exit)
{
    const struct port *port = exit == NONE ? NULL : port_at(survey, exit);
    const struct port *old = port ? walk_known_port(survey, port) : NULL;
    struct smp_query query = {UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_NODE_INFO, .item = exit};

    if (port && (visit_at(survey, exit)->peer != NONE || !path_through(survey, exit, &query.path)))
        return;
    /* The far node is not known yet, so each cable gets a window of its own. */
    query.node = ~(uint64_t)exit;
    query.flags = old && old->peer != NONE ? SMP_PATIENT : 0;
    /* Nodes that are known to be silent must not hold up every survey. */
    if (old && old->flags & PORT_SILENT)
        query.flags = has_found_another_way(survey, old, &query.path) ? SMP_PATIENT : SMP_ONCE;
    survey->probes_in_flight++;
    send_through(survey, exit, &query);
}

/* NULL until the walk has come to it. */
static struct node *reached_node(const struct survey *survey, uint64_t guid)
{
    struct node *node = topology_find_node(survey->found, guid);
    const struct topology *known = survey->request.known;
    bool is_known = node && known && node_index(survey->found, node) < known->nodes.count;

    return is_known && !walk_known_node(survey, node) ? NULL : node;
}

const struct port *walk_reached_port(const struct survey *survey, uint64_t guid)
{
    uint32_t end = guid_map_get(&survey->found->port_by_guid, guid);

    return end != NONE && visit_at(survey, end)->entered && port_at(survey, end)->guid == guid
               ? port_at(survey, end)
               : NULL;
}

static void reach_known_node(struct survey *survey, uint32_t index)
{
    survey->nodes_reached += !survey->known_nodes.items[index];
    survey->known_nodes.items[index] = &survey->request.known->nodes.items[index];
}

static struct visit first_visit(const struct topology *topology, const struct port *port)
{
    return (struct visit){
        .node = port->node,
        .end = port_index(topology, port_end(topology, port)),
        .peer = NONE,
        .known_peer = port->peer,
        .was_sound = port->peer != NONE && port->state > PORT_DOWN &&
                     !(port->flags & (PORT_SILENT | PORT_DUPLICATE)),
        .attention = PROBE,
        .parent = NONE,
    };
}

static struct node *reach_node(struct survey *survey, const uint8_t *info)
{
    struct topology *found = survey->found;
    uint64_t guid = field64(info, IB_NODE_GUID_F);
    unsigned type = field(info, IB_NODE_TYPE_F), last_port = field(info, IB_NODE_NPORTS_F);
    struct node *node = topology_find_node(found, guid);

    if (node && node->type == type && node->last_port == last_port) {
        reach_known_node(survey, node_index(found, node));
        return node;
    }
    for (unsigned number = 0; node && number <= node->last_port; number++)
        visit_at(survey, node->first_port + number)->replaced = true;
    uint32_t index = topology_add_node(found, guid, type, last_port);
    node = &found->nodes.items[index];
    PUSH(survey->known_nodes, NULL);
    survey->nodes_reached++;
    EACH_PORT_OF(port, found, node)
        PUSH(survey->visits, first_visit(found, port));
    return node;
}

void walk_disconnect(struct survey *survey, uint32_t port)
{
    struct visit *visit = visit_at(survey, port);

    if (visit->peer != NONE)
        visit_at(survey, visit->peer)->peer = NONE;
    visit->peer = NONE;
}

/* Whether the port is still taken to be as it was known, with a cable that works. */
static bool is_undisturbed(const struct survey *survey, uint32_t port)
{
    return visit_at(survey, port)->was_sound && !end_visit_at(survey, port)->was_read;
}

static void connect_end(struct survey *survey, uint32_t port, uint32_t peer, bool was_probed)
{
    if (!is_undisturbed(survey, port))
        port_at(survey, port)->flags &= ~(PORT_SILENT | PORT_DUPLICATE);
    if (visit_at(survey, port)->peer != peer)
        walk_disconnect(survey, port);
    visit_at(survey, port)->peer = peer;
    visit_at(survey, port)->probed = was_probed;
}

static bool is_known_way_in(const struct survey *survey, uint32_t exit, uint32_t entry)
{
    return survey->known_routes && survey->known_routes->via[entry] == exit;
}

static void arrive(struct survey *survey, uint32_t exit, uint32_t entry, bool was_probed)
{
    struct visit *visit = end_visit_at(survey, entry);

    if (exit != NONE) {
        connect_end(survey, exit, entry, was_probed);
        connect_end(survey, entry, exit, was_probed);
    }
    if (visit->entered)
        return;
    visit->entered = true;
    visit->parent = exit;
    visit->hops = exit == NONE ? 0 : end_visit_at(survey, exit)->hops + 1;
    visit->way_is_believed = exit != NONE && (end_visit_at(survey, exit)->way_is_believed ||
                                              end_visit_at(survey, exit)->attention == BELIEVE);
    visit->attention = MAX(visit->attention, visit->suspicion);
    inspect_enter(survey, visit->end, was_probed);
}

/* Whether the cable at this port can be taken to lead where it did. */
static bool is_believable(const struct survey *survey, uint32_t index)
{
    const struct visit *visit = end_visit_at(survey, index);
    const struct port *port = port_at(survey, index);

    if (is_undisturbed(survey, index))
        return true;
    if (visit_at(survey, index)->known_peer == NONE || visit->attention == PROBE ||
        port->state <= PORT_DOWN)
        return false;
    /* A link that has been down is in Init until a master takes it further. */
    return !visit->was_read || (port->state == walk_known_port(survey, port)->state &&
                                (port->state == PORT_ACTIVE || survey->request.plan->just_seen));
}

static void believe(struct survey *survey, uint32_t exit)
{
    uint32_t entry = visit_at(survey, exit)->known_peer;
    const struct visit *far = end_visit_at(survey, entry);

    if (visit_at(survey, exit)->peer != NONE || visit_at(survey, entry)->peer != NONE ||
        far->replaced || (far->settled && !is_believable(survey, entry)) ||
        (!far->entered && end_visit_at(survey, exit)->hops == MAX_HOPS))
        return;
    reach_known_node(survey, far->node);
    survey->ends_found_again += !far->entered;
    arrive(survey, exit, entry, false);
}

/* Two places claim one port: a duplicate GUID, or a cable that moved meanwhile. Only a second look
 * at both tells which. */
static void on_conflict(struct survey *survey, struct port *exit, const struct port *claimed)
{
    const struct port *old = walk_known_port(survey, exit);
    uint32_t rival = visit_at(survey, port_index(survey->found, claimed))->peer;
    const struct port *involved[] = {exit, claimed, rival == NONE ? NULL : port_at(survey, rival)};

    exit->flags |= PORT_DUPLICATE;
    exit->twin_node = port_node(survey->found, claimed)->guid;
    exit->twin_port = claimed->number;
    for (size_t i = 0; i < COUNT_OF(involved) && !(old && old->flags & PORT_DUPLICATE); i++)
        if (involved[i])
            survey_plan_raise(&survey->again, port_node(survey->found, involved[i])->guid, PROBE);
}

static bool is_sane(const uint8_t *info, bool is_own)
{
    unsigned type = field(info, IB_NODE_TYPE_F), ports = field(info, IB_NODE_NPORTS_F);
    unsigned entry = field(info, IB_NODE_LOCAL_PORT_F);

    return field64(info, IB_NODE_GUID_F) && field64(info, IB_NODE_PORT_GUID_F) &&
           type >= NODE_ADAPTER && type <= NODE_ROUTER && ports < NO_ROUTE && entry <= ports &&
           (entry || (is_own && type == NODE_SWITCH));
}

/* The port, already found, that contradicts this NodeInfo from beyond `exit`; or NULL. */
static const struct port *contradiction(const struct survey *survey, uint32_t exit,
                                        const uint8_t *info)
{
    const struct topology *found = survey->found;
    const struct node *node = reached_node(survey, field64(info, IB_NODE_GUID_F));
    const struct port *namesake = walk_reached_port(survey, field64(info, IB_NODE_PORT_GUID_F));

    if (!node)
        return namesake;
    if (node->type != field(info, IB_NODE_TYPE_F) ||
        node->last_port != field(info, IB_NODE_NPORTS_F))
        return node_port(found, node, 0);
    const struct port *entry = node_port(found, node, field(info, IB_NODE_LOCAL_PORT_F));
    const struct visit *visit = end_visit_at(survey, port_index(found, entry));
    uint32_t peer = visit_at(survey, port_index(found, entry))->peer;
    if (namesake && namesake != port_end(found, entry))
        return namesake;
    if (peer == NONE)
        return port_index(found, entry) == exit ||
                       (visit->settled && visit->was_read && entry->state <= PORT_DOWN)
                   ? entry
                   : NULL;
    return peer == exit ? NULL : entry;
}

/* Nothing that was known of a port holds under another GUID. */
static void name_end(struct survey *survey, uint32_t end, uint64_t guid)
{
    struct port *port = port_at(survey, end);

    if (port->guid == guid) {
        survey->ends_found_again++;
        return;
    }
    *port = (struct port){.node = port->node, .peer = port->peer, .number = port->number};
    topology_name_port(survey->found, port, guid);
    visit_at(survey, end)->attention = PROBE;
    visit_at(survey, end)->was_sound = false;
    survey->has_new_ends = true;
}

static void on_probe(struct survey *survey, const struct smp_reply *reply)
{
    uint32_t exit = reply->query->item;
    const uint8_t *info = reply->data;

    survey->probes_in_flight--;
    if (reply->outcome != SMP_OK || !is_sane(info, exit == NONE)) {
        if (exit != NONE && visit_at(survey, exit)->peer == NONE)
            port_at(survey, exit)->flags |= PORT_SILENT;
        return;
    }
    const struct port *claimed = contradiction(survey, exit, info);
    if (claimed) {
        on_conflict(survey, port_at(survey, exit), claimed);
        return;
    }
    struct node *node =
        reached_node(survey, field64(info, IB_NODE_GUID_F)) ?: reach_node(survey, info);
    node_set_info(node, info);
    uint32_t entry = node->first_port + field(info, IB_NODE_LOCAL_PORT_F);
    if (!end_visit_at(survey, entry)->entered)
        name_end(survey, visit_at(survey, entry)->end,
                 exit == NONE ? survey->request.own_guid : field64(info, IB_NODE_PORT_GUID_F));
    arrive(survey, exit, entry, true);
}

/* Also has the way there checked. If that starts with an idle cable, the cable waits no longer. */
static void suspect(struct survey *survey, uint32_t port, enum attention attention)
{
    if (port == NONE || end_visit_at(survey, port)->entered)
        return;
    for (; port != NONE && !end_visit_at(survey, port)->entered;
         attention = CHECK, port = survey->known_routes->via[port])
        end_visit_at(survey, port)->suspicion =
            MAX(end_visit_at(survey, port)->suspicion, attention);
    if (port != NONE && end_visit_at(survey, port)->settled && is_believable(survey, port))
        PUSH(survey->believed, port);
}

/* The far end of a lost cable has changed too, and reading it now spares a second survey. A switch
 * that has lost its way in may be dead, which its neighbours can tell without a timeout. */
static void suspect_far_end(struct survey *survey, uint32_t exit)
{
    const struct topology *known = survey->request.known;
    uint32_t entry = visit_at(survey, exit)->known_peer;

    suspect(survey, entry, READ);
    if (entry == NONE || !is_known_way_in(survey, exit, entry))
        return;
    EACH_PORT_OF(port, known, port_node(known, &known->ports.items[entry]))
        if (port->peer != NONE && node_is_switch(port_node(known, port_peer(known, port))))
            suspect(survey, port->peer, CHECK);
}

static void follow_cable(struct survey *survey, uint32_t exit)
{
    const struct visit *cable = visit_at(survey, exit), *visit = end_visit_at(survey, exit);

    if (is_believable(survey, exit)) {
        PUSH(*(is_known_way_in(survey, exit, cable->known_peer) ? &survey->believed
                                                                : &survey->side_cables),
             exit);
        return;
    }
    /* The other end may have believed in this cable; the way in has just been shown to work. */
    if (!cable->probed && cable->peer != visit->parent)
        walk_disconnect(survey, exit);
    if (!visit->was_read)
        return;
    const struct port *old = walk_known_port(survey, port_at(survey, exit));
    if (port_at(survey, exit)->state > PORT_DOWN)
        PUSH(*(old && old->flags & PORT_DUPLICATE ? &survey->late_probes : &survey->probes), exit);
    else if (survey->known_routes)
        suspect_far_end(survey, exit);
}

void walk_settle(struct survey *survey, uint32_t end)
{
    visit_at(survey, end)->settled = true;
    if (visit_at(survey, end)->parent == NONE && port_at(survey, end)->number)
        follow_cable(survey, end);
    for (uint32_t port = end + 1; port < survey->visits.count && visit_at(survey, port)->end == end;
         port++)
        follow_cable(survey, port);
}

static void release(struct survey *survey)
{
    timer_stop(&survey->turn);
    dr_tree_free(survey->known_routes);
    free(survey->visits.items);
    free(survey->known_nodes.items);
    free(survey->believed.items);
    free(survey->idle_cables.items);
    free(survey->side_cables.items);
    free(survey->probes.items);
    free(survey->late_probes.items);
    free(survey->to_announce.items);
    free(survey->announced.items);
    free(survey);
}

static void deliver(void *context)
{
    struct survey *survey = context;
    struct survey_request request = survey->request;
    struct survey_result result = {survey->found, survey->again};

    release(survey);
    request.done(request.context, result);
}

static void put_in_order(void *context)
{
    struct survey *survey = context;

    topology_finish(survey->found, survey->request.own_guid);
}

static void discard(struct survey *survey)
{
    topology_free(survey->found);
    guid_map_clear(&survey->again.nodes);
    release(survey);
}

static void on_ordered(void *context)
{
    struct survey *survey = context;

    if (survey->is_cancelled)
        discard(survey);
    else
        deliver(survey);
}

static void take_next_turn(struct survey *survey, callback *step)
{
    timer_stop(&survey->turn);
    timer_init(&survey->turn, survey->request.loop, step, survey);
    timer_start(&survey->turn, 0);
}

static void finish(void *context)
{
    struct survey *survey = context;

    survey->is_offloaded = !walk_finish(survey);
    if (survey->is_offloaded)
        loop_offload(survey->request.loop, put_in_order, on_ordered, survey);
    else
        take_next_turn(survey, deliver);
}

static void take_main_cable(struct survey *survey, uint32_t exit)
{
    const struct visit *far = end_visit_at(survey, visit_at(survey, exit)->known_peer);

    if (far->attention == BELIEVE && far->suspicion == BELIEVE)
        PUSH(survey->idle_cables, exit);
    else
        believe(survey, exit);
}

static void take_side_cable(struct survey *survey)
{
    uint32_t exit = survey->side_cables.items[survey->next_side_cable++];
    uint32_t entry = visit_at(survey, exit)->known_peer;

    if (!end_visit_at(survey, entry)->entered)
        survey->last_side_entry = entry;
    believe(survey, exit);
}

static uint32_t known_parent_node(const struct survey *survey, uint32_t port)
{
    uint32_t via = survey->known_routes->via[port];

    return via == NONE ? NONE : visit_at(survey, via)->node;
}

/* Nodes that hung from the same switch do not lie on each other's known routes, so they need not
 * wait for each other's reads. */
static bool can_take_side_cable_now(const struct survey *survey)
{
    if (survey->next_side_cable == survey->side_cables.count || survey->lost_way)
        return false;
    if (!survey->outstanding)
        return true;
    if (!survey->known_routes || survey->last_side_entry == NONE)
        return false;
    uint32_t entry =
        visit_at(survey, survey->side_cables.items[survey->next_side_cable])->known_peer;
    return end_visit_at(survey, entry)->settled ||
           known_parent_node(survey, entry) == known_parent_node(survey, survey->last_side_entry);
}

/* Cables to nodes of which nothing is asked wait for the reads, which may bring those nodes under
 * suspicion; but a probe must find them in place. Side cables wait until nothing else is left, so
 * that a node is entered by its shortest known route, whose switches have been checked first.
 * Suspected duplicates come last of all, so that the node that had the GUID keeps it. */
void walk_advance(struct survey *survey)
{
    for (;;) {
        bool has_probes = survey->next_probe < survey->probes.count;

        if (survey->next_believed < survey->believed.count)
            take_main_cable(survey, survey->believed.items[survey->next_believed++]);
        else if (survey->next_idle_cable < survey->idle_cables.count &&
                 (!survey->outstanding || has_probes || survey->probes_in_flight))
            believe(survey, survey->idle_cables.items[survey->next_idle_cable++]);
        else if (has_probes && survey->probes_in_flight < PROBES_IN_FLIGHT)
            probe(survey, survey->probes.items[survey->next_probe++]);
        else if (can_take_side_cable_now(survey))
            take_side_cable(survey);
        else if (survey->outstanding)
            return;
        else if (survey->next_late_probe < survey->late_probes.count)
            probe(survey, survey->late_probes.items[survey->next_late_probe++]);
        else
            break;
    }
    take_next_turn(survey, finish);
}

static void begin(void *context)
{
    probe(context, NONE);
}

/* A node is reached through others, and any of those may be what has changed. */
static void check_the_way(struct survey *survey, uint32_t port)
{
    while ((port = survey->known_routes->via[port]) != NONE)
        end_visit_at(survey, port)->attention = MAX(end_visit_at(survey, port)->attention, CHECK);
}

/* What was known stays where it was, so that a walk which finds little changed has little to do. */
static void start_from_known(struct survey *survey)
{
    const struct topology *known = survey->request.known;
    const struct port *origin = topology_find_port(known, survey->request.own_guid);
    port_list of_interest = {0};

    survey->known_routes = origin ? dr_tree_new(known, origin) : NULL;
    survey->found = topology_copy(known);
    survey->known_nodes.items = NEW_ARRAY(const struct node *, known->nodes.count);
    survey->known_nodes.count = survey->known_nodes.capacity = known->nodes.count;
    survey->visits.items = xrealloc(NULL, known->ports.count, sizeof(struct visit));
    survey->visits.count = survey->visits.capacity = known->ports.count;
    EACH_PORT(port, known) {
        struct visit *visit = visit_at(survey, port_index(known, port));

        *visit = first_visit(known, port);
        if (!port_is_end(port))
            continue;
        survey->known_ends++;
        visit->attention = inspect_planned_attention(survey, port);
        if (visit->attention > survey->request.plan->switches || port_node(known, port)->doubts)
            PUSH(of_interest, port_index(known, port));
    }
    EACH(end, of_interest)
        if (origin && survey->request.checks_the_way)
            check_the_way(survey, *end);
    free(of_interest.items);
    EACH_NODE(node, survey->found) {
        if (node->doubts & DOUBT_BLOCKS)
            blob_replace(&node->blocks, NULL);
        node->doubts &= DOUBT_LFT | DOUBT_AUDIT;
    }
}

struct survey *survey_start(const struct survey_request *request)
{
    struct survey *survey = NEW(struct survey);

    survey->request = *request;
    survey->last_side_entry = NONE;
    if (request->known)
        start_from_known(survey);
    else
        survey->found = topology_new();
    take_next_turn(survey, begin);
    return survey;
}

void survey_cancel(struct survey *survey)
{
    smps_cancel(survey->request.smps, survey);
    if (survey->request.replica)
        replica_cancel_barriers(survey->request.replica, survey);
    survey->is_cancelled = true;
    if (!survey->is_offloaded)
        discard(survey);
}

size_t survey_nodes_found(const struct survey *survey)
{
    return survey->nodes_reached;
}

size_t survey_replies(const struct survey *survey)
{
    return survey->replies;
}
