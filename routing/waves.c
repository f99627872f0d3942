/* Within one up/down order, a mixture can turn from down to up only at a switch whose own entry
 * changes direction, so those few switches have a wave of their own. Otherwise a forwarding loop
 * needs a cycle among a LID's old and new entries together, and most changes have none. Where there
 * is one, a switch waits until all that change on its new route have changed. Whichever rule gave
 * the order, the waits that it allows are then checked. */
#include "routing/waves.h"

#include <sys/param.h>

#include "base/parallel.h"
#include "fabric/directed.h"
#include "routing/mixture.h"
#include "routing/multicast_waits.h"
#include "routing/order.h"
#include "routing/planned.h"

struct turn {
    uint32_t at, lid, wave;
};

typedef VECTOR(struct turn) turns;
typedef VECTOR(uint16_t) switch_list;

/* Where a LID's entries change at more than one switch in so many, all switches are looked at. */
enum { FEW_SWITCHES = 4 };

struct planner {
    const struct graph *graph;
    struct blob **wanted; /* by switch */
    uint32_t *rank;       /* NULL if the engine has no order */
    struct vl_map vl_map;
    uint32_t *in_vl_map;      /* by switch */
    switch_list *changed;     /* by block: the switches at which it differs */
    uint32_t *blocks_changed; /* by switch */
    size_t routes_followed[MOST_WORKERS];
    turns found[MOST_WORKERS];
    struct waits waits[MOST_WORKERS]; /* with no bits until they are needed */
};

static void release(struct entry *entries, uint16_t at, uint16_t *queue, size_t *queued)
{
    if (at != NO_SWITCH && !--entries[at].feeders)
        queue[(*queued)++] = at;
}

/* Leaves `feeders` only at the switches that are on a cycle, or after one. */
static void peel(struct entry *entries, const struct switch_set *involved)
{
    uint16_t *queue = NEW_ARRAY(uint16_t, involved->count);
    size_t queued = 0;

    EACH(at, *involved)
        for (enum age age = BEFORE; age < AGES; age++)
            if (entries[*at].next[age] != NO_SWITCH)
                entries[entries[*at].next[age]].feeders++;
    EACH(at, *involved)
        if (!entries[*at].feeders)
            queue[queued++] = *at;
    for (size_t next = 0; next < queued; next++) {
        release(entries, entries[queue[next]].next[BEFORE], queue, &queued);
        release(entries, entries[queue[next]].next[AFTER], queue, &queued);
    }
    free(queue);
}

static bool is_at_risk(const struct entry *entry)
{
    return entry->feeders && entry->next[BEFORE] != entry->next[AFTER];
}

static void order_from_destination(struct entry *entries, const struct switch_set *involved)
{
    peel(entries, involved);
    EACH(at, *involved) {
        struct entry *entry = &entries[*at];

        if (!is_at_risk(entry))
            continue;
        entry->wave = 0;
        for (uint32_t on = entry->next[AFTER], hop = 0; on != NO_SWITCH && hop < MAX_HOPS; hop++) {
            entry->wave += is_at_risk(&entries[on]);
            on = entries[on].next[AFTER];
        }
    }
}

static bool is_earlier(const uint32_t *rank, size_t a, size_t b)
{
    return rank[a] != rank[b] ? rank[a] < rank[b] : a < b;
}

/* Whether a packet that leaves `at` by its entry of one age, and the next switch by that of
 * another, goes down and then up. */
static bool turns_up(const uint32_t *rank, const struct entry *entries, size_t at, enum age age,
                     enum age then)
{
    uint16_t next = entries[at].next[age];

    return next != NO_SWITCH && is_earlier(rank, at, next) &&
           entries[next].next[then] != NO_SWITCH &&
           is_earlier(rank, entries[next].next[then], next);
}

/* Returns whether either had to move. */
static bool put_before(struct entry *early, struct entry *late)
{
    early->wave = early->wave == NONE ? 0 : early->wave;
    if (late->wave != NONE && late->wave > early->wave)
        return false;
    late->wave = early->wave + 1;
    return true;
}

/* An entry that is to go up waits for those that send down to it, and one that is to go down comes
 * before those that will. That ends, since no entry does both. Fails, and orders nothing, unless
 * the old entries and the new each obey the order. */
static bool order_by_rank(const uint32_t *rank, struct entry *entries,
                          const struct switch_set *involved)
{
    bool moved = true;

    EACH(at, *involved)
        if (turns_up(rank, entries, *at, BEFORE, BEFORE) ||
            turns_up(rank, entries, *at, AFTER, AFTER))
            return false;
    while (moved) {
        moved = false;
        EACH(at, *involved) {
            struct entry *entry = &entries[*at];

            if (entry_changes(entry) && turns_up(rank, entries, *at, BEFORE, AFTER))
                moved |= put_before(entry, &entries[entry->next[BEFORE]]);
            if (entry_changes(entry) && turns_up(rank, entries, *at, AFTER, BEFORE))
                moved |= put_before(&entries[entry->next[AFTER]], entry);
        }
    }
    return true;
}

static void order_lid(struct planner *work, unsigned worker, unsigned lid, struct entry *entries,
                      const struct switch_set *involved)
{
    if (!work->rank || !order_by_rank(work->rank, entries, involved))
        order_from_destination(entries, involved);
    EACH(at, *involved)
        if (entries[*at].wave != NONE)
            PUSH(work->found[worker], (struct turn){*at, lid, entries[*at].wave});
    if (!work->waits[worker].bits)
        work->waits[worker] = waits_new(work->graph, work->vl_map.use.vls);
    mixture_add_waits(&(struct mixture){&work->waits[worker], &work->vl_map, work->in_vl_map,
                                        entries, involved, lid});
    work->routes_followed[worker] += involved->count;
}

static const struct blob *installed_at(const struct planner *work, size_t at)
{
    return work->graph->switches.items[at].node->lft;
}

static struct entry entry_of(const struct graph *graph, uint32_t at, unsigned before,
                             unsigned after)
{
    uint32_t old = graph_exit(graph, at, before), new = graph_exit(graph, at, after);

    return (struct entry){{old, new}, {graph->beyond[old], graph->beyond[new]}, NONE};
}

/* Any loop or new wait lies on a route that passes a switch whose entry changes. `involved` starts
 * with those switches. */
static void read_involved(const struct planner *work, unsigned lid, struct switch_set *involved,
                          struct entry *entries)
{
    switch_set_add_upstream(involved, work->wanted, lid);
    EACH(at, *involved) {
        entries[*at] = entry_of(work->graph, *at, lft_lookup(installed_at(work, *at), lid),
                                work->wanted[*at]->bytes[lid]);
        switch_set_add(involved, entries[*at].next[BEFORE]);
        switch_set_add(involved, entries[*at].next[AFTER]);
    }
}

static void copy_block(uint8_t *to, const struct blob *table, size_t block)
{
    if (table && block * BLOCK_SIZE < table->size)
        memcpy(to, table->bytes + block * BLOCK_SIZE, BLOCK_SIZE);
    else
        memset(to, NO_ROUTE, BLOCK_SIZE);
}

/* Returns a bit for each LID of the block for which some switch gives up a route. `changes` gets a
 * bit for each entry that changes, for each switch of `changed`. */
static uint64_t find_changes(const struct planner *work, size_t block, uint64_t *changes)
{
    uint64_t given_up = 0;

    EACH(at, work->changed[block]) {
        const struct blob *installed = installed_at(work, *at);

        *changes = table_slots_changed(installed, work->wanted[*at], block);
        for (uint64_t slots = *changes & ~given_up; slots; slots &= slots - 1)
            if (lft_lookup(installed, block * BLOCK_SIZE + __builtin_ctzll(slots)) != NO_ROUTE)
                given_up |= slots & -slots;
        changes++;
    }
    return given_up;
}

/* The block of every table, by switch and age, for the cache's sake. The caller frees it. */
static uint8_t *gather(const struct planner *work, size_t block)
{
    size_t count = work->graph->switches.count;
    uint8_t *blocks = xrealloc(NULL, count * AGES, BLOCK_SIZE);

    for (size_t at = 0; at < count; at++) {
        copy_block(blocks + (at * AGES + BEFORE) * BLOCK_SIZE, installed_at(work, at), block);
        copy_block(blocks + (at * AGES + AFTER) * BLOCK_SIZE, work->wanted[at], block);
    }
    return blocks;
}

static void read_all(const struct planner *work, const uint8_t *blocks, size_t slot,
                     struct switch_set *involved, struct entry *entries)
{
    const struct graph graph = *work->graph;

    switch_set_empty(involved);
    switch_set_add_all(involved);
    for (uint32_t at = 0; at < graph.switches.count; at++) {
        const uint8_t *ports = blocks + (size_t)at * AGES * BLOCK_SIZE + slot;

        entries[at] = entry_of(&graph, at, ports[0], ports[BLOCK_SIZE]);
    }
}

static void order_block(void *context, unsigned worker, size_t block)
{
    struct planner *work = context;
    const switch_list *changed = &work->changed[block];
    size_t count = work->graph->switches.count, few = count / FEW_SWITCHES;
    uint64_t *changes = NEW_ARRAY(uint64_t, changed->count);
    struct entry *entries = xrealloc(NULL, count, sizeof(*entries));
    struct switch_set involved = switch_set_new(work->graph);
    uint8_t *blocks = NULL;

    for (uint64_t slots = find_changes(work, block, changes); slots; slots &= slots - 1) {
        unsigned slot = (unsigned)__builtin_ctzll(slots), lid = block * BLOCK_SIZE + slot;

        for (size_t i = 0; i < changed->count && involved.count <= few; i++)
            if (changes[i] >> slot & 1)
                switch_set_add(&involved, changed->items[i]);
        /* With several VLs, an absent port's SL depends on where its routes end. */
        if (involved.count > few || work->vl_map.switches) {
            blocks = blocks ?: gather(work, block);
            read_all(work, blocks, slot, &involved, entries);
        } else {
            read_involved(work, lid, &involved, entries);
        }
        order_lid(work, worker, lid, entries, &involved);
        switch_set_empty(&involved);
    }
    switch_set_clear(&involved);
    free(entries);
    free(changes);
    free(blocks);
}

static bool any_installed(const struct planner *work)
{
    EACH(vertex, work->graph->switches)
        if (vertex->node->lft)
            return true;
    return false;
}

static void order_blocks(struct planner *work)
{
    size_t switches = work->graph->switches.count, changed = 0;
    size_t blocks = switches ? work->wanted[0]->size / BLOCK_SIZE : 0;

    /* No switch gives up a route at a cold start. */
    if (!any_installed(work))
        return;
    work->changed = NEW_ARRAY(switch_list, blocks);
    for (size_t at = 0; at < switches; at++)
        for (size_t block = 0; (block = table_next_difference(installed_at(work, at),
                                                              work->wanted[at], block)) < blocks;
             block++) {
            PUSH(work->changed[block], (uint16_t)at);
            work->blocks_changed[at]++;
            changed++;
        }
    parallel_for(blocks, changed * BLOCK_SIZE * 8 / MAX(blocks, 1), order_block, work);
    for (size_t block = 0; block < blocks; block++)
        free(work->changed[block].items);
    free(work->changed);
}

static int by_switch_and_lid(const void *a, const void *b)
{
    const struct turn *left = a, *right = b;

    return left->at != right->at ? COMPARE(left->at, right->at) : COMPARE(left->lid, right->lid);
}

/* A block that has to be written later in any case waits whole, unless one of its entries is due.
 */
static struct blob *table_for_wave(const struct blob *before, struct blob *wanted,
                                   const struct turn *turn, const struct turn *end, uint32_t wave)
{
    struct blob *table = blob_ref(wanted);

    for (const struct turn *next = turn; turn < end; turn = next) {
        unsigned first = turn->lid - turn->lid % BLOCK_SIZE;
        bool is_due = false, has_later = false;

        for (; next < end && next->lid < first + BLOCK_SIZE; next++) {
            is_due |= next->wave == wave;
            has_later |= next->wave > wave;
            if (next->wave > wave)
                table_set(&table, next->lid, lft_lookup(before, next->lid));
        }
        for (unsigned lid = first; has_later && !is_due && lid < first + BLOCK_SIZE; lid++)
            table_set(&table, lid, lft_lookup(before, lid));
    }
    return table;
}

/* A block in which no entry has a turn is written in the first wave. */
static bool has_part_in(uint32_t wave, const struct turn *first, const struct turn *end,
                        size_t blocks_changed)
{
    size_t blocks = 0;

    for (const struct turn *turn = first; turn < end; turn++) {
        if (turn->wave == wave)
            return true;
        blocks += turn == first || turn[-1].lid / BLOCK_SIZE != turn->lid / BLOCK_SIZE;
    }
    return wave == 0 && (first == end || blocks < blocks_changed);
}

static void schedule_switch(struct waves *waves, const struct planner *work, uint32_t at,
                            const struct turn *first, const struct turn *end)
{
    const struct node *node = work->graph->switches.items[at].node;
    const struct blob *before = node->lft;

    for (uint32_t wave = 0; wave < waves->count && before != work->wanted[at]; wave++)
        if (has_part_in(wave, first, end, work->blocks_changed[at]))
            before = waves->tables[wave * waves->nodes + node_index(work->graph->topology, node)] =
                table_for_wave(before, work->wanted[at], first, end, wave);
}

/* The routes that do not change are among the new ones, and the old multicast trees stay until the
 * last wave has been written. A loop that the operator has allowed is no news. */
static void check_mixtures(struct planner *work, struct routing_result *routing, struct error *loop)
{
    struct waits all = {0};

    for (struct waits *waits = work->waits; waits < work->waits + MOST_WORKERS; waits++) {
        if (waits->bits && !all.bits)
            all = planned_waits(work->graph, routing);
        if (waits->bits)
            waits_merge(&all, waits);
        free(waits->bits);
    }
    if (all.bits && !routing->memo.loop[0]) {
        multicast_add_installed(&all, routing->memo.vl_map);
        waits_check_added(&all, routing->waits, loop);
    }
    free(all.bits);
}

struct waves waves_plan(const struct topology *topology, struct routing_result *routing)
{
    /* Links that are being drained still carry the old routes. */
    struct graph *graph = graph_of_every_link(topology);
    size_t switches = graph->switches.count;
    const struct routing_memo *memo = &routing->memo;
    struct planner work = {graph,
                           NEW_ARRAY(struct blob *, switches),
                           planned_by_order(memo) ? order_as_saved(graph, memo->notes) : NULL,
                           vl_map_open(memo->vl_map),
                           NEW_ARRAY(uint32_t, switches),
                           .blocks_changed = NEW_ARRAY(uint32_t, switches)};
    struct waves waves = {1, topology->nodes.count};
    turns all = {0};

    for (size_t at = 0; at < switches; at++) {
        const struct node *node = graph->switches.items[at].node;

        work.wanted[at] = routing->tables[node_index(topology, node)];
        work.in_vl_map[at] = vl_map_find(&work.vl_map, node->guid);
    }
    order_blocks(&work);
    check_mixtures(&work, routing, &waves.loop);
    for (size_t worker = 0; worker < MOST_WORKERS; worker++) {
        EACH(turn, work.found[worker]) {
            PUSH(all, *turn);
            waves.count = MAX(waves.count, turn->wave + 1);
        }
        waves.routes_followed += work.routes_followed[worker];
        free(work.found[worker].items);
    }
    PUSH(all, (struct turn){.at = NONE});
    SORT(all, by_switch_and_lid);
    waves.tables = NEW_ARRAY(struct blob *, waves.count * waves.nodes);
    const struct turn *end = all.items;
    for (uint32_t at = 0; at < switches; at++) {
        const struct turn *first = end;

        while (end->at == at)
            end++;
        schedule_switch(&waves, &work, at, first, end);
    }
    free(all.items);
    free(work.blocks_changed);
    free(work.wanted);
    free(work.rank);
    free(work.in_vl_map);
    graph_free(graph);
    return waves;
}

void waves_clear(struct waves *waves)
{
    for (size_t i = 0; i < waves->count * waves->nodes; i++)
        blob_unref(waves->tables[i]);
    free(waves->tables);
    *waves = (struct waves){0};
}
