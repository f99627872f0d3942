#include "routing/multicast_waits.h"

#include <infiniband/umad_sm.h>

#include "fabric/vl_map.h"
#include "routing/multicast.h"

/* The links between switches on which one MLID is sent. */
typedef VECTOR(uint32_t) exit_list;

struct flood {
    struct waits *waits;
    struct vl_map vl_map;
    unsigned sl;
    uint32_t *first; /* by switch: 1 + where its exits start in the sorted list, or 0 */
    uint8_t *vls;    /* by exit: a bit for each VL on which the MLID leaves by it */
};

static struct flood start_flood(struct waits *waits, const struct blob *vl_map, unsigned sl)
{
    return (struct flood){waits, vl_map_open(vl_map), sl,
                          NEW_ARRAY(uint32_t, waits->graph->switches.count),
                          NEW_ARRAY(uint8_t, waits->graph->exits)};
}

static void end_flood(struct flood *flood)
{
    free(flood->first);
    free(flood->vls);
}

static unsigned vl_of(const struct flood *flood, unsigned in_port, uint32_t exit)
{
    const struct graph *graph = flood->waits->graph;

    if (flood->waits->vls == 1)
        return 0;
    uint64_t guid = graph->switches.items[exit / graph->stride].node->guid;
    return vl_map_vl_at(&flood->vl_map, vl_map_find(&flood->vl_map, guid), in_port,
                        exit % graph->stride, flood->sl);
}

/* Notes the VLs on which the copies of a packet that came by `held` leave, and that it waits. */
static void pass_on(struct flood *flood, const exit_list *exits, uint32_t held)
{
    const struct graph *graph = flood->waits->graph;
    uint32_t at = graph->beyond[held], port_zero = graph_exit(graph, at, 0);
    unsigned vls = flood->waits->vls, in_port = graph->far_port[held];

    for (size_t i = flood->first[at];
         i && i <= exits->count && exits->items[i - 1] < port_zero + graph->stride; i++) {
        uint32_t exit = exits->items[i - 1];

        if (exit == port_zero + in_port)
            continue;
        unsigned vl = vl_of(flood, in_port, exit);
        flood->vls[exit] |= 1U << vl;
        for (unsigned held_vl = 0; held_vl < vls; held_vl++)
            if (flood->vls[held] >> held_vl & 1)
                waits_add(flood->waits, (size_t)held * vls + held_vl,
                          (exit - port_zero) * vls + vl);
    }
}

static int by_number(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Empties the list. A VL may depend on the port by which a packet came, so with several VLs a first
 * round finds those that each link carries. */
static void add_flood(struct flood *flood, exit_list *exits)
{
    size_t stride = flood->waits->graph->stride;

    if (!exits->count)
        return;
    SORT(*exits, by_number);
    for (size_t i = exits->count; i; i--) {
        flood->first[exits->items[i - 1] / stride] = (uint32_t)i;
        flood->vls[exits->items[i - 1]] = 1U << vl_of(flood, 0, exits->items[i - 1]);
    }
    for (unsigned rounds = flood->waits->vls > 1 ? 2 : 1; rounds; rounds--)
        EACH(exit, *exits)
            pass_on(flood, exits, *exit);
    EACH(exit, *exits)
        flood->first[*exit / stride] = 0;
    exits->count = 0;
}

bool *multicast_branches_used(const struct graph *graph, const struct branch *tree,
                              const bool *span)
{
    size_t count = graph->switches.count;
    uint32_t *below = NEW_ARRAY(uint32_t, count), all = 0;
    bool *used = NEW_ARRAY(bool, count), joins_all = true;

    for (uint32_t first = 0; first < count; first++) {
        all += span[first];
        for (uint32_t at = first; span[first] && at != NONE; at = tree[at].parent)
            below[at]++;
    }
    for (size_t at = 0; at < count; at++) {
        used[at] = below[at] && below[at] < all;
        joins_all &= !used[at] || tree[at].parent != NONE;
    }
    free(below);
    if (joins_all)
        return used;
    free(used);
    return NULL;
}

void multicast_add_tree(struct waits *waits, const struct blob *vl_map, const struct branch *tree,
                        const bool *used, unsigned sl)
{
    const struct graph *graph = waits->graph;
    struct flood flood = start_flood(waits, vl_map, sl);
    exit_list exits = {0};

    for (uint32_t at = 0; at < graph->switches.count; at++)
        if (used[at]) {
            PUSH(exits, graph_exit(graph, at, tree[at].up));
            PUSH(exits, graph_exit(graph, tree[at].parent, tree[at].down));
        }
    add_flood(&flood, &exits);
    free(exits.items);
    end_flood(&flood);
}

/* `exits` is by MLID, from the block's first. */
static void list_exits(const struct graph *graph, uint32_t at, unsigned position,
                       const uint8_t *block, exit_list *exits)
{
    for (size_t slot = 0; slot < MLIDS_PER_BLOCK; slot++)
        for (unsigned mask = block[2 * slot] << 8 | block[2 * slot + 1]; mask; mask &= mask - 1) {
            uint32_t exit =
                graph_exit(graph, at, position * PORTS_PER_POSITION + __builtin_ctz(mask));

            if (graph->beyond[exit] != NO_SWITCH)
                PUSH(exits[slot], exit);
        }
}

/* A switch forwards nothing above its MulticastFDBTop, if it has one. */
static bool is_in_force(const struct node *node, size_t block)
{
    unsigned top = field(node->switch_info, IB_SW_MCAST_FDB_TOP_F);

    return block < mft_blocks(node) && (!top || FIRST_MLID + block * MLIDS_PER_BLOCK <= top);
}

void multicast_add_installed(struct waits *waits, const struct blob *vl_map)
{
    const struct graph *graph = waits->graph;
    struct flood flood = start_flood(waits, vl_map, 0);
    size_t mlids = (size_t)MLID_COUNT + MLIDS_PER_BLOCK;
    exit_list *exits = NEW_ARRAY(exit_list, mlids);
    struct block_key key;

    for (uint32_t at = 0; at < graph->switches.count; at++) {
        const struct node *node = graph->switches.items[at].node;

        EACH_BLOCK(index, key, node, UMAD_SM_ATTR_MCAST_FT)
        {
            size_t block = mft_key_block(key);

            if (is_in_force(node, block))
                list_exits(graph, at, mft_key_position(key), node_block_at(node, index, &key),
                           exits + block * MLIDS_PER_BLOCK);
        }
    }
    for (size_t mlid = 0; mlid < mlids; mlid++) {
        add_flood(&flood, &exits[mlid]);
        free(exits[mlid].items);
    }
    free(exits);
    end_flood(&flood);
}
