/* Directions are named at one switch, and carried outwards: opposite sides of a square point the
 * same way, and the one link that is left at a switch has the one direction that is left. */
#include <sys/param.h>

#include "routing/grid.h"

/* Directions 2a and 2a + 1 are up and down axis a. An axis of size two has only the first. */
enum { DIRECTIONS = 2 * MOST_AXES };

struct place {
    unsigned degree;
    uint32_t neighbours[DIRECTIONS];
    uint32_t towards[DIRECTIONS]; /* NONE while unknown */
};

struct surveyor {
    struct grid *grid;
    size_t count;
    struct place *places;
    bool is_pair[MOST_AXES];
    bool progressed, contradicted;
};

static bool holds(const uint32_t *list, size_t count, uint32_t item)
{
    while (count--)
        if (list[count] == item)
            return true;
    return false;
}

static bool are_neighbours(const struct surveyor *work, uint32_t a, uint32_t b)
{
    return holds(work->places[a].neighbours, work->places[a].degree, b);
}

static bool list_neighbours(struct surveyor *work)
{
    for (size_t at = 0; at < work->count; at++)
        memset(work->places[at].towards, 0xff, sizeof(work->places[at].towards));
    EACH(link, work->grid->graph->links) {
        struct place *place = &work->places[link->from];

        if (are_neighbours(work, link->from, link->to))
            continue;
        if (place->degree == DIRECTIONS)
            return false;
        place->neighbours[place->degree++] = link->to;
    }
    return true;
}

/* The fourth corner of the square that `a`, `corner` and `b` begin, or NONE. */
static uint32_t far_corner(const struct surveyor *work, uint32_t a, uint32_t corner, uint32_t b)
{
    const struct place *place = &work->places[a];

    for (unsigned i = 0; i < place->degree; i++)
        if (place->neighbours[i] != corner && are_neighbours(work, b, place->neighbours[i]))
            return place->neighbours[i];
    return NONE;
}

static void point(struct surveyor *work, uint32_t from, unsigned direction, uint32_t to)
{
    uint32_t *forth = &work->places[from].towards[direction];
    uint32_t *back = &work->places[to].towards[direction ^ !work->is_pair[direction / 2]];

    if (*forth == to)
        return;
    work->contradicted |= *forth != NONE || *back != NONE;
    work->progressed = true;
    *forth = to;
    *back = from;
}

/* Two neighbours lie on one axis unless they span a square. */
static bool name_directions(struct surveyor *work, uint32_t seed)
{
    const struct place *place = &work->places[seed];
    unsigned *axes = &work->grid->axis_count;

    for (unsigned i = 0; i < place->degree; i++) {
        uint32_t one = place->neighbours[i], opposite = NONE, opposites = 0;

        for (unsigned j = 0; j < place->degree; j++)
            if (j != i && (are_neighbours(work, one, place->neighbours[j]) ||
                           far_corner(work, one, seed, place->neighbours[j]) == NONE)) {
                opposite = place->neighbours[j];
                opposites++;
            }
        if (opposites > 1)
            return false;
        if (holds(place->towards, DIRECTIONS, one))
            continue;
        if (*axes == MOST_AXES)
            return false;
        work->is_pair[*axes] = !opposites;
        point(work, seed, 2 * *axes, one);
        if (opposites)
            point(work, seed, 2 * *axes + 1, opposite);
        ++*axes;
    }
    return true;
}

static void complete_squares(struct surveyor *work, uint32_t at)
{
    const uint32_t *towards = work->places[at].towards;

    for (unsigned a = 0; a < 2 * work->grid->axis_count; a++)
        for (unsigned b = 0; towards[a] != NONE && b < 2 * work->grid->axis_count; b++) {
            if (a / 2 == b / 2 || towards[b] == NONE || work->places[towards[a]].towards[b] != NONE)
                continue;
            uint32_t corner = far_corner(work, towards[a], at, towards[b]);
            if (corner != NONE)
                point(work, towards[a], b, corner);
        }
}

static void name_last_link(struct surveyor *work, uint32_t at)
{
    const struct place *place = &work->places[at];
    unsigned unknown = 0, direction = 0;

    for (unsigned i = 0; i < 2 * work->grid->axis_count; i++)
        if (place->towards[i] == NONE && !(i % 2 && work->is_pair[i / 2])) {
            direction = i;
            unknown++;
        }
    for (unsigned i = 0; unknown == 1 && i < place->degree; i++)
        if (!holds(place->towards, DIRECTIONS, place->neighbours[i]))
            point(work, at, direction, place->neighbours[i]);
}

static unsigned common_divisor(unsigned a, unsigned b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* Two walks to one switch differ by whole turns of each ring, which gives the ring's size. */
static bool walk_coordinates(const struct surveyor *work, uint32_t seed, int *coordinates)
{
    struct grid *grid = work->grid;
    uint32_t *queue = NEW_ARRAY(uint32_t, work->count);
    bool *placed = NEW_ARRAY(bool, work->count);
    size_t queued = 1;

    placed[queue[0] = seed] = true;
    for (size_t next = 0; next < queued; next++)
        for (unsigned direction = 0; direction < DIRECTIONS; direction++) {
            uint32_t at = queue[next], to = work->places[at].towards[direction];

            for (unsigned axis = 0; to != NONE && axis < grid->axis_count; axis++) {
                int step = axis != direction / 2 ? 0 : direction % 2 ? -1 : 1;
                int here = coordinates[at * MOST_AXES + axis] + step;
                int *there = &coordinates[to * MOST_AXES + axis];

                *there = placed[to] ? *there : here;
                grid->axes[axis].size = common_divisor(grid->axes[axis].size, abs(here - *there));
            }
            if (to != NONE && !placed[to])
                placed[queue[queued++] = to] = true;
        }
    free(queue);
    free(placed);
    return queued == work->count;
}

static void start_at_zero(const struct surveyor *work, unsigned index, int *coordinates)
{
    struct axis *axis = &work->grid->axes[index];
    int least = 0, most = 0;

    for (size_t at = 0; at < work->count; at++) {
        least = MIN(least, coordinates[at * MOST_AXES + index]);
        most = MAX(most, coordinates[at * MOST_AXES + index]);
    }
    axis->wraps = axis->size > 2;
    axis->size = axis->size ? axis->size : (unsigned)(most - least + 1);
    for (size_t at = 0; at < work->count; at++) {
        int *coordinate = &coordinates[at * MOST_AXES + index];

        *coordinate = (*coordinate - least) % (int)axis->size;
    }
}

bool grid_survey(struct grid *grid, uint32_t seed, int *coordinates)
{
    size_t count = grid->graph->switches.count;
    struct surveyor work = {grid, count, NEW_ARRAY(struct place, count)};
    bool good = list_neighbours(&work) && name_directions(&work, seed);

    while (good && work.progressed) {
        work.progressed = false;
        for (uint32_t at = 0; at < count; at++) {
            complete_squares(&work, at);
            name_last_link(&work, at);
        }
        good = !work.contradicted;
    }
    good = good && walk_coordinates(&work, seed, coordinates);
    for (unsigned axis = 0; good && axis < grid->axis_count; axis++)
        start_at_zero(&work, axis, coordinates);
    free(work.places);
    return good;
}
