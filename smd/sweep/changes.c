/* Finding how the fabric differs from what was published, and telling the operator. */
#include "smd/state/drains.h"
#include "smd/sweep/pass.h"

enum { CHANGES_NAMED = 32 };

/* By port of `before`: its index in `now`, or NONE. The caller frees it. */
static uint32_t *match_ports(const struct topology *before, const struct topology *now)
{
    uint32_t *match = NEW_ARRAY(uint32_t, before->ports.count);

    EACH_NODE(old, before) {
        const struct node *node = topology_find_node(now, old->guid);

        for (unsigned number = 0; number <= old->last_port; number++)
            match[old->first_port + number] =
                node && number <= node->last_port ? node->first_port + number : NONE;
    }
    return match;
}

static bool field_differs(const struct port *was, const struct port *now, enum MAD_FIELDS name)
{
    return memcmp(was->info, now->info, PORT_INFO_SIZE) != 0 &&
           field(was->info, name) != field(now->info, name);
}

static void note_new_link(struct pass *pass, const struct port *now)
{
    if (now->peer == NONE)
        return;
    pass->has_new_link[now->node] = true;
    pass->has_new_link[port_peer(pass->topology, now)->node] = true;
}

static void compare_port(struct pass *pass, const struct port *was, const uint32_t *match)
{
    uint32_t old_index = port_index(pass->before->topology, was), index = match[old_index];

    if (index == NONE) {
        PUSH(pass->changes, (struct port_change){was});
        return;
    }
    const struct port *now = &pass->topology->ports.items[index];
    bool same_cable =
        was->peer == NONE ? now->peer == NONE : now->peer != NONE && now->peer == match[was->peer];

    pass->published_port[index] = old_index;
    pass->has_new_address |= now->guid != was->guid || now->lid != was->lid ||
                             (now->lid && field_differs(was, now, IB_PORT_LID_F));
    if (!same_cable || now->state != was->state || now->guid != was->guid ||
        field_differs(was, now, IB_PORT_OPER_VLS_F))
        note_new_link(pass, now);
    if (!same_cable || now->state != was->state || now->mbps != was->mbps ||
        was->flags & PORT_AVOIDED || now->flags & (PORT_SILENT | PORT_DUPLICATE))
        PUSH(pass->changes, (struct port_change){was, now, same_cable});
}

void changes_find(struct pass *pass)
{
    const struct topology *before = pass->before ? pass->before->topology : &(struct topology){0};
    uint32_t *match = match_ports(before, pass->topology);
    size_t ports = pass->topology->ports.count;

    pass->has_new_link = NEW_ARRAY(bool, pass->topology->nodes.count);
    pass->published_port = NEW_ARRAY(uint32_t, ports);
    memset(pass->published_port, 0xff, ports * sizeof(*pass->published_port));
    EACH_PORT(was, before)
        compare_port(pass, was, match);
    for (size_t index = 0; index < ports; index++) {
        if (pass->published_port[index] != NONE)
            continue;
        note_new_link(pass, &pass->topology->ports.items[index]);
        PUSH(pass->changes, (struct port_change){NULL, &pass->topology->ports.items[index]});
    }
    free(match);
}

const struct port *port_as_published(const struct pass *pass, const struct port *port)
{
    uint32_t index = pass->published_port[port_index(pass->topology, port)];

    return index == NONE ? NULL : &pass->before->topology->ports.items[index];
}

static void report_cables(struct pass *pass, bool are_new)
{
    const struct topology *has = are_new ? pass->topology : pass->before->topology;
    enum log_level level = are_new ? LEVEL_INFO : LEVEL_WARNING;
    const char *verb = are_new ? "up" : "down";
    drain_list drains = drains_read(pass->parts->replica);
    size_t count = 0, drained = 0;

    EACH(change, pass->changes) {
        const struct port *port = are_new ? change->now : change->was;
        const struct port *peer = port ? port_peer(has, port) : NULL;

        if (change->same_cable || !peer || peer < port)
            continue;
        if (drains_cover_port(&drains, has, port))
            drained++;
        else if (count++ < CHANGES_NAMED)
            events_add(pass->parts->events, level, "link", "link %s: %s - %s", verb,
                       port_label(has, port).text, port_label(has, peer).text);
    }
    if (count > CHANGES_NAMED)
        events_add(pass->parts->events, level, "link", "%zu more links %s", count - CHANGES_NAMED,
                   verb);
    if (drained)
        events_add(pass->parts->events, LEVEL_INFO, "link", "%zu drained link%s %s", drained,
                   drained == 1 ? "" : "s", verb);
    drains_clear(&drains);
}

static void report_troubled_ports(struct pass *pass)
{
    drain_list drains = drains_read(pass->parts->replica);
    size_t count = 0;

    EACH(change, pass->changes) {
        const struct port *port = change->now, *old = change->was;
        unsigned trouble = port ? port->flags & (PORT_SILENT | PORT_DUPLICATE) : 0;

        /* A switch has links for a while before it answers, as it starts. */
        if (trouble == PORT_SILENT && drains_cover_port(&drains, pass->topology, port))
            continue;
        if (trouble & ~(old ? old->flags : 0) && count++ < CHANGES_NAMED)
            events_add(pass->parts->events, LEVEL_WARNING, "link", "%s",
                       port_trouble(pass->topology, port).text);
    }
    if (count > CHANGES_NAMED)
        events_add(pass->parts->events, LEVEL_WARNING, "link",
                   "%zu more nodes do not answer, or are duplicates", count - CHANGES_NAMED);
    drains_clear(&drains);
}

void changes_report(struct pass *pass)
{
    if (pass->before && pass->changes.count) {
        report_cables(pass, false);
        report_cables(pass, true);
    }
    report_troubled_ports(pass);
}
