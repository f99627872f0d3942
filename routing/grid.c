#include "routing/grid.h"

#include <endian.h>

enum { MOST_SEEDS = 64 };

void grid_clear(struct grid *grid)
{
    free(grid->switch_at);
    free(grid->cell_of);
    *grid = (struct grid){grid->graph};
}

uint32_t grid_step(const struct grid *grid, uint32_t cell, unsigned index, int step)
{
    const struct axis *axis = &grid->axes[index];
    unsigned from = grid_coordinate(grid, cell, index), to = from + (unsigned)step;

    if (to >= axis->size && !axis->wraps)
        return NONE;
    return cell + ((to + axis->size) % axis->size - from) * axis->stride;
}

uint32_t grid_axis_between(const struct grid *grid, uint32_t a, uint32_t b)
{
    for (unsigned axis = 0; axis < grid->axis_count; axis++)
        if (grid_step(grid, a, axis, 1) == b || grid_step(grid, a, axis, -1) == b)
            return axis;
    return NONE;
}

/* A grid of which more than half is missing is taken for a mistake. */
static bool make_cells(struct grid *grid)
{
    size_t switches = grid->graph->switches.count;

    grid->cells = 1;
    for (struct axis *axis = grid->axes; axis < grid->axes + grid->axis_count; axis++) {
        axis->stride = (unsigned)grid->cells;
        grid->cells *= axis->size;
        if (axis->size < 2 || grid->cells > 2 * switches)
            return false;
    }
    grid->switch_at =
        memset(NEW_ARRAY(uint32_t, grid->cells), 0xff, grid->cells * sizeof(uint32_t));
    grid->cell_of = memset(NEW_ARRAY(uint32_t, switches), 0xff, switches * sizeof(uint32_t));
    return true;
}

/* Succeeds if the cell is free, and next to each neighbour that has been placed. */
static bool place(struct grid *grid, uint32_t at, uint32_t cell)
{
    if (grid->switch_at[cell] != NONE)
        return false;
    EACH_LINK(link, grid->graph, at)
        if (grid->cell_of[link->to] != NONE &&
            grid_axis_between(grid, cell, grid->cell_of[link->to]) == NONE)
            return false;
    grid->switch_at[cell] = at;
    grid->cell_of[at] = cell;
    return true;
}

/* The surveyed axes that make one of the grid's. `second` is NONE but in a ring of four. */
struct source {
    uint32_t first, second;
};

static void arrange_axes(struct grid *grid, const struct grid *surveyed, bool wants_rings,
                         struct source *sources)
{
    struct source merged[MOST_AXES], *unpaired = NULL;
    size_t count = 0;

    for (unsigned axis = 0; axis < surveyed->axis_count; axis++) {
        bool is_half_ring = wants_rings && surveyed->axes[axis].size == 2;

        if (is_half_ring && unpaired) {
            unpaired->second = axis;
            unpaired = NULL;
            continue;
        }
        unpaired = is_half_ring ? &merged[count] : unpaired;
        merged[count++] = (struct source){axis, NONE};
    }
    for (int wraps = 0; wraps < 2; wraps++)
        for (size_t i = 0; i < count; i++) {
            struct axis axis = merged[i].second == NONE ? surveyed->axes[merged[i].first]
                                                        : (struct axis){4, .wraps = true};

            if (axis.wraps == wraps) {
                sources[grid->axis_count] = merged[i];
                grid->axes[grid->axis_count++] = axis;
            }
        }
}

static uint32_t cell_from(const struct grid *grid, const struct source *sources,
                          const int *surveyed)
{
    uint32_t cell = 0;

    for (unsigned axis = 0; axis < grid->axis_count; axis++) {
        unsigned low = (unsigned)surveyed[sources[axis].first];
        unsigned high = sources[axis].second == NONE ? 0 : (unsigned)surveyed[sources[axis].second];

        cell += (2 * high + (low ^ high)) * grid->axes[axis].stride; /* a Gray code */
    }
    return cell;
}

static bool try_seed(struct grid *grid, uint32_t seed, bool wants_rings)
{
    size_t switches = grid->graph->switches.count;
    int *coordinates = NEW_ARRAY(int, switches *MOST_AXES);
    struct grid surveyed = {grid->graph};
    struct source sources[MOST_AXES] = {0};
    bool good = grid_survey(&surveyed, seed, coordinates);

    grid_clear(grid);
    if (good)
        arrange_axes(grid, &surveyed, wants_rings, sources);
    good = good && make_cells(grid);
    for (uint32_t at = 0; good && at < switches; at++)
        good = place(grid, at, cell_from(grid, sources, &coordinates[at * MOST_AXES]));
    free(coordinates);
    return good;
}

/* Notes are big-endian words: the number of axes, each axis, and the GUID in each cell. */
static uint64_t word_at(const struct blob *saved, size_t index)
{
    uint64_t word = 0;

    if (index < saved->size / sizeof(word))
        memcpy(&word, saved->bytes + index * sizeof(word), sizeof(word));
    return be64toh(word);
}

struct blob *grid_save(const struct grid *grid)
{
    VECTOR(uint64_t) words = {0};

    PUSH(words, htobe64(grid->axis_count));
    for (unsigned axis = 0; axis < grid->axis_count; axis++)
        PUSH(words, htobe64(2ULL * grid->axes[axis].size + grid->axes[axis].wraps));
    for (size_t cell = 0; cell < grid->cells; cell++) {
        uint32_t at = grid->switch_at[cell];

        PUSH(words, at == NONE ? 0 : htobe64(grid->graph->switches.items[at].node->guid));
    }
    struct blob *saved = blob_copy(words.items, words.count * sizeof(uint64_t));
    free(words.items);
    return saved;
}

/* A switch that is new takes the empty cell that its cables fit. */
static bool restore(struct grid *grid, const struct blob *saved)
{
    const struct graph *graph = grid->graph;
    struct guid_map cells = {0};

    grid->axis_count = (unsigned)(word_at(saved, 0) % (MOST_AXES + 1));
    for (unsigned axis = 0; axis < grid->axis_count; axis++)
        grid->axes[axis] = (struct axis){(uint16_t)(word_at(saved, 1 + axis) / 2),
                                         .wraps = word_at(saved, 1 + axis) % 2};
    bool good = make_cells(grid);
    for (uint32_t cell = 0; good && cell < grid->cells; cell++)
        guid_map_put(&cells, word_at(saved, 1 + grid->axis_count + cell), cell);
    for (uint32_t at = 0; good && at < graph->switches.count; at++) {
        uint32_t cell = guid_map_get(&cells, graph->switches.items[at].node->guid);

        good = cell == NONE || place(grid, at, cell);
    }
    for (uint32_t at = 0; good && at < graph->switches.count; at++) {
        for (uint32_t cell = 0; grid->cell_of[at] == NONE && cell < grid->cells; cell++)
            place(grid, at, cell);
        good = grid->cell_of[at] != NONE;
    }
    guid_map_clear(&cells);
    return good;
}

static int by_most_links(const void *a, const void *b, void *switches)
{
    const struct vertex *left = (struct vertex *)switches + *(const uint32_t *)a;
    const struct vertex *right = (struct vertex *)switches + *(const uint32_t *)b;
    int order = COMPARE(right->end_link - right->first_link, left->end_link - left->first_link);

    return order ? order : COMPARE(left, right);
}

bool grid_find(struct grid *grid, const struct graph *graph, const struct blob *saved,
               bool wants_rings, struct error *error)
{
    size_t count = graph->switches.count;
    uint32_t *seeds = NEW_ARRAY(uint32_t, count);

    *grid = (struct grid){graph};
    bool found = saved && restore(grid, saved);
    for (uint32_t at = 0; at < count; at++)
        seeds[at] = at;
    qsort_r(seeds, count, sizeof(*seeds), by_most_links, graph->switches.items);
    for (size_t i = 0; !found && i < count && i < MOST_SEEDS; i++)
        found = try_seed(grid, seeds[i], wants_rings);
    free(seeds);
    return found || fail(error, "the switches are not cabled as a mesh, a torus or a hypercube");
}
