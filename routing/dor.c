/* Dimension order: a route finishes one axis before it starts the next. That is free of credit
 * loops on a mesh or a hypercube. A broken ring is taken the long way round, and a dead switch is
 * passed by turning early. */
#include "routing/balance.h"
#include "routing/engine.h"
#include "routing/grid.h"

int dor_direction(const struct axis *axis, unsigned from, unsigned to)
{
    unsigned apart = from < to ? to - from : from - to, lower = from < to ? from : to;
    bool goes_round =
        axis->wraps && (2 * apart > axis->size || (2 * apart == axis->size && lower % 2));

    return (from < to) != goes_round ? 1 : -1;
}

/* The switch that a working link reaches in that direction, or NONE. */
static uint32_t neighbour(const struct grid *grid, uint32_t at, unsigned axis, int step)
{
    uint32_t cell = grid_step(grid, grid->cell_of[at], axis, step);

    EACH_LINK(link, grid->graph, at)
        if (grid->cell_of[link->to] == cell)
            return link->to;
    return NONE;
}

static bool runs_to(const struct grid *grid, uint32_t at, unsigned axis, int step, unsigned goal)
{
    while (at != NONE && grid_coordinate(grid, grid->cell_of[at], axis) != goal)
        at = neighbour(grid, at, axis, step);
    return at != NONE;
}

static uint32_t along_axis(const struct grid *grid, uint32_t at, unsigned axis, unsigned goal)
{
    int step =
        dor_direction(&grid->axes[axis], grid_coordinate(grid, grid->cell_of[at], axis), goal);

    if (!runs_to(grid, at, axis, step, goal) && runs_to(grid, at, axis, -step, goal))
        step = -step;
    return neighbour(grid, at, axis, step);
}

static uint32_t next_switch(const struct grid *grid, uint32_t at, uint32_t home)
{
    uint32_t next = NONE;

    for (unsigned axis = 0; next == NONE && axis < grid->axis_count; axis++) {
        unsigned goal = grid_coordinate(grid, grid->cell_of[home], axis);

        if (goal != grid_coordinate(grid, grid->cell_of[at], axis))
            next = along_axis(grid, at, axis, goal);
    }
    return next;
}

static void fill_entries(const struct graph *graph, uint32_t at, uint32_t next,
                         const struct vertex *home, struct blob **table)
{
    uint8_t ports[UINT8_MAX];
    unsigned count = 0;

    EACH_LINK(link, graph, at)
        if (link->to == next)
            ports[count++] = link->port;
    for (uint32_t i = home->first_destination; i < home->end_destination; i++) {
        const struct destination *to = &graph->destinations.items[i];

        if (!memchr(ports, (*table)->bytes[to->lid], count))
            table_set(table, to->lid,
                      count ? ports[(to->home + to->port + to->offset) % count] : NO_ROUTE);
    }
}

/* Where the rule finds no way, any shortest path will do, if the verifier agrees. */
struct blob **dor_tables(const struct grid *grid, bool repair)
{
    const struct graph *graph = grid->graph;
    struct blob **tables = repair ? tables_installed(graph) : tables_new(graph);

    for (uint32_t at = 0; at < graph->switches.count; at++)
        for (uint32_t home = 0; home < graph->switches.count; home++)
            if (at != home)
                fill_entries(graph, at, next_switch(grid, at, home), &graph->switches.items[home],
                             &tables[at]);
    balance_repair(graph, NULL, tables, NULL);
    return tables;
}

bool route_dor(struct engine_job *job, struct error *why)
{
    struct grid grid;
    bool found =
        grid_find(&grid, job->graph, job->previous ? job->previous->notes : NULL, false, why);

    if (found) {
        job->tables = dor_tables(&grid, job->repair);
        job->notes = grid_save(&grid);
    }
    grid_clear(&grid);
    return found;
}
