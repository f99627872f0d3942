#include "smd/state/state.h"

#include <sys/param.h>

#include "smd/state/subnet_records.h"

/* One sweep arrives as several batches; a standby rebuilds once for all of them. */
enum { REBUILD_DELAY_MS = 20 };

enum { CHANGES_IN_A_PIECE = 4096 };

struct subnet_watch {
    subnet_watcher *changed;
    void *context;
    enum subnet_source source;
};

struct rebuilding {
    struct state *state; /* NULL once the result is not wanted */
    struct gathered_subnet *records;
    uint64_t version;
    const struct subnet *subnet;
};

struct publication {
    const struct subnet *before; /* what the records held; NULL if that was not known */
    struct subnet *subnet;
    struct batch *changes;
    size_t written;
};

struct state {
    struct replica *replica;
    const struct subnet *subnet;
    struct blob *coming_pkeys;
    bool matches_records;
    uint64_t version, built_version;
    struct timer rebuild;
    struct rebuilding *rebuilding; /* NULL unless a worker has one */
    VECTOR(struct subnet_watch) watches, later_watches;
    const struct subnet *replaced; /* until all of those have been told */
    enum subnet_source source;
    size_t untold;
    struct timer tell;
};

static void drop_reference(void *subnet)
{
    subnet_unref(subnet);
}

static void on_dropped(void *subnet)
{
}

/* Freeing a large subnet takes milliseconds. */
static void let_go(struct loop *loop, const struct subnet *subnet)
{
    if (subnet && subnet->references == 1)
        loop_offload(loop, drop_reference, on_dropped, (void *)subnet);
    else
        subnet_unref(subnet);
}

static void tell_next(void *context)
{
    struct state *state = context;

    if (state->untold) {
        const struct subnet_watch *watch =
            &state->later_watches.items[state->later_watches.count - state->untold--];

        if (watch->source == ANY_SOURCE || watch->source == state->source)
            watch->changed(watch->context, state->replaced, state->subnet);
    }
    if (state->untold) {
        timer_start(&state->tell, 0);
        return;
    }
    timer_stop(&state->tell);
    let_go(state->tell.loop, state->replaced);
    state->replaced = NULL;
}

static void replace(struct state *state, const struct subnet *subnet, enum subnet_source source)
{
    while (state_is_telling(state))
        tell_next(state);
    state->source = source;
    state->replaced = state->subnet;
    state->subnet = subnet;
    state_set_coming_pkeys(state, NULL);
    state->untold = state->later_watches.count;
    timer_start(&state->tell, 0);
    /* A watcher may replace the subnet again. */
    const struct subnet *before = subnet_ref(state->replaced);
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
        state->built_version = rebuilding->version;
        state->matches_records = state->built_version == state->version;
        if (!state->matches_records)
            timer_start(&state->rebuild, REBUILD_DELAY_MS);
        replace(state, rebuilding->subnet, ANY_SOURCE);
    } else {
        subnet_unref(rebuilding->subnet);
    }
    free(rebuilding);
}

static void rebuild(void *context)
{
    struct state *state = context;

    state->rebuilding = NEW(struct rebuilding);
    *state->rebuilding = (struct rebuilding){
        state, subnet_records_gather(state->replica, state->subnet), state->version};
    loop_offload(state->rebuild.loop, read_subnet, on_rebuilt, state->rebuilding);
}

static void abandon_rebuilding(struct state *state)
{
    timer_stop(&state->rebuild);
    if (state->rebuilding)
        state->rebuilding->state = NULL;
    state->rebuilding = NULL;
}

static void stop_rebuilding(struct state *state)
{
    abandon_rebuilding(state);
    state->built_version = state->version;
}

static void on_record(void *context, const char *key, const struct blob *value)
{
    struct state *state = context;

    state->matches_records = false;
    state->version++;
    if (!state->rebuilding && !timer_running(&state->rebuild))
        timer_start(&state->rebuild, REBUILD_DELAY_MS);
}

struct state *state_new(struct loop *loop, struct replica *replica)
{
    struct state *state = NEW(struct state);

    state->replica = replica;
    timer_init(&state->tell, loop, tell_next, state);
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
    timer_stop(&state->tell);
    subnet_unref(state->replaced);
    free(state->later_watches.items);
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

uint64_t state_version(const struct state *state)
{
    return state->version;
}

bool state_trails(const struct state *state, uint64_t version)
{
    return state->built_version < version;
}

bool state_is_current(const struct state *state)
{
    return !state_trails(state, state->version);
}

void state_watch(struct state *state, subnet_watcher *changed, void *context)
{
    PUSH(state->watches, (struct subnet_watch){changed, context});
}

void state_watch_later(struct state *state, enum subnet_source source, subnet_watcher *changed,
                       void *context)
{
    PUSH(state->later_watches, (struct subnet_watch){changed, context, source});
}

bool state_is_telling(const struct state *state)
{
    return state->untold || state->replaced;
}

void state_hurry(struct state *state)
{
    if (state_is_current(state) ||
        (state->rebuilding && state->rebuilding->version == state->version))
        return;
    abandon_rebuilding(state);
    rebuild(state);
}

void state_catch_up(struct state *state)
{
    if (state_is_current(state))
        return;
    stop_rebuilding(state);
    state->matches_records = true;
    replace(state, subnet_records_read(subnet_records_gather(state->replica, state->subnet)),
            ANY_SOURCE);
}

void state_distrust(struct state *state, bool keep_serving)
{
    stop_rebuilding(state);
    subnet_records_void(state->replica);
    state->matches_records = false;
    if (!keep_serving && state->subnet)
        replace(state, NULL, ANY_SOURCE);
}

void state_set_coming_pkeys(struct state *state, struct blob *pkeys)
{
    blob_replace(&state->coming_pkeys, pkeys);
}

struct blob *state_coming_pkeys(const struct state *state)
{
    return state->coming_pkeys;
}

static const struct subnet *subnet_in_records(const struct state *state)
{
    return state->matches_records ? state->subnet : NULL;
}

struct publication *publication_new(const struct state *state)
{
    struct publication *publication = NEW(struct publication);

    publication->before = subnet_ref(subnet_in_records(state));
    return publication;
}

void publication_prepare(struct publication *publication, struct subnet *subnet)
{
    publication->subnet = subnet;
    publication->changes = subnet_records_of_nodes(publication->before, subnet);
}

void publication_free(struct publication *publication)
{
    if (!publication)
        return;
    subnet_unref(publication->before);
    subnet_unref(publication->subnet);
    batch_unref(publication->changes);
    free(publication);
}

static void prepare_again(const struct state *state, struct publication *publication)
{
    subnet_unref(publication->before);
    batch_unref(publication->changes);
    publication->before = subnet_ref(subnet_in_records(state));
    publication->written = 0;
    publication_prepare(publication, publication->subnet);
}

static void write_up_to(struct state *state, struct publication *publication, size_t end)
{
    if (!publication->before && !publication->written)
        subnet_records_drop_absent(state->replica, publication->subnet);
    while (publication->written < MIN(end, publication->changes->changes.count))
        replica_write(state->replica, &publication->changes->changes.items[publication->written++]);
}

bool state_publish_piece(struct state *state, struct publication *publication)
{
    if (publication->before != subnet_in_records(state))
        prepare_again(state, publication);
    /* Until there is a summary nobody reads the nodes' records, so they need not come at once. */
    if (!subnet_records_exist(state->replica) &&
        publication->changes->changes.count - publication->written > CHANGES_IN_A_PIECE) {
        write_up_to(state, publication, publication->written + CHANGES_IN_A_PIECE);
        return false;
    }
    write_up_to(state, publication, SIZE_MAX);
    bool changed = subnet_records_put_summary(state->replica, publication->subnet) ||
                   publication->written || !publication->before;
    stop_rebuilding(state);
    state->matches_records = true;
    state_set_coming_pkeys(state, NULL);
    if (changed)
        replace(state, subnet_ref(publication->subnet), OWN_SWEEP);
    return true;
}

void state_publish(struct state *state, struct subnet *subnet)
{
    struct publication *publication = publication_new(state);

    publication_prepare(publication, subnet);
    while (!state_publish_piece(state, publication))
        continue;
    while (state_is_telling(state))
        tell_next(state);
    publication_free(publication);
}

void state_read_routing(const struct state *state, struct routing_memo *memo)
{
    subnet_records_read_routing(state->replica, memo);
}
