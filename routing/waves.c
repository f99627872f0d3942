/* A loop needs a cycle among a LID's old and new entries together, and most changes have none.
 * Where there is one, a switch waits until all that change on its new route have changed. */
#include "routing/waves.h"

#include <sys/param.h>

#include "base/parallel.h"
#include "fabric/directed.h"
#include "routing/graph.h"

struct turn {
    uint32_t at, lid, wave;
};

typedef VECTOR(struct turn) turns;

struct planner {
    const struct graph *graph;
    struct blob **wanted; /* by switch */
    turns found[MOST_WORKERS];
};

/* One LID's entries at one switch. */
struct entry {
    uint16_t old, new; /* the next switch */
    uint32_t feeders;
};

bool table_block_differs(const struct blob *installed, const struct blob *wanted, size_t block)
{
    size_t offset = block * BLOCK_SIZE;

    return !installed || offset >= installed->size ||
           memcmp(installed->bytes + offset, wanted->bytes + offset, BLOCK_SIZE) != 0;
}

size_t table_blocks_changed(const struct blob *installed, const struct blob *wanted)
{
    size_t count = 0;

    for (size_t block = 0; installed != wanted && block < wanted->size / BLOCK_SIZE; block++)
        count += table_block_differs(installed, wanted, block);
    return count;
}

static void release(struct entry *entries, uint16_t at, uint16_t *queue, size_t *queued)
{
    if (at != NO_SWITCH && !--entries[at].feeders)
        queue[(*queued)++] = at;
}

/* Leaves `feeders` only at the switches that are on a cycle, or after one. */
static void peel(struct entry *entries, size_t count)
{
    uint16_t *queue = NEW_ARRAY(uint16_t, count);
    size_t queued = 0;

    for (size_t at = 0; at < count; at++) {
        if (entries[at].old != NO_SWITCH)
            entries[entries[at].old].feeders++;
        if (entries[at].new != NO_SWITCH)
            entries[entries[at].new].feeders++;
    }
    for (size_t at = 0; at < count; at++)
        if (!entries[at].feeders)
            queue[queued++] = (uint16_t)at;
    for (size_t next = 0; next < queued; next++) {
        release(entries, entries[queue[next]].old, queue, &queued);
        release(entries, entries[queue[next]].new, queue, &queued);
    }
    free(queue);
}

static bool is_at_risk(const struct entry *entry)
{
    return entry->feeders && entry->old != entry->new;
}

static void order_lid(const struct planner *work, unsigned lid, turns *found)
{
    const struct graph *graph = work->graph;
    struct entry *entries = NEW_ARRAY(struct entry, graph->switches.count);

    for (uint32_t at = 0; at < graph->switches.count; at++) {
        const struct blob *installed = graph->switches.items[at].node->lft;

        entries[at].new = graph->beyond[graph_exit(graph, at, lft_lookup(work->wanted[at], lid))];
        entries[at].old = graph->beyond[graph_exit(graph, at, lft_lookup(installed, lid))];
    }
    peel(entries, graph->switches.count);
    for (uint32_t at = 0; at < graph->switches.count; at++) {
        struct turn turn = {at, lid};

        if (!is_at_risk(&entries[at]))
            continue;
        for (uint32_t on = entries[at].new, hop = 0; on != NO_SWITCH && hop < MAX_HOPS; hop++) {
            turn.wave += is_at_risk(&entries[on]);
            on = entries[on].new;
        }
        PUSH(*found, turn);
    }
    free(entries);
}

static void order_block(void *context, unsigned worker, size_t block)
{
    struct planner *work = context;
    unsigned changes[BLOCK_SIZE] = {0}, first = (unsigned)block * BLOCK_SIZE;
    bool any_unknown = false;

    for (size_t at = 0; at < work->graph->switches.count; at++) {
        const struct blob *installed = work->graph->switches.items[at].node->lft;
        const struct blob *wanted = work->wanted[at];

        any_unknown |= !installed;
        if (installed && installed != wanted && table_block_differs(installed, wanted, block))
            for (unsigned slot = 0; slot < BLOCK_SIZE; slot++)
                changes[slot] += lft_lookup(installed, first + slot) != wanted->bytes[first + slot];
    }
    for (unsigned slot = 0; slot < BLOCK_SIZE; slot++)
        if (changes[slot] + any_unknown > 1)
            order_lid(work, first + slot, &work->found[worker]);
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

static void schedule_switch(struct waves *waves, const struct planner *work, uint32_t at,
                            const struct turn *first, const struct turn *end)
{
    const struct node *node = work->graph->switches.items[at].node;
    const struct blob *before = node->lft;

    for (uint32_t wave = 0; wave < waves->count && before != work->wanted[at]; wave++)
        before = waves->tables[wave * waves->nodes + node_index(work->graph->topology, node)] =
            table_for_wave(before, work->wanted[at], first, end, wave);
}

struct waves waves_plan(const struct topology *topology, struct blob *const *wanted)
{
    /* Links that are being drained still carry the old routes. */
    struct graph *graph = graph_of_every_link(topology);
    size_t switches = graph->switches.count;
    struct planner work = {graph, NEW_ARRAY(struct blob *, switches)};
    struct waves waves = {1, topology->nodes.count};
    turns all = {0};

    for (size_t at = 0; at < switches; at++)
        work.wanted[at] = wanted[node_index(graph->topology, graph->switches.items[at].node)];
    parallel_for(switches ? work.wanted[0]->size / BLOCK_SIZE : 0, switches * BLOCK_SIZE,
                 order_block, &work);
    for (size_t worker = 0; worker < MOST_WORKERS; worker++) {
        EACH(turn, work.found[worker]) {
            PUSH(all, *turn);
            waves.count = MAX(waves.count, turn->wave + 1);
        }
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
    free(work.wanted);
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
