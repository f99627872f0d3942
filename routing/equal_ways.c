#include "routing/equal_ways.h"

/* Exchanges change nothing that is known, so it is kept for as many LIDs as most jobs have. */
enum { LIDS_KNOWN = 256 };

struct known_route {
    uint16_t lid; /* to which it leads */
    uint16_t hops;
    bool climbs; /* at its first hop */
};

struct equal_ways equal_ways_new(const struct graph *graph, const uint32_t *rank,
                                 struct blob *const *tables)
{
    return (struct equal_ways){
        graph, rank, tables,
        .known = NEW_ARRAY(struct known_route, LIDS_KNOWN * graph->switches.count)};
}

/* By switch. */
static inline struct known_route *known_routes(const struct equal_ways *ways)
{
    return ways->known + ways->destination->lid % LIDS_KNOWN * ways->graph->switches.count;
}

static void learn_route(struct equal_ways *ways, uint32_t from)
{
    const uint16_t *beyond = ways->graph->beyond;
    uint16_t lid = ways->destination->lid, hops = 0;
    struct known_route *known = known_routes(ways);
    uint32_t at = from;

    known[ways->destination->home] = (struct known_route){lid};
    for (; known[at].lid != lid; hops++)
        at = beyond[equal_ways_exit(ways, at)];
    hops += known[at].hops;
    for (at = from; known[at].lid != lid; hops--) {
        uint32_t next = beyond[equal_ways_exit(ways, at)];

        known[at] = (struct known_route){lid, hops, ways->rank[next] < ways->rank[at]};
        at = next;
    }
}

static inline struct known_route route_from(struct equal_ways *ways, uint32_t at)
{
    const struct known_route *known = known_routes(ways) + at;

    if (known->lid != ways->destination->lid)
        learn_route(ways, at);
    return *known;
}

unsigned equal_ways_hops(struct equal_ways *ways, uint32_t at)
{
    return route_from(ways, at).hops;
}

size_t equal_ways_list(struct equal_ways *ways, uint32_t at, uint8_t ports[UINT8_MAX])
{
    struct known_route own = route_from(ways, at);
    unsigned in_use = ways->tables[at]->bytes[ways->destination->lid];
    const struct link *alike[UINT8_MAX];
    size_t count = 0, found = 0;

    /* Each entry is in another table, and misses the cache, so all are fetched side by side. */
    EACH_LINK(link, ways->graph, at) {
        if ((own.hops == 1 && link->to != ways->destination->home) || link->port == in_use ||
            (ways->rank[link->to] < ways->rank[at]) != own.climbs)
            continue;
        __builtin_prefetch(&ways->tables[link->to]->bytes[ways->destination->lid]);
        alike[found++] = link;
    }
    for (size_t i = 0; i < found; i++) {
        struct known_route rest = route_from(ways, alike[i]->to);

        if (rest.hops + 1 == own.hops && (own.climbs || !rest.climbs))
            ports[count++] = alike[i]->port;
    }
    return count;
}
