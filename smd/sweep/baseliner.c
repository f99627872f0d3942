#include "smd/sweep/baseliner.h"

#include "base/parallel.h"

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

struct baseliner *baseliner_new(struct loop *loop, const struct state *state)
{
    return xmemdup(&(struct baseliner){loop, state}, sizeof(struct baseliner));
}

void baseliner_free(struct baseliner *baseliner)
{
    baseliner_stop(baseliner);
    free(baseliner);
}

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

static void on_made(void *context)
{
    struct renewal *renewal = context;
    struct baseliner *baseliner = renewal->baseliner;

    if (baseliner) {
        baseliner->renewal = NULL;
        baseline_unref(baseliner->latest);
        baseliner->latest = baseline_ref(renewal->made);
        if (renewal->is_outdated)
            baseliner_renew(baseliner);
    }
    baseline_unref(renewal->made);
    baseline_unref(renewal->earlier);
    subnet_unref(renewal->subnet);
    free(renewal);
}

void baseliner_renew(struct baseliner *baseliner)
{
    const struct subnet *subnet = state_subnet(baseliner->state);

    if (baseliner->renewal) {
        baseliner->renewal->is_outdated = true;
    } else if (subnet) {
        baseliner->renewal = NEW(struct renewal);
        *baseliner->renewal =
            (struct renewal){baseliner, subnet_ref(subnet), baseline_ref(baseliner->latest)};
        loop_offload(baseliner->loop, make_niced, on_made, baseliner->renewal);
    }
}

void baseliner_stop(struct baseliner *baseliner)
{
    if (baseliner->renewal)
        baseliner->renewal->baseliner = NULL;
    baseline_unref(baseliner->latest);
    baseliner->renewal = NULL;
    baseliner->latest = NULL;
}

const struct baseline *baseliner_latest(const struct baseliner *baseliner)
{
    return baseliner->latest;
}
