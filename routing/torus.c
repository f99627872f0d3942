/* torus-2QoS: dimension order, made safe on rings by VLs. Each ring has a dateline between its
 * last and first switch, and a bit of the SL says whether the shorter way crosses it. The SL
 * depends only on where the two ends are, so damage changes no path's SL. */
#include <sys/param.h>

#include "fabric/vl_map.h"
#include "routing/engine.h"
#include "routing/grid.h"

enum { MOST_RINGS = 3 };

/* In a ring of three every route is one hop, so no dateline is needed. Returns the bits used. */
static unsigned assign_sl_bits(const struct grid *grid, unsigned *masks)
{
    unsigned bits = 0;

    for (unsigned axis = 0; axis < grid->axis_count; axis++)
        masks[axis] = grid->axes[axis].wraps && grid->axes[axis].size > 3 ? 1U << bits++ : 0;
    return bits;
}

static unsigned datelines_crossed(const struct grid *grid, const unsigned *masks, uint32_t a,
                                  uint32_t b)
{
    unsigned sl = 0;

    for (unsigned axis = 0; axis < grid->axis_count; axis++) {
        unsigned from = grid_coordinate(grid, grid->cell_of[a], axis);
        unsigned to = grid_coordinate(grid, grid->cell_of[b], axis);

        if (from != to && (dor_direction(&grid->axes[axis], from, to) > 0) != (from < to))
            sl |= masks[axis];
    }
    return sl;
}

static void fill_vl_map(const struct grid *grid, const unsigned *masks, const struct vl_map *vl_map)
{
    for (uint32_t a = 0; a < vl_map->switches; a++)
        for (uint32_t b = 0; b < vl_map->switches; b++)
            vl_map->sls[a * vl_map->switches + b] = (uint8_t)datelines_crossed(grid, masks, a, b);
    EACH(link, grid->graph->links) {
        uint32_t axis = grid_axis_between(grid, grid->cell_of[link->from], grid->cell_of[link->to]);

        vl_map->dimensions[link->from * PORTS_EACH_SWITCH + link->port] =
            (uint8_t)((axis + 1) | masks[axis] << DIMENSION_MASK_SHIFT);
    }
}

static bool route_grid(struct engine_job *job, const struct grid *grid, struct error *why)
{
    unsigned masks[MOST_AXES] = {0}, bits = assign_sl_bits(grid, masks);
    unsigned vls = engine_vls(job);

    if (bits > MOST_RINGS)
        return fail(why, "the torus has %u dimensions, and SLs allow %d", bits, MOST_RINGS);
    if (vls < 2)
        return fail(why, "it needs 2 VLs, and some link has only one");
    job->vl_map =
        vl_map_new(job->graph->topology, VLS_DATELINES, (struct vl_use){vls < 4 ? 2 : 4, bits});
    struct vl_map vl_map = vl_map_open(job->vl_map);
    fill_vl_map(grid, masks, &vl_map);
    job->tables = dor_tables(grid, job->repair);
    job->notes = grid_save(grid);
    return true;
}

bool route_torus(struct engine_job *job, struct error *why)
{
    struct grid grid;
    bool good =
        grid_find(&grid, job->graph, job->previous ? job->previous->notes : NULL, true, why) &&
        route_grid(job, &grid, why);

    grid_clear(&grid);
    return good;
}
