#include "smd/mad/dead_routes.h"

#include <sys/param.h>

/* So many in a row do not happen by chance, even on a link that loses half its packets. */
enum { MISSES_WHEN_DEAD = 24 };

struct route_silence {
    unsigned misses; /* since the last answer */
    millis since;
};

uint64_t route_key(const struct dr_path *path, unsigned hops)
{
    uint64_t key = 1;

    for (unsigned hop = 0; hop < hops; hop++)
        key = key * 257 + path->exits[hop];
    return key ? key : 1;
}

static struct route_silence *find(const struct dead_routes *routes, const struct dr_path *path,
                                  unsigned hops)
{
    uint32_t index = guid_map_get(&routes->by_route, route_key(path, hops));

    return index == NONE ? NULL : &routes->silences.items[index];
}

void dead_routes_clear(struct dead_routes *routes)
{
    guid_map_clear(&routes->by_route);
    free(routes->silences.items);
    *routes = (struct dead_routes){0};
}

void dead_routes_answered(struct dead_routes *routes, const struct dr_path *path)
{
    struct route_silence *silence;

    for (unsigned hops = 1; hops <= path->hops && (silence = find(routes, path, hops)); hops++)
        silence->misses = 0;
}

void dead_routes_missed(struct dead_routes *routes, const struct dr_path *path, millis sent_at)
{
    for (unsigned hops = 1; hops <= path->hops; hops++) {
        if (!find(routes, path, hops)) {
            guid_map_put(&routes->by_route, route_key(path, hops),
                         (uint32_t)routes->silences.count);
            PUSH(routes->silences, (struct route_silence){0});
        }
        struct route_silence *silence = find(routes, path, hops);
        if (!silence->misses++)
            silence->since = sent_at;
    }
}

millis dead_routes_since(const struct dead_routes *routes, const struct dr_path *path)
{
    const struct route_silence *silence;
    millis since = NEVER;

    for (unsigned hops = 1; hops <= path->hops && (silence = find(routes, path, hops)); hops++)
        if (silence->misses >= MISSES_WHEN_DEAD)
            since = MIN(since, silence->since);
    return since;
}
