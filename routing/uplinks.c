#include "routing/uplinks.h"

#include <sys/param.h>

struct uplink {
    uint32_t group; /* of the switch that it leaves */
    uint32_t parallel, plane;
    const struct link *link;
};

unsigned parallel_index(const struct graph *graph, const struct link *link)
{
    unsigned earlier = 0;

    EACH_LINK(other, graph, link->from)
        earlier += other < link && other->to == link->to;
    return earlier;
}

/* Gives `first` as their plane to the switches of its level that it reaches by no lower one. */
static void mark_plane(const struct graph *graph, const uint16_t *height, uint32_t first,
                       uint32_t *plane, uint32_t *seen_from)
{
    VECTOR(uint32_t) queue = {0};

    PUSH(queue, first);
    seen_from[first] = first + 1;
    for (size_t next = 0; next < queue.count; next++) {
        uint32_t at = queue.items[next];

        plane[at] = height[at] == height[first] ? first : plane[at];
        EACH_LINK(link, graph, at)
            if (height[link->to] >= height[first] && seen_from[link->to] != first + 1) {
                seen_from[link->to] = first + 1;
                PUSH(queue, link->to);
            }
    }
    free(queue.items);
}

static uint32_t *find_planes(const struct graph *graph, const uint16_t *height)
{
    uint32_t count = (uint32_t)graph->switches.count;
    uint32_t *plane = NEW_ARRAY(uint32_t, count), *seen_from = NEW_ARRAY(uint32_t, count);

    memset(plane, 0xff, count * sizeof(*plane));
    for (uint32_t at = 0; at < count; at++)
        if (plane[at] == NONE)
            mark_plane(graph, height, at, plane, seen_from);
    free(seen_from);
    return plane;
}

static int by_place(const void *a, const void *b)
{
    const struct uplink *left = a, *right = b;

    return COMPARE(left->group, right->group)         ?:
           COMPARE(left->parallel, right->parallel) ?: COMPARE(left->plane, right->plane);
}

struct uplinks uplinks_find(const struct graph *graph, const uint16_t *height)
{
    size_t count = graph->switches.count;
    struct uplinks found = {NEW_ARRAY(uint32_t, graph->exits), NEW_ARRAY(uint32_t, count),
                            NEW_ARRAY(uint32_t, count)};
    uint32_t *plane = find_planes(graph, height);
    VECTOR(struct uplink) all = {0};

    memset(found.place, 0xff, graph->exits * sizeof(*found.place));
    EACH(link, graph->links)
        if (height[link->to] > height[link->from])
            PUSH(all, (struct uplink){plane[link->from], parallel_index(graph, link),
                                      plane[link->to], link});
    SORT(all, by_place);
    EACH(uplink, all) {
        if (uplink == all.items || by_place(uplink - 1, uplink) != 0) {
            found.places[uplink->group]++;
            found.parents[uplink->group] += !uplink->parallel;
        }
        found.place[graph_exit(graph, uplink->link->from, uplink->link->port)] =
            found.places[uplink->group] - 1;
    }
    size_t places = 0;
    for (size_t at = 0; at < count; at++) {
        places += found.places[at] = found.places[plane[at]];
        found.parents[at] = found.parents[plane[at]];
    }
    found.present = all.count;
    found.missing = places - MIN(places, all.count);
    free(all.items);
    free(plane);
    return found;
}

void uplinks_clear(struct uplinks *uplinks)
{
    free(uplinks->place);
    free(uplinks->places);
    free(uplinks->parents);
}
