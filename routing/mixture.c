#include "routing/mixture.h"

/* Whether one switch can hold its entry of one age while the next holds that of another. */
static bool can_meet(const struct entry *first, enum age first_age, const struct entry *second,
                     enum age second_age)
{
    if (first_age == second_age || first->wave == NONE || second->wave == NONE)
        return true;
    return first_age == BEFORE ? second->wave <= first->wave : first->wave <= second->wave;
}

/* The usual case, in which the routes of all switches count, and share one VL. */
static void add_all_turns(const struct mixture *mixture)
{
    const struct waits waits = *mixture->waits;
    const struct graph *graph = waits.graph;

    EACH(at, *mixture->involved) {
        const struct entry *first = &mixture->entries[*at];

        for (enum age age = entry_changes(first) ? BEFORE : AFTER; age < AGES; age++) {
            if (first->next[age] == NO_SWITCH)
                continue;
            const struct entry *second = &mixture->entries[first->next[age]];
            if (!entry_changes(first) && !entry_changes(second))
                continue;
            for (enum age then = BEFORE; then < AGES; then++)
                if (second->next[then] != NO_SWITCH && can_meet(first, age, second, then))
                    waits_add(&waits, first->exit[age],
                              second->exit[then] - graph_exit(graph, first->next[age], 0));
        }
    }
}

/* A packet that is leaving a switch. */
struct hop {
    uint32_t at;
    uint8_t age, sl, vl;
};

struct walk {
    const struct mixture *mixture;
    uint64_t *passed; /* by switch and age: a bit for each SL and VL */
    VECTOR(struct hop) pending;
};

/* `from` is NULL where the packet starts. */
static void leave(struct walk *walk, const struct hop *from, uint32_t at, unsigned sl)
{
    const struct mixture *mixture = walk->mixture;
    const struct graph *graph = mixture->waits->graph;
    const struct entry *entry = &mixture->entries[at];
    const struct entry *last = from ? &mixture->entries[from->at] : NULL;
    unsigned vls = mixture->waits->vls, in_port = from ? graph->far_port[last->exit[from->age]] : 0;

    for (enum age age = entry_changes(entry) ? BEFORE : AFTER; age < AGES; age++) {
        if (entry->next[age] == NO_SWITCH || (from && !can_meet(last, from->age, entry, age)))
            continue;
        unsigned port = entry->exit[age] - graph_exit(graph, at, 0);
        unsigned vl = vl_map_vl_at(mixture->vl_map, mixture->in_vl_map[at], in_port, port, sl);
        uint64_t mark = 1ULL << (sl * MOST_ROUTING_VLS + vl);

        if (from)
            waits_add(mixture->waits, (size_t)last->exit[from->age] * vls + from->vl,
                      port * vls + vl);
        if (!(walk->passed[at * AGES + age] & mark))
            PUSH(walk->pending, (struct hop){at, age, (uint8_t)sl, (uint8_t)vl});
        walk->passed[at * AGES + age] |= mark;
    }
}

/* The entries for an absent port still lead to the switch that it was on. */
static uint32_t last_switch(const struct mixture *mixture)
{
    size_t hops = mixture->waits->graph->switches.count;
    uint32_t at = mixture->involved->items[0];

    while (hops-- && mixture->entries[at].next[AFTER] != NO_SWITCH)
        at = mixture->entries[at].next[AFTER];
    return at;
}

/* As in verify.c, only hosts send to a switch. */
static void walk_from_sources(const struct mixture *mixture, const struct destination *destination)
{
    const struct graph *graph = mixture->waits->graph;
    struct walk walk = {mixture, NEW_ARRAY(uint64_t, graph->switches.count * AGES)};
    uint32_t home = mixture->in_vl_map[destination ? destination->home : last_switch(mixture)];

    EACH(at, *mixture->involved)
        if (!destination || destination->is_host || graph->switches.items[*at].hosts)
            leave(&walk, NULL, *at,
                  vl_map_sl_between(mixture->vl_map, mixture->in_vl_map[*at], home));
    while (walk.pending.count) {
        struct hop hop = walk.pending.items[--walk.pending.count];

        leave(&walk, &hop, mixture->entries[hop.at].next[hop.age], hop.sl);
    }
    free(walk.pending.items);
    free(walk.passed);
}

void mixture_add_waits(const struct mixture *mixture)
{
    const struct graph *graph = mixture->waits->graph;
    const struct destination *destination =
        mixture->lid < graph->table_size ? graph->by_lid[mixture->lid] : NULL;

    if (mixture->waits->vls == 1 && (!destination || destination->is_host))
        add_all_turns(mixture);
    else
        walk_from_sources(mixture, destination);
}
