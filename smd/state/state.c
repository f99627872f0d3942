#include "smd/state/state.h"

#include "smd/state/subnet_records.h"

/* One sweep arrives as several batches; a standby rebuilds once for all of them. */
enum { REBUILD_DELAY_MS = 20 };

struct subnet_watch {
    subnet_watcher *changed;
    void *context;
};

struct rebuilding {
    struct state *state; /* NULL once the result is not wanted */
    struct batch *records;
    const struct subnet *subnet;
    bool is_outdated;
};

struct state {
    struct replica *replica;
    const struct subnet *subnet;
    struct blob *coming_pkeys;
    bool matches_records;
    struct timer rebuild;
    struct rebuilding *rebuilding; /* NULL unless a worker has one */
    VECTOR(struct subnet_watch) watches;
};

static void replace(struct state *state, const struct subnet *subnet)
{
    const struct subnet *before = state->subnet;

    state->subnet = subnet;
    state_set_coming_pkeys(state, NULL);
    EACH(watch, state->watches)
        watch->changed(watch->context, before, subnet);
    subnet_unref(before);
}

static void read_subnet(void *context)
{
    struct rebuilding *rebuilding = context;

    rebuilding->subnet = subnet_records_read(rebuilding->records);
}

static void on_rebuilt(void *context)
{
    struct rebuilding *rebuilding = context;
    struct state *state = rebuilding->state;

    if (state) {
        state->rebuilding = NULL;
        state->matches_records = !rebuilding->is_outdated;
        if (rebuilding->is_outdated)
            timer_start(&state->rebuild, REBUILD_DELAY_MS);
        replace(state, rebuilding->subnet);
    } else {
        subnet_unref(rebuilding->subnet);
    }
    free(rebuilding);
}

static void rebuild(void *context)
{
    struct state *state = context;

    state->rebuilding = NEW(struct rebuilding);
    *state->rebuilding = (struct rebuilding){state, subnet_records_gather(state->replica)};
    loop_offload(state->rebuild.loop, read_subnet, on_rebuilt, state->rebuilding);
}

static void stop_rebuilding(struct state *state)
{
    timer_stop(&state->rebuild);
    if (state->rebuilding)
        state->rebuilding->state = NULL;
    state->rebuilding = NULL;
}

static void on_record(void *context, const char *key, const struct blob *value)
{
    struct state *state = context;

    state->matches_records = false;
    if (state->rebuilding)
        state->rebuilding->is_outdated = true;
    else if (!timer_running(&state->rebuild))
        timer_start(&state->rebuild, REBUILD_DELAY_MS);
}

struct state *state_new(struct loop *loop, struct replica *replica)
{
    struct state *state = NEW(struct state);

    state->replica = replica;
    timer_init(&state->rebuild, loop, rebuild, state);
    subnet_records_watch(replica, on_record, state);
    return state;
}

void state_free(struct state *state)
{
    if (!state)
        return;
    stop_rebuilding(state);
    subnet_unref(state->subnet);
    blob_unref(state->coming_pkeys);
    free(state->watches.items);
    free(state);
}

const struct subnet *state_subnet(const struct state *state)
{
    return state->subnet;
}

bool state_has_mirror(const struct state *state)
{
    return subnet_records_exist(state->replica);
}

void state_watch(struct state *state, subnet_watcher *changed, void *context)
{
    PUSH(state->watches, (struct subnet_watch){changed, context});
}

void state_catch_up(struct state *state)
{
    if (state->matches_records)
        return;
    stop_rebuilding(state);
    state->matches_records = true;
    replace(state, subnet_records_read(subnet_records_gather(state->replica)));
}

void state_distrust(struct state *state, bool keep_serving)
{
    stop_rebuilding(state);
    subnet_records_void(state->replica);
    state->matches_records = false;
    if (!keep_serving && state->subnet)
        replace(state, NULL);
}

void state_set_coming_pkeys(struct state *state, struct blob *pkeys)
{
    blob_replace(&state->coming_pkeys, pkeys);
}

struct blob *state_coming_pkeys(const struct state *state)
{
    return state->coming_pkeys;
}

void state_publish(struct state *state, struct subnet *subnet)
{
    bool changed =
        subnet_records_write(state->replica, state->matches_records ? state->subnet : NULL, subnet);

    state->matches_records = true;
    state_set_coming_pkeys(state, NULL);
    if (changed)
        replace(state, subnet);
    else
        subnet_unref(subnet);
}

void state_read_routing(const struct state *state, struct routing_memo *memo)
{
    subnet_records_read_routing(state->replica, memo);
}
