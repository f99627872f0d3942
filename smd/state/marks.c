#include "smd/state/marks.h"

#include "base/text.h"
#include "proto/subnet.pb-c.h"
#include "routing/avoid.h"
#include "smd/state/records.h"

static void read_mark(void *context, const char *key, const void *message)
{
    mark_list *list = context;
    const Smd__MarkRecord *record = message;

    struct mark mark = {{record_key_guid(key), (unsigned)strtoul(strrchr(key, '/') + 1, NULL, 10)},
                        {record->peer_node, record->peer_port},
                        (record->drained ? PORT_DRAINED : 0) |
                            (record->flapping ? PORT_FLAPPING : 0)};
    text_copy(mark.near.name.text, sizeof(mark.near.name.text), record->name);
    text_copy(mark.far.name.text, sizeof(mark.far.name.text), record->peer_name);
    PUSH(*list, mark);
}

static int by_place(const void *a, const void *b)
{
    const struct mark_end *left = a, *right = b;

    return left->node != right->node ? COMPARE(left->node, right->node)
                                     : COMPARE(left->port, right->port);
}

mark_list marks_read(const struct replica *replica)
{
    mark_list list = {0};

    record_each(replica, RECORD_MARK, read_mark, &list);
    SORT(list, by_place);
    return list;
}

static void write_mark(struct replica *replica, const struct mark *mark)
{
    Smd__MarkRecord record = SMD__MARK_RECORD__INIT;
    struct record_key key =
        record_named(RECORD_MARK, "%016" PRIx64 "/%u", mark->near.node, mark->near.port);

    record.drained = !!(mark->flags & PORT_DRAINED);
    record.flapping = !!(mark->flags & PORT_FLAPPING);
    record.peer_node = mark->far.node;
    record.peer_port = mark->far.port;
    record.name = (char *)mark->near.name.text;
    record.peer_name = (char *)mark->far.name.text;
    record_put(replica, key, mark->flags ? &record.base : NULL);
}

static struct mark_end end_of(const struct topology *topology, const struct port *port)
{
    const struct node *node = port_node(topology, port);

    return (struct mark_end){node->guid, port->number,
                             port->number ? port_label(topology, port) : node_label(node)};
}

struct mark mark_at(const struct topology *topology, const struct port *port)
{
    const struct port *peer = port_peer(topology, port);
    struct mark mark = {end_of(topology, peer && peer < port ? peer : port)};

    if (peer)
        mark.far = end_of(topology, peer < port ? port : peer);
    return mark;
}

void marks_add(struct replica *replica, const struct topology *topology, const struct port *port,
               unsigned flag)
{
    struct mark mark = mark_at(topology, port);
    mark_list marks = marks_read(replica);

    mark.flags = flag;
    EACH(old, marks)
        mark.flags |= by_place(old, &mark) == 0 ? old->flags : 0;
    write_mark(replica, &mark);
    free(marks.items);
}

void marks_lift(struct replica *replica, const struct mark *mark, unsigned flag)
{
    write_mark(replica, &(struct mark){mark->near, mark->far, mark->flags & ~flag});
}

void marks_move(struct replica *replica, const struct mark *mark, const struct node *to)
{
    marks_lift(replica, mark, mark->flags);
    write_mark(replica, &(struct mark){{to->guid, 0, node_label(to)}, .flags = mark->flags});
}

/* False if there is no such port. */
static bool apply_at(struct topology *topology, const struct mark_end *end, unsigned flags)
{
    const struct node *node = topology_find_node(topology, end->node);

    if (!node || end->port > node->last_port)
        return false;
    avoid_flag(topology, node_port(topology, node, end->port), flags);
    return true;
}

void marks_apply(const struct replica *replica, struct topology *topology)
{
    mark_list marks = marks_read(replica);

    EACH_PORT(port, topology)
        port->flags &= ~(PORT_DRAINED | PORT_FLAPPING);
    /* A link stays drained when the switch at either end is swapped. */
    EACH(mark, marks)
        if (!apply_at(topology, &mark->near, mark->flags) && mark->near.port)
            apply_at(topology, &mark->far, mark->flags & PORT_DRAINED);
    free(marks.items);
}

bool marks_routing_held(const struct replica *replica)
{
    return record_packed(replica, record_only(RECORD_ROUTING_HOLD)) != NULL;
}

void marks_hold_routing(struct replica *replica, const char *by)
{
    Smd__HoldRecord record = SMD__HOLD_RECORD__INIT;

    record.by = (char *)by;
    record_put(replica, record_only(RECORD_ROUTING_HOLD), by ? &record.base : NULL);
}
