#include "smd/sweep/baseliner.h"

#include "base/parallel.h"
#include "routing/planned.h"

struct renewal {
    struct baseliner *baseliner; /* NULL once the result is not wanted */
    const struct subnet *subnet;
    const struct baseline *earlier, *made;
    bool is_outdated;
};

struct baseliner {
    struct loop *loop;
    const struct state *state;
    const struct baseline *latest;
    struct renewal *renewal; /* NULL unless a worker has one */
};

static void make(void *context)
{
    struct renewal *renewal = context;

    renewal->made =
        baseline_new(renewal->subnet->topology, &renewal->subnet->routing, renewal->earlier);
}

/* When cores are short, a repair goes first. */
static void make_niced(void *renewal)
{
    run_niced(make, renewal);
}

static void renew(struct baseliner *baseliner);

/* Tables that were only partly written give no baseline, so their repair uses the earlier one. */
static void on_made(void *context)
{
    struct renewal *renewal = context;
    struct baseliner *baseliner = renewal->baseliner;

    if (baseliner) {
        baseliner->renewal = NULL;
        baseline_unref(baseliner->latest);
        baseliner->latest = baseline_ref(renewal->made ?: renewal->earlier);
        if (renewal->is_outdated)
            renew(baseliner);
    }
    baseline_unref(renewal->made);
    baseline_unref(renewal->earlier);
    subnet_unref(renewal->subnet);
    free(renewal);
}

static void renew(struct baseliner *baseliner)
{
    const struct subnet *subnet = state_subnet(baseliner->state);

    if (baseliner->renewal) {
        baseliner->renewal->is_outdated = true;
    } else if (subnet && planned_by_order(&subnet->routing)) {
        baseliner->renewal = NEW(struct renewal);
        *baseliner->renewal =
            (struct renewal){baseliner, subnet_ref(subnet), baseline_ref(baseliner->latest)};
        loop_offload(baseliner->loop, make_niced, on_made, baseliner->renewal);
    } else {
        baseline_unref(baseliner->latest);
        baseliner->latest = NULL;
    }
}

/* Equal copies count as different, so that a baseline does not keep a second set of tables. */
static bool shares_tables(const struct topology *before, const struct topology *after)
{
    if (!topology_same_cabling(before, after))
        return false;
    EACH_NODE(node, after)
        if (node->lft != before->nodes.items[node_index(after, node)].lft)
            return false;
    return true;
}

static void on_subnet(void *baseliner, const struct subnet *before, const struct subnet *after)
{
    if (!before || !after || !blob_equal(before->routing.notes, after->routing.notes) ||
        !shares_tables(before->topology, after->topology))
        renew(baseliner);
}

struct baseliner *baseliner_new(struct loop *loop, struct state *state)
{
    struct baseliner *baseliner = xmemdup(&(struct baseliner){loop, state}, sizeof(*baseliner));

    state_watch(state, on_subnet, baseliner);
    return baseliner;
}

void baseliner_free(struct baseliner *baseliner)
{
    if (baseliner->renewal)
        baseliner->renewal->baseliner = NULL;
    baseline_unref(baseliner->latest);
    free(baseliner);
}

const struct baseline *baseliner_latest(const struct baseliner *baseliner)
{
    return baseliner ? baseliner->latest : NULL;
}
