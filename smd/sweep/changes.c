/* Telling the operator how the fabric differs from what was published. */
#include "smd/state/drains.h"
#include "smd/sweep/pass.h"

enum { CHANGES_NAMED = 32 };

/* Reports the cables of `has` that `lacks` does not. */
static void report_cables(struct pass *pass, const struct topology *has,
                          const struct topology *lacks, enum log_level level, const char *verb)
{
    drain_list drains = drains_read(pass->parts->replica);
    size_t count = 0, drained = 0;

    EACH_PORT(port, has) {
        const struct port *peer = port_peer(has, port);

        if (!peer || peer < port)
            continue;
        const struct port *other = port_counterpart(has, port, lacks);
        if (other && other->peer != NONE &&
            port_peer(lacks, other) == port_counterpart(has, peer, lacks))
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

static void report_troubled_ports(struct pass *pass, const struct topology *before)
{
    drain_list drains = drains_read(pass->parts->replica);
    size_t count = 0;

    EACH_PORT(port, pass->topology) {
        unsigned trouble = port->flags & (PORT_SILENT | PORT_DUPLICATE);
        const struct port *old = trouble ? port_counterpart(pass->topology, port, before) : NULL;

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
    const struct topology *before = pass->before ? pass->before->topology : NULL;

    if (before && !topology_same_cabling(before, pass->topology)) {
        report_cables(pass, before, pass->topology, LEVEL_WARNING, "down");
        report_cables(pass, pass->topology, before, LEVEL_INFO, "up");
    }
    report_troubled_ports(pass, before);
}
