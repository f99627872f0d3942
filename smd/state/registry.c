/* The index as a whole, and what each port holds in it. */
#include "smd/state/registry_index.h"

static const struct {
    enum record_type type;
    message_visitor *load;
} loaded_whole[] = {{RECORD_SERVICE, registry_load_service},
                    {RECORD_SUBSCRIPTION, registry_load_subscription},
                    {RECORD_ALIAS, registry_load_alias}};

void registry_write(struct registry *registry, struct record_key key,
                    const ProtobufCMessage *record)
{
    registry->index.writes++;
    record_put(registry->replica, key, record);
}

void registry_tables_changed(struct registry *registry)
{
    if (registry->listener.tables)
        registry->listener.tables(registry->listener.context);
}

static struct holder *find_holder(const struct registry *registry, uint64_t port)
{
    struct holder *holder;

    HASH_FIND(hh, registry->index.holders, &port, sizeof(port), holder);
    return holder;
}

const struct holder *registry_holder(struct registry *registry, uint64_t port)
{
    static const struct holder empty;

    registry_read(registry);
    const struct holder *holder = find_holder(registry, port);
    return holder ? holder : &empty;
}

struct holder *registry_edit_holder(struct registry *registry, uint64_t port)
{
    struct holder *holder = find_holder(registry, port);

    if (!holder) {
        holder = xmemdup(&(struct holder){port}, sizeof(*holder));
        HASH_ADD(hh, registry->index.holders, port, sizeof(port), holder);
    }
    return holder;
}

static void free_holder(struct holder *holder)
{
    free(holder->subscriptions.items);
    free(holder->aliases.items);
    free(holder);
}

void registry_release_holder(struct registry *registry, struct holder *holder)
{
    if (holder->groups || holder->services || holder->subscriptions.count || holder->aliases.count)
        return;
    HASH_DEL(registry->index.holders, holder);
    free_holder(holder);
}

static void clear_all_but_groups(struct registry *registry)
{
    struct registrations old = registry->index;

    registry->index.subscriptions = 0;
    HASH_CLEAR(hh, registry->index.services);
    HASH_CLEAR(hh, registry->index.holders);
    HASH_CLEAR(hh, registry->index.aliases);
    EACH_ENTRY(service, old.services)
        free(service);
    EACH_ENTRY(alias, old.aliases)
        free(alias);
    EACH_ENTRY(holder, old.holders) {
        if (holder->groups)
            registry_edit_holder(registry, holder->port)->groups = holder->groups;
        free_holder(holder);
    }
}

/* To list any type passes over all the memberships, so these three are listed together. */
static void load(void *registry, const char *key, const struct blob *value)
{
    for (size_t i = 0; i < COUNT_OF(loaded_whole); i++) {
        if (!key_matches(key, record_rows[loaded_whole[i].type].key))
            continue;
        void *record = record_unpack(loaded_whole[i].type, value);

        if (record)
            loaded_whole[i].load(registry, key, record);
        message_free(record);
    }
}

const struct registrations *registry_read(struct registry *registry)
{
    registry_follow(registry, SIZE_MAX);
    if (registry->stale) {
        registry->stale = false;
        clear_all_but_groups(registry);
        replica_each(registry->replica, "sa/", load, registry);
    }
    return &registry->index;
}

static void on_record(void *registry, const char *key, const struct blob *value)
{
    ((struct registry *)registry)->stale = true;
}

struct registry *registry_new(struct loop *loop, struct replica *replica)
{
    struct registry *registry = NEW(struct registry);

    *registry = (struct registry){loop, replica, .index.revision = 1, .stale = true};
    for (size_t i = 0; i < COUNT_OF(loaded_whole); i++)
        record_watch(replica, loaded_whole[i].type, on_record, registry);
    registry_start_following(registry);
    registry_read(registry);
    return registry;
}

void registry_free(struct registry *registry)
{
    if (!registry)
        return;
    registry_stop_following(registry);
    registry_clear_groups(registry);
    EACH_ENTRY(holder, registry->index.holders)
        holder->groups = 0;
    clear_all_but_groups(registry);
    free(registry->mlids.items);
    free(registry->seeds.items);
    free(registry);
}

void registry_listen(struct registry *registry, const struct registry_listener *listener)
{
    registry->listener = listener ? *listener : (struct registry_listener){0};
}
