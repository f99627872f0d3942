/* Further routes to an SM that answers on neither of its two, when nobody knows which cables have
 * failed. The first attempt avoids all cables of both routes, which a wide fabric allows. Each
 * later one avoids another pair of cables, one from each route. */
#include <sys/param.h>

#include "smd/cluster/internal.h"

/* No route can avoid the first cable or the last. */
static unsigned inner_cables(const struct dr_path *path)
{
    return path->hops > 2 ? path->hops - 2 : 1;
}

bool detour_find(const struct topology *topology, uint64_t own_guid, const struct sm_route *route,
                 unsigned attempt, struct dr_path *detour)
{
    struct dr_stretch avoid[COUNT_OF(route->paths)];
    unsigned choice = attempt - 1;

    for (size_t i = 0; i < COUNT_OF(avoid); i++) {
        const struct dr_path *path = &route->paths[i];
        unsigned hop = 1 + choice % inner_cables(path);

        avoid[i] = attempt ? (struct dr_stretch){path, hop, MIN(hop + 1, path->hops)}
                           : (struct dr_stretch){path, 0, path->hops};
        choice /= inner_cables(path);
    }
    struct dr_tree *tree =
        dr_tree_avoiding(topology, topology_find_port(topology, own_guid), avoid, COUNT_OF(avoid));
    bool is_new = dr_tree_path(tree, topology_find_port(topology, route->guid), detour);
    dr_tree_free(tree);
    for (size_t i = 0; is_new && i < COUNT_OF(avoid); i++)
        is_new = memcmp(detour, &route->paths[i], sizeof(*detour)) != 0;
    return is_new;
}
