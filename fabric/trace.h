/* Following the installed forwarding tables from one end port to a LID. */
#pragma once

#include "fabric/directed.h"

enum trace_end {
    TRACE_ARRIVED,
    TRACE_NO_ROUTE, /* a switch has no entry, or one for a port without a cable */
    TRACE_ASTRAY,   /* it arrives at another port */
    TRACE_TOO_LONG, /* a forwarding loop, most likely */
};

struct trace {
    enum trace_end end;
    const struct port *last; /* the port that it came to last */
    unsigned mtu;            /* the smallest code on the way */
    unsigned mbps;           /* the slowest link */
    unsigned hops;
    const struct port *exits[MAX_HOPS + 1];
};

/* Returns whether it arrived. `trace` points into the topology. */
bool trace_route(const struct topology *topology, const struct port *from, unsigned lid,
                 struct trace *trace);
