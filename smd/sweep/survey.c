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

static struct port *port_at(const struct survey *survey, uint32_t index)
{
    return &survey->found->ports.items[index];
}

static struct visit *visit_of(const struct survey *survey, const struct port *port)
{
    return &survey->visits.items[port_index(survey->found, port_end(survey->found, port))];
}

static const struct node *find_known_node(const struct topology *known, const struct node *node)
{
    const struct node *old = known ? topology_find_node(known, node->guid) : NULL;

    return old && old->type == node->type && old->last_port == node->last_port ? old : NULL;
}

static const struct port *known_peer(const struct survey *survey, const struct port *port)
{
    const struct port *old = walk_known_port(survey, port);

    return old ? port_peer(survey->request.known, old) : NULL;
}

static bool path_through(const struct survey *survey, uint32_t exit, struct dr_path *path)
{
    struct dr_path backwards = {0};

    for (; exit != NONE; exit = visit_of(survey, port_at(survey, exit))->parent)
        if (!dr_path_extend(&backwards, port_at(survey, exit)->number))
            return false;
    for (*path = (struct dr_path){0}; backwards.hops;)
        dr_path_extend(path, backwards.exits[--backwards.hops]);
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

static void probe(struct survey *survey, uint32_t exit)
{
    const struct port *port = exit == NONE ? NULL : port_at(survey, exit);
    const struct port *old = port ? walk_known_port(survey, port) : NULL;
    struct smp_query query = {UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_NODE_INFO, .item = exit};

    if (port && (port->peer != NONE || !path_through(survey, exit, &query.path)))
        return;
    /* The far node is not known yet, so each cable gets a window of its own. */
    query.node = ~(uint64_t)exit;
    query.flags = old && old->peer != NONE ? SMP_PATIENT : 0;
    /* Nodes that are known to be silent must not hold up every survey. */
    if (old && old->flags & PORT_SILENT)
        query.flags = SMP_ONCE;
    survey->probes_in_flight++;
    send_through(survey, exit, &query);
}

static uint32_t add_node(struct survey *survey, uint64_t guid, unsigned type, unsigned last_port)
{
    uint32_t index = topology_add_node(survey->found, guid, type, last_port);
    struct node *node = &survey->found->nodes.items[index];
    const struct node *old = find_known_node(survey->request.known, node);

    PUSH(survey->known_nodes, old);
    while (survey->visits.count < survey->found->ports.count)
        PUSH(survey->visits, (struct visit){.parent = NONE});
    if (old) {
        memcpy(node->info, old->info, NODE_INFO_SIZE);
        memcpy(node->switch_info, old->switch_info, SWITCH_INFO_SIZE);
        memcpy(node->name, old->name, DESCRIPTION_SIZE);
        memcpy(node->description, old->description, DESCRIPTION_SIZE);
        node->lft = blob_ref(old->lft);
        node->blocks = old->doubts & DOUBT_BLOCKS ? NULL : blob_ref(old->blocks);
        node->refusals = blob_ref(old->refusals);
        node->doubts = old->doubts & (DOUBT_LFT | DOUBT_AUDIT);
    }
    return index;
}

static void arrive(struct survey *survey, uint32_t exit, struct port *entry, uint64_t port_guid,
                   bool was_probed)
{
    struct port *end = port_end(survey->found, entry);
    struct visit *visit = visit_of(survey, end);

    if (exit != NONE) {
        topology_connect(survey->found, port_at(survey, exit), entry);
        port_at(survey, exit)->flags &= ~(PORT_SILENT | PORT_DUPLICATE);
        entry->flags &= ~(PORT_SILENT | PORT_DUPLICATE);
        survey->visits.items[exit].probed = was_probed;
        survey->visits.items[port_index(survey->found, entry)].probed = was_probed;
    }
    if (visit->entered)
        return;
    *visit = (struct visit){.parent = exit, .entered = true, .probed = visit->probed};
    topology_name_port(survey->found, end, port_guid);
    inspect_enter(survey, port_index(survey->found, end), was_probed);
}

/* Whether the cable at this port can be taken to lead where it did. */
static bool is_believable(const struct survey *survey, const struct port *port)
{
    const struct visit *visit = visit_of(survey, port);
    const struct port *old = walk_known_port(survey, port);

    if (!old || old->peer == NONE || visit->attention == PROBE || port->state <= PORT_DOWN)
        return false;
    /* A link that has been down is in Init until a master takes it further. */
    return !visit->was_read || (port->state == old->state &&
                                (port->state == PORT_ACTIVE || survey->request.plan->just_seen));
}

static void believe(struct survey *survey, uint32_t exit)
{
    const struct topology *known = survey->request.known;
    const struct port *far = known_peer(survey, port_at(survey, exit));
    const struct node *old = port_node(known, far);
    uint32_t index = guid_map_get(&survey->found->node_by_guid, old->guid);

    if (port_at(survey, exit)->peer != NONE)
        return;
    if (index == NONE && !path_through(survey, exit, &(struct dr_path){0}))
        return;
    if (index == NONE)
        index = add_node(survey, old->guid, old->type, old->last_port);
    const struct node *node = &survey->found->nodes.items[index];
    if (walk_known_node(survey, node) != old)
        return;
    struct port *entry = node_port(survey->found, node, far->number);
    if (entry->peer == NONE && (!visit_of(survey, entry)->settled || is_believable(survey, entry)))
        arrive(survey, exit, entry, port_end(known, far)->guid, false);
}

/* Two places claim one port: a duplicate GUID, or a cable that moved meanwhile. Only a second look
 * at both tells which. */
static void on_conflict(struct survey *survey, struct port *exit, const struct port *claimed)
{
    const struct port *old = walk_known_port(survey, exit);
    const struct port *involved[] = {exit, claimed, port_peer(survey->found, claimed)};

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
    const struct node *node = topology_find_node(found, field64(info, IB_NODE_GUID_F));
    const struct port *namesake = topology_find_port(found, field64(info, IB_NODE_PORT_GUID_F));

    if (!node)
        return namesake;
    if (node->type != field(info, IB_NODE_TYPE_F) ||
        node->last_port != field(info, IB_NODE_NPORTS_F))
        return node_port(found, node, 0);
    const struct port *entry = node_port(found, node, field(info, IB_NODE_LOCAL_PORT_F));
    const struct visit *visit = visit_of(survey, entry);
    if (namesake && namesake != port_end(found, entry))
        return namesake;
    if (entry->peer == NONE)
        return port_index(found, entry) == exit ||
                       (visit->settled && visit->was_read && entry->state <= PORT_DOWN)
                   ? entry
                   : NULL;
    return entry->peer == exit ? NULL : entry;
}

static void on_probe(struct survey *survey, const struct smp_reply *reply)
{
    uint32_t exit = reply->query->item;
    const uint8_t *info = reply->data;

    survey->probes_in_flight--;
    if (reply->outcome != SMP_OK || !is_sane(info, exit == NONE)) {
        if (exit != NONE && port_at(survey, exit)->peer == NONE)
            port_at(survey, exit)->flags |= PORT_SILENT;
        return;
    }
    const struct port *claimed = contradiction(survey, exit, info);
    if (claimed) {
        on_conflict(survey, port_at(survey, exit), claimed);
        return;
    }
    uint32_t index = guid_map_get(&survey->found->node_by_guid, field64(info, IB_NODE_GUID_F));
    if (index == NONE)
        index = add_node(survey, field64(info, IB_NODE_GUID_F), field(info, IB_NODE_TYPE_F),
                         field(info, IB_NODE_NPORTS_F));
    struct node *node = &survey->found->nodes.items[index];
    node_set_info(node, info);
    arrive(survey, exit, node_port(survey->found, node, field(info, IB_NODE_LOCAL_PORT_F)),
           exit == NONE ? survey->request.own_guid : field64(info, IB_NODE_PORT_GUID_F), true);
}

static void follow_cable(struct survey *survey, struct port *port)
{
    uint32_t index = port_index(survey->found, port);
    const struct visit *visit = visit_of(survey, port);
    const struct port *old = walk_known_port(survey, port);

    if (is_believable(survey, port)) {
        bool is_main = survey->known_routes &&
                       dr_tree_parent(survey->known_routes, known_peer(survey, port)) == old;

        PUSH(*(is_main ? &survey->believed : &survey->side_cables), index);
        return;
    }
    /* The other end may have believed in this cable; the way in has just been shown to work. */
    if (!survey->visits.items[index].probed && port->peer != visit->parent)
        topology_disconnect(survey->found, port);
    if (port->state > PORT_DOWN && visit->was_read)
        PUSH(*(old && old->flags & PORT_DUPLICATE ? &survey->late_probes : &survey->probes), index);
}

void walk_settle(struct survey *survey, uint32_t end)
{
    const struct node *node = port_node(survey->found, port_at(survey, end));

    survey->visits.items[end].settled = true;
    if (!node_is_switch(node) && survey->visits.items[end].parent == NONE)
        follow_cable(survey, port_at(survey, end));
    EACH_PORT_OF(port, survey->found, node)
        if (port->number && node_is_switch(node))
            follow_cable(survey, port);
}

/* It may be only the way in that has failed, so the switch's other cables are tried next. */
static void ask_neighbours_again(struct survey *survey, const struct node *node)
{
    EACH_PORT_OF(port, survey->found, node) {
        const struct port *now = port_peer(survey->found, port), *peer = known_peer(survey, port);

        if (now && node_is_switch(port_node(survey->found, now)))
            survey_plan_raise(&survey->again, port_node(survey->found, now)->guid, READ);
        if (peer && node_is_switch(port_node(survey->request.known, peer)))
            survey_plan_raise(&survey->again, port_node(survey->request.known, peer)->guid, READ);
    }
}

static void drop_failed(struct survey *survey, struct port *end)
{
    uint32_t parent = visit_of(survey, end)->parent;

    for (uint32_t exit = parent; exit != NONE;) {
        const struct visit *above = visit_of(survey, port_at(survey, exit));

        survey->lost_way |= above->attention == BELIEVE;
        exit = above->parent;
    }
    if (end->number == 0)
        ask_neighbours_again(survey, port_node(survey->found, end));
    EACH_PORT_OF(port, survey->found, port_node(survey->found, end))
        if (port == end || end->number == 0)
            topology_disconnect(survey->found, port);
    if (parent != NONE)
        port_at(survey, parent)->flags |= PORT_SILENT;
}

static bool cable_changed(const struct survey *survey, const struct port *port)
{
    const struct port *peer = port_peer(survey->found, port), *old = known_peer(survey, port);

    if (!peer || !old)
        return peer != old && !(port->flags & PORT_SILENT);
    return walk_known_port(survey, peer) != old ||
           (peer->state < old->state && port->state > peer->state);
}

/* A node that was only believed is read once its neighbour shows that a cable of theirs changed. */
static void plan_follow_up(struct survey *survey)
{
    EACH_PORT(port, survey->found) {
        const struct visit *visit = visit_of(survey, port);

        if (visit->settled && (visit->was_read ? survey->lost_way : cable_changed(survey, port)))
            survey_plan_raise(&survey->again, port_node(survey->found, port)->guid,
                              MAX(visit->attention, READ));
    }
    if (survey->lost_way)
        survey->again.switches = CHECK;
}

static void release(struct survey *survey)
{
    timer_stop(&survey->start);
    dr_tree_free(survey->known_routes);
    free(survey->visits.items);
    free(survey->known_nodes.items);
    free(survey->believed.items);
    free(survey->side_cables.items);
    free(survey->probes.items);
    free(survey->late_probes.items);
    free(survey->to_announce.items);
    free(survey->announced.items);
    free(survey);
}

static void finish(struct survey *survey)
{
    struct survey_request request = survey->request;
    bool is_useful = topology_find_port(survey->found, request.own_guid);

    EACH_PORT(port, survey->found)
        if (survey->visits.items[port_index(survey->found, port)].failed) {
            drop_failed(survey, port);
            is_useful &= port->guid != request.own_guid;
        }
    plan_follow_up(survey);
    struct survey_result result = {survey->found, survey->again};
    if (is_useful && !survey->lost_way) {
        topology_finish(result.topology, request.own_guid);
    } else {
        topology_free(result.topology);
        result.topology = NULL;
    }
    release(survey);
    request.done(request.context, result);
}

/* Side cables wait until nothing else is left, so that a node is entered by its shortest known
 * route, whose switches have been checked first. Suspected duplicates come last of all, so that
 * the node that had the GUID keeps it. */
void walk_advance(struct survey *survey)
{
    for (;;) {
        if (survey->next_believed < survey->believed.count)
            believe(survey, survey->believed.items[survey->next_believed++]);
        else if (survey->next_probe < survey->probes.count &&
                 survey->probes_in_flight < PROBES_IN_FLIGHT)
            probe(survey, survey->probes.items[survey->next_probe++]);
        else if (survey->outstanding)
            return;
        else if (survey->next_side_cable < survey->side_cables.count)
            believe(survey, survey->side_cables.items[survey->next_side_cable++]);
        else if (survey->next_late_probe < survey->late_probes.count)
            probe(survey, survey->late_probes.items[survey->next_late_probe++]);
        else
            break;
    }
    finish(survey);
}

static void begin(void *context)
{
    probe(context, NONE);
}

struct survey *survey_start(const struct survey_request *request)
{
    struct survey *survey = NEW(struct survey);
    const struct port *origin =
        request->known ? topology_find_port(request->known, request->own_guid) : NULL;

    survey->request = *request;
    survey->found = topology_new();
    survey->known_routes = origin ? dr_tree_new(request->known, origin, NULL) : NULL;
    timer_init(&survey->start, request->loop, begin, survey);
    timer_start(&survey->start, 0);
    return survey;
}

void survey_cancel(struct survey *survey)
{
    smps_cancel(survey->request.smps, survey);
    if (survey->request.replica)
        replica_cancel_barriers(survey->request.replica, survey);
    topology_free(survey->found);
    guid_map_clear(&survey->again.nodes);
    release(survey);
}

size_t survey_nodes_found(const struct survey *survey)
{
    return survey->found->nodes.count;
}

size_t survey_replies(const struct survey *survey)
{
    return survey->replies;
}
