/* The index as a whole, and what each port holds in it. */
#include "smd/state/registry_index.h"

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
    HASH_CLEAR(hh, registry->index.aliases);
    EACH_ENTRY(service, old.services)
        free(service);
    EACH_ENTRY(alias, old.aliases)
        free(alias);
    EACH_ENTRY(holder, old.holders) {
        holder->services = holder->subscriptions.count = holder->aliases.count = 0;
        registry_release_holder(registry, holder);
    }
}

const struct registrations *registry_read(struct registry *registry)
{
    registry_follow(registry, SIZE_MAX);
    if (registry->stale) {
        registry->stale = false;
        clear_all_but_groups(registry);
        registry_load_services(registry);
        registry_load_ports(registry);
    }
    return &registry->index;
}

static void on_record(void *registry, const char *key, const struct blob *value)
{
    ((struct registry *)registry)->stale = true;
}

struct registry *registry_new(struct loop *loop, struct replica *replica)
{
    static const enum record_type types[] = {RECORD_SERVICE, RECORD_SUBSCRIPTION, RECORD_ALIAS};
    struct registry *registry = NEW(struct registry);

    *registry = (struct registry){loop, replica, .index.revision = 1, .stale = true};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        record_watch(replica, types[i], on_record, registry);
    registry_start_following(registry);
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
