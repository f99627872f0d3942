/* What belongs to single ports: subscriptions and aliases. */
#include <endian.h>
#include <inttypes.h>

#include "proto/registry.pb-c.h"
#include "smd/state/records.h"
#include "smd/state/registry_index.h"

#define SUBSCRIPTION_KEY "%016" PRIx64 "/%x"

void registry_load_subscription(void *context, const char *key, const void *message)
{
    struct registry *registry = context;
    const Smd__SubscriptionRecord *record = message;

    if (record->inform_info.len == INFORM_INFO_SIZE) {
        struct holder *holder = registry_edit_holder(registry, record->port);
        struct subscription loaded = {.port = record->port,
                                      .number = record->number,
                                      .qpn = record->qpn,
                                      .pkey = record->pkey,
                                      .sl = record->sl,
                                      .trusted = record->trusted,
                                      .has_grh = record->gid.len == GID_SIZE};

        memcpy(loaded.info, record->inform_info.data, INFORM_INFO_SIZE);
        if (loaded.has_grh)
            memcpy(loaded.gid, record->gid.data, GID_SIZE);
        PUSH(holder->subscriptions, loaded);
        registry->index.subscriptions++;
    }
}

static struct subscription *find_subscription(const struct holder *holder, unsigned number)
{
    EACH(subscription, holder->subscriptions)
        if (subscription->number == number)
            return subscription;
    return NULL;
}

void registry_add_subscription(struct registry *registry, struct subscription subscription)
{
    Smd__SubscriptionRecord record = SMD__SUBSCRIPTION_RECORD__INIT;

    registry_read(registry);
    struct holder *holder = registry_edit_holder(registry, subscription.port);
    for (subscription.number = 0; find_subscription(holder, subscription.number);)
        subscription.number++;
    PUSH(holder->subscriptions, subscription);
    registry->index.subscriptions++;
    record.port = subscription.port;
    record.number = subscription.number;
    record.inform_info = bytes_field(subscription.info, INFORM_INFO_SIZE);
    record.qpn = subscription.qpn;
    record.sl = subscription.sl;
    record.pkey = subscription.pkey;
    record.gid = bytes_field(subscription.gid, subscription.has_grh ? GID_SIZE : 0);
    record.trusted = subscription.trusted;
    registry_write(
        registry,
        record_named(RECORD_SUBSCRIPTION, SUBSCRIPTION_KEY, subscription.port, record.number),
        &record.base);
}

void registry_drop_subscription(struct registry *registry, uint64_t port, unsigned number)
{
    struct subscription *gone = find_subscription(registry_holder(registry, port), number);

    if (!gone)
        return;
    struct holder *holder = registry_edit_holder(registry, port);
    const struct subscription *last = &holder->subscriptions.items[--holder->subscriptions.count];
    memmove(gone, gone + 1, (size_t)(last - gone) * sizeof(*gone));
    registry->index.subscriptions--;
    registry_write(registry, record_named(RECORD_SUBSCRIPTION, SUBSCRIPTION_KEY, port, number),
                   NULL);
    registry_release_holder(registry, holder);
}

const struct alias *registry_alias(struct registry *registry, uint64_t guid)
{
    const struct alias *all = registry_read(registry)->aliases, *alias;

    HASH_FIND(hh, all, &guid, sizeof(guid), alias);
    return alias;
}

static void index_alias(struct registry *registry, const Smd__AliasRecord *record)
{
    struct holder *holder = registry_edit_holder(registry, record->port);
    struct alias *alias =
        xmemdup(&(struct alias){record->guid, record->port, record->index}, sizeof(*alias));

    HASH_ADD(hh, registry->index.aliases, guid, sizeof(alias->guid), alias);
    PUSH(holder->aliases, alias);
}

void registry_load_alias(void *registry, const char *key, const void *message)
{
    const Smd__AliasRecord *record = message;

    if (record->index <= UINT8_MAX)
        index_alias(registry, record);
}

static void drop_alias(struct registry *registry, struct holder *holder, unsigned index)
{
    EACH(slot, holder->aliases) {
        struct alias *alias = *slot;

        if (alias->index != index)
            continue;
        registry_write(registry, record_key(RECORD_ALIAS, alias->guid), NULL);
        *slot = holder->aliases.items[--holder->aliases.count];
        HASH_DEL(registry->index.aliases, alias);
        free(alias);
        registry_tables_changed(registry);
        return;
    }
}

void registry_put_alias(struct registry *registry, uint64_t port, unsigned index, uint64_t guid)
{
    Smd__AliasRecord record = SMD__ALIAS_RECORD__INIT;

    if (registry_alias(registry, guid))
        return;
    struct holder *holder = registry_edit_holder(registry, port);
    drop_alias(registry, holder, index);
    if (!guid) {
        registry_release_holder(registry, holder);
        return;
    }
    record.guid = guid;
    record.port = port;
    record.index = index;
    index_alias(registry, &record);
    registry_write(registry, record_key(RECORD_ALIAS, guid), &record.base);
    registry_tables_changed(registry);
}

void registry_guid_block(struct registry *registry, uint64_t port, unsigned block, uint8_t *data)
{
    uint64_t guids[GUIDS_PER_BLOCK] = {block ? 0 : htobe64(port)};

    EACH(alias, registry_holder(registry, port)->aliases)
        if ((*alias)->index / GUIDS_PER_BLOCK == block)
            guids[(*alias)->index % GUIDS_PER_BLOCK] = htobe64((*alias)->guid);
    memcpy(data, guids, sizeof(guids));
}
