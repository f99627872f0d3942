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

static void compare_port(struct pass *pass, const struct port *was, const uint32_t *match)
{
    uint32_t index = match[port_index(pass->before->topology, was)];
    const struct port *now = index == NONE ? NULL : &pass->topology->ports.items[index];
    bool same_cable =
        now && (was->peer == NONE ? now->peer == NONE
                                  : now->peer != NONE && now->peer == match[was->peer]);

    if (!same_cable || now->state != was->state || now->mbps != was->mbps ||
        was->flags & PORT_AVOIDED || now->flags & (PORT_SILENT | PORT_DUPLICATE))
        PUSH(pass->changes, (struct port_change){was, now, same_cable});
}

void changes_find(struct pass *pass)
{
    const struct topology *before = pass->before ? pass->before->topology : &(struct topology){0};
    uint32_t *match = match_ports(before, pass->topology);
    bool *is_matched = NEW_ARRAY(bool, pass->topology->ports.count);

    EACH_PORT(was, before) {
        compare_port(pass, was, match);
        if (match[port_index(before, was)] != NONE)
            is_matched[match[port_index(before, was)]] = true;
    }
    EACH_PORT(now, pass->topology)
        if (!is_matched[now - pass->topology->ports.items])
            PUSH(pass->changes, (struct port_change){NULL, now});
    free(is_matched);
    free(match);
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
