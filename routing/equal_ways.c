#include "routing/equal_ways.h"

struct known_route {
    uint16_t lid; /* to which it leads */
    uint16_t hops;
    bool climbs; /* at its first hop */
};

struct equal_ways equal_ways_new(const struct graph *graph, const uint32_t *rank,
                                 struct blob *const *tables)
{
    return (struct equal_ways){graph, rank, tables,
                               .known = NEW_ARRAY(struct known_route, graph->switches.count)};
}

static void learn_route(struct equal_ways *ways, uint32_t from)
{
    const uint16_t *beyond = ways->graph->beyond;
    uint16_t lid = ways->destination->lid, hops = 0;
    uint32_t at = from;

    ways->known[ways->destination->home] = (struct known_route){lid};
    for (; ways->known[at].lid != lid; hops++)
        at = beyond[equal_ways_exit(ways, at)];
    hops += ways->known[at].hops;
    for (at = from; ways->known[at].lid != lid; hops--) {
        uint32_t next = beyond[equal_ways_exit(ways, at)];

        ways->known[at] = (struct known_route){lid, hops, ways->rank[next] < ways->rank[at]};
        at = next;
    }
}

static inline struct known_route route_from(struct equal_ways *ways, uint32_t at)
{
    if (ways->known[at].lid != ways->destination->lid)
        learn_route(ways, at);
    return ways->known[at];
}

unsigned equal_ways_hops(struct equal_ways *ways, uint32_t at)
{
    return route_from(ways, at).hops;
}

size_t equal_ways_list(struct equal_ways *ways, uint32_t at, uint8_t ports[UINT8_MAX])
{
    struct known_route own = route_from(ways, at);
    unsigned in_use = ways->tables[at]->bytes[ways->destination->lid];
    size_t count = 0;

    EACH_LINK(link, ways->graph, at) {
        if ((own.hops == 1 && link->to != ways->destination->home) || link->port == in_use ||
            (ways->rank[link->to] < ways->rank[at]) != own.climbs)
            continue;
        struct known_route rest = route_from(ways, link->to);
        if (rest.hops + 1 == own.hops && (own.climbs || !rest.climbs))
            ports[count++] = link->port;
    }
    return count;
}
