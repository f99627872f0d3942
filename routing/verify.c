#include "routing/verify.h"

#include <stdio.h>

/* The exit ports for which packets that hold one link may wait at its far end. */
struct waits {
    uint64_t ports[4];
};

struct verifier {
    const struct graph *graph;
    struct blob *const *tables;
    struct waits *waits; /* by link */
    uint32_t *walk;      /* by switch: the last walk that passed it */
    uint32_t walks;
};

/* Follows one route until it arrives, or joins one that has: any walk since `first_walk`. */
static bool arrives(struct verifier *work, uint32_t at, uint32_t home,
                    const struct destination *destination, uint32_t first_walk)
{
    uint32_t walk = ++work->walks;

    for (uint32_t held = NONE;;) {
        unsigned port = lft_lookup(work->tables[at], destination->lid);

        if (held != NONE)
            work->waits[held].ports[port / 64] |= 1ULL << port % 64;
        if (work->walk[at] >= first_walk)
            return work->walk[at] != walk;
        work->walk[at] = walk;
        if (at == home)
            return port == destination->port;
        held = graph_link_at(work->graph, at, port);
        if (held == NONE)
            return false;
        at = work->graph->links.items[held].to;
    }
}

static bool all_arrive(struct verifier *work, struct error *error)
{
    const struct graph *graph = work->graph;

    for (uint32_t home = 0; home < graph->switches.count; home++) {
        const struct vertex *vertex = &graph->switches.items[home];

        for (uint32_t i = vertex->first_destination; i < vertex->end_destination; i++) {
            const struct destination *destination = &graph->destinations.items[i];
            uint32_t first_walk = work->walks + 1;

            for (uint32_t from = 0; from < graph->switches.count; from++)
                if ((destination->is_host || graph->switches.items[from].hosts) &&
                    !arrives(work, from, home, destination, first_walk))
                    return fail(error, "%s cannot reach LID %u at %s",
                                node_label(graph->switches.items[from].node).text, destination->lid,
                                node_label(vertex->node).text);
        }
    }
    return true;
}

struct step {
    uint32_t link, next_to_try;
};

static bool name_loop(const struct graph *graph, const struct step *path, size_t depth,
                      uint32_t closing, struct error *error)
{
    size_t first = 0;

    while (path[first].link != closing)
        first++;
    fail(error, "credit loop through");
    for (size_t i = first; i < depth; i++) {
        const struct link *link = &graph->links.items[path[i].link];
        size_t used = strlen(error->text);

        snprintf(error->text + used, sizeof(error->text) - used, "%s %s[%u]", i > first ? "," : "",
                 node_label(graph->switches.items[link->from].node).text, link->port);
    }
    return false;
}

static bool no_loop(const struct verifier *work, struct error *error)
{
    enum { UNSEEN, ON_PATH, CLEARED };
    const struct graph *graph = work->graph;
    uint8_t *mark = NEW_ARRAY(uint8_t, graph->links.count);
    struct step *path = NEW_ARRAY(struct step, graph->links.count);
    bool good = true;

    for (uint32_t start = 0; good && start < graph->links.count; start++) {
        size_t depth = 0;

        if (mark[start] == UNSEEN)
            path[depth++] = (struct step){start, 0};
        while (good && depth) {
            struct step *step = &path[depth - 1];
            const struct vertex *far = &graph->switches.items[graph->links.items[step->link].to];
            uint32_t next = far->first_link + step->next_to_try++;

            mark[step->link] = next < far->end_link ? ON_PATH : CLEARED;
            if (next >= far->end_link) {
                depth--;
                continue;
            }
            unsigned port = graph->links.items[next].port;
            if (!(work->waits[step->link].ports[port / 64] >> port % 64 & 1))
                continue;
            if (mark[next] == ON_PATH)
                good = name_loop(graph, path, depth, next, error);
            else if (mark[next] == UNSEEN)
                path[depth++] = (struct step){next, 0};
        }
    }
    free(path);
    free(mark);
    return good;
}

bool verify_routes(const struct graph *graph, struct blob *const *tables, struct error *error)
{
    struct verifier work = {graph, tables, NEW_ARRAY(struct waits, graph->links.count),
                            NEW_ARRAY(uint32_t, graph->switches.count), 0};
    bool good = all_arrive(&work, error) && no_loop(&work, error);

    free(work.waits);
    free(work.walk);
    return good;
}
