/* Finding the dimensions of a mesh, a torus or a hypercube from its cabling alone. Links and
 * switches may be missing. */
#pragma once

#include "base/error.h"
#include "routing/graph.h"

enum { MOST_AXES = 12 };

struct axis {
    unsigned size, stride;
    bool wraps;
};

/* A cell is a place for a switch: the sum of each coordinate times its axis' stride. */
struct grid {
    const struct graph *graph;
    unsigned axis_count;
    struct axis axes[MOST_AXES]; /* those that wrap come last */
    size_t cells;
    uint32_t *switch_at; /* by cell; NONE where the switch is missing */
    uint32_t *cell_of;   /* by switch */
};

/* A ring of four is also two axes of size two, and is taken for a ring only if `wants_rings`. The
 * coordinates in `saved`, which may be NULL, are kept if they still fit. The caller clears the grid
 * in any case. */
bool grid_find(struct grid *grid, const struct graph *graph, const struct blob *saved,
               bool wants_rings, struct error *error);
struct blob *grid_save(const struct grid *grid);
void grid_clear(struct grid *grid);

static inline unsigned grid_coordinate(const struct grid *grid, uint32_t cell, unsigned axis)
{
    return cell / grid->axes[axis].stride % grid->axes[axis].size;
}

/* `step` is 1 or -1. NONE beyond the edge of a mesh. */
uint32_t grid_step(const struct grid *grid, uint32_t cell, unsigned axis, int step);
/* NONE unless the cells are neighbours. */
uint32_t grid_axis_between(const struct grid *grid, uint32_t a, uint32_t b);

/* grid_survey.c: gives each switch MOST_AXES coordinates, from the directions around `seed`, and
 * fills in the axes' `size` and `wraps`. The result may be wrong, and must be checked. */
bool grid_survey(struct grid *grid, uint32_t seed, int *coordinates);

/* dor.c */
struct blob **dor_tables(const struct grid *grid, bool repair);
/* The direction, 1 or -1, of the shorter way along an axis. Both ends choose the same arc. */
int dor_direction(const struct axis *axis, unsigned from, unsigned to);
