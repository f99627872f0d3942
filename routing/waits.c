#include "routing/waits.h"

#include <stdio.h>

struct step {
    uint32_t channel;
    unsigned cursor;
};

struct waits waits_new(const struct graph *graph, unsigned vls)
{
    size_t words = (graph->stride * vls + 63) / 64;

    return (struct waits){graph, vls, words, NEW_ARRAY(uint64_t, graph->exits * vls * words)};
}

uint32_t waits_next(const struct waits *waits, size_t held, unsigned *cursor)
{
    const struct graph *graph = waits->graph;

    for (; *cursor < waits->words * 64; *cursor = (*cursor | 63) + 1) {
        uint64_t rest = *waits_word(waits, held, *cursor) >> *cursor % 64;

        if (rest) {
            *cursor += (unsigned)__builtin_ctzll(rest);
            return graph_exit(graph, graph->beyond[held / waits->vls], 0) * waits->vls +
                   (*cursor)++;
        }
    }
    return NONE;
}

void waits_merge(struct waits *into, const struct waits *from)
{
    for (size_t i = 0; i < from->graph->exits * from->vls * from->words; i++)
        into->bits[i] |= from->bits[i];
}

static bool name_loop(const struct waits *waits, const struct step *path, size_t depth,
                      uint32_t closing, struct error *error)
{
    const struct graph *graph = waits->graph;
    size_t first = 0;

    while (path[first].channel != closing)
        first++;
    fail(error, "credit loop through");
    for (size_t i = first; i < depth; i++) {
        size_t used = strlen(error->text);
        char on_vl[16] = "";

        if (waits->vls > 1)
            snprintf(on_vl, sizeof(on_vl), " on VL %u", path[i].channel % waits->vls);
        snprintf(error->text + used, sizeof(error->text) - used, "%s %s%s", i > first ? "," : "",
                 port_label(graph->topology, graph_port(graph, path[i].channel / waits->vls)).text,
                 on_vl);
    }
    return false;
}

bool waits_check(const struct waits *waits, struct error *error)
{
    enum { UNSEEN, ON_PATH, CLEARED };
    size_t channels = waits->graph->exits * waits->vls;
    uint8_t *mark = NEW_ARRAY(uint8_t, channels);
    struct step *path = NEW_ARRAY(struct step, channels);
    bool good = true;

    for (uint32_t start = 0; good && start < channels; start++) {
        size_t depth = 0;

        if (mark[start] == UNSEEN)
            path[depth++] = (struct step){start, 0};
        while (good && depth) {
            struct step *step = &path[depth - 1];
            uint32_t next = waits_next(waits, step->channel, &step->cursor);

            mark[step->channel] = next == NONE ? CLEARED : ON_PATH;
            if (next == NONE)
                depth--;
            else if (mark[next] == ON_PATH)
                good = name_loop(waits, path, depth, next, error);
            else if (mark[next] == UNSEEN)
                path[depth++] = (struct step){next, 0};
        }
    }
    free(path);
    free(mark);
    return good;
}
