#include "routing/waits.h"

#include <assert.h>
#include <stdio.h>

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

static bool name_loop(const struct waits *waits, const uint32_t *path, size_t depth,
                      uint32_t closing, struct error *error)
{
    const struct graph *graph = waits->graph;
    size_t first = 0;

    while (path[first] != closing)
        first++;
    fail(error, "credit loop through");
    for (size_t i = first; i < depth; i++) {
        size_t used = strlen(error->text);
        char on_vl[16] = "";

        if (waits->vls > 1)
            snprintf(on_vl, sizeof(on_vl), " on VL %u", path[i] % waits->vls);
        snprintf(error->text + used, sizeof(error->text) - used, "%s %s%s", i > first ? "," : "",
                 port_label(graph->topology, graph_port(graph, path[i] / waits->vls)).text, on_vl);
    }
    return false;
}

static size_t size_of(const struct waits *waits)
{
    return waits->graph->exits * waits->vls * waits->words * sizeof(uint64_t);
}

struct blob *waits_save(const struct waits *waits)
{
    return blob_copy(waits->bits, size_of(waits));
}

struct waits waits_restore(const struct graph *graph, unsigned vls, const struct blob *saved)
{
    struct waits waits = waits_new(graph, vls);

    assert(saved->size == size_of(&waits));
    memcpy(waits.bits, saved->bytes, saved->size);
    return waits;
}

static bool is_as_saved(const struct waits *waits, const struct blob *saved, size_t held)
{
    for (size_t i = held * waits->words; saved && i < (held + 1) * waits->words; i++)
        if (memcmp(&waits->bits[i], saved->bytes + i * sizeof(uint64_t), sizeof(uint64_t)) != 0)
            return false;
    return saved;
}

bool waits_check(const struct waits *waits, struct error *error)
{
    return waits_check_added(waits, NULL, error);
}

/* The next channel for which `held` waits, of those that are not cleared, or NONE. `cleared` has a
 * bit for each channel, in `words` for each switch, so that a word of them is passed over at once.
 */
static uint32_t next_uncleared(const struct waits *waits, uint32_t held, const uint64_t *cleared)
{
    uint32_t at = waits->graph->beyond[held / waits->vls];

    for (size_t word = 0; at != NO_SWITCH && word < waits->words; word++) {
        uint64_t rest = waits_word(waits, held, 0)[word] & ~cleared[at * waits->words + word];

        if (rest)
            return graph_exit(waits->graph, at, 0) * waits->vls + word * 64 + __builtin_ctzll(rest);
    }
    return NONE;
}

bool waits_check_added(const struct waits *waits, const struct blob *saved, struct error *error)
{
    uint32_t channels = waits->graph->exits * waits->vls, each = waits->graph->stride * waits->vls;
    uint64_t *cleared = NEW_ARRAY(uint64_t, waits->graph->switches.count * waits->words);
    bool *seen = NEW_ARRAY(bool, channels), good = true;
    uint32_t *path = NEW_ARRAY(uint32_t, channels);

    for (uint32_t start = 0; good && start < channels; start++) {
        size_t depth = 0;

        assert(waits->vls && each); /* as there is a channel */
        if (!seen[start] && !is_as_saved(waits, saved, start))
            path[depth++] = start;
        while (good && depth) {
            uint32_t held = path[depth - 1], next = next_uncleared(waits, held, cleared);

            seen[held] = true;
            if (next == NONE) {
                cleared[held / each * waits->words + held % each / 64] |= 1ULL << held % each % 64;
                depth--;
            } else if (seen[next]) {
                good = name_loop(waits, path, depth, next, error);
            } else {
                path[depth++] = next;
            }
        }
    }
    free(path);
    free(seen);
    free(cleared);
    return good;
}
