#include "fabric/trace.h"

#include <sys/param.h>

static bool owns_lid(const struct port *port, unsigned lid)
{
    return port->lid && lid - port->lid < 1U << port->lmc;
}

static void narrow_to(struct trace *trace, const struct port *port)
{
    /* A switch's port 0 has no link: only its buffers limit the path. */
    unsigned mtu = port->number ? port->mtu : field(port->info, IB_PORT_MTU_CAP_F);

    trace->mtu = MIN(trace->mtu, MAX(mtu, 1U));
    if (port->number && port->mbps)
        trace->mbps = MIN(trace->mbps, port->mbps);
    trace->last = port;
}

static enum trace_end follow(const struct topology *topology, const struct port *at, unsigned lid,
                             struct trace *trace)
{
    for (narrow_to(trace, at); !owns_lid(at, lid); narrow_to(trace, at)) {
        const struct node *node = port_node(topology, at);
        unsigned number = node_is_switch(node) ? lft_lookup(node->lft, lid) : at->number;

        if (number > node->last_port)
            return TRACE_NO_ROUTE;
        const struct port *exit = node_port(topology, node, number);
        if (trace->hops && !node_is_switch(node))
            return TRACE_ASTRAY;
        if (number == 0) {
            narrow_to(trace, exit);
            return owns_lid(exit, lid) ? TRACE_ARRIVED : TRACE_ASTRAY;
        }
        if (exit->peer == NONE)
            return TRACE_NO_ROUTE;
        if (trace->hops > MAX_HOPS)
            return TRACE_TOO_LONG;
        trace->exits[trace->hops++] = exit;
        at = port_peer(topology, exit);
        narrow_to(trace, exit);
    }
    return TRACE_ARRIVED;
}

bool trace_route(const struct topology *topology, const struct port *from, unsigned lid,
                 struct trace *trace)
{
    trace->hops = 0;
    trace->mtu = trace->mbps = UINT32_MAX;
    trace->end = follow(topology, from, lid, trace);
    if (trace->mbps == UINT32_MAX)
        trace->mbps = from->mbps;
    return trace->end == TRACE_ARRIVED;
}
