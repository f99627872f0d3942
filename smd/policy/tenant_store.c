#include "smd/policy/tenant_store.h"

#include <sys/param.h>

#include "base/log.h"
#include "smd/state/records.h"

struct tenant_store {
    struct replica *replica;
    uint64_t writer;
    struct tenants *tenants;
    bool is_lent; /* others may hold `tenants`, so it is copied before it changes */
    Smd__TenantsSeen *seen;

    /* A batch's records come one by one, and what its master had seen counts only after the last.
     */
    Smd__TenantsSeen *arriving;
    struct stamp arriving_at;

    struct timer notify;
};

static void take_into_force(struct tenant_store *store, const Smd__TenantRecord *record)
{
    if (store->is_lent) {
        struct tenants *copy = tenants_copy(store->tenants);

        tenants_unref(store->tenants);
        store->tenants = copy;
        store->is_lent = false;
    }
    tenants_put(store->tenants, tenant_of_record(record));
}

/* The replica ignores the shared records unless this member leads. */
static void keep(struct tenant_store *store, const Smd__TenantRecord *record)
{
    take_into_force(store, record);
    record_put(store->replica, record_key(RECORD_OWN_TENANT, record->pkey), &record->base);
    record_put(store->replica, record_key(RECORD_TENANT, record->pkey), &record->base);
}

static void join(struct tenant_store *store, const Smd__TenantsSeen *seen)
{
    if (seen_includes(store->seen, seen))
        return;
    seen_join(&store->seen, seen);
    record_put(store->replica, record_only(RECORD_OWN_TENANTS_SEEN), &store->seen->base);
    record_put(store->replica, record_only(RECORD_TENANTS_SEEN), &store->seen->base);
}

static void finish_batch(struct tenant_store *store)
{
    join(store, store->arriving);
    message_free(store->arriving);
    store->arriving = NULL;
}

void tenant_store_join(struct tenant_store *store, const Smd__TenantsSeen *seen)
{
    finish_batch(store);
    join(store, seen);
}

Smd__TenantRecord *tenant_store_read(const struct tenant_store *store, unsigned pkey)
{
    Smd__TenantRecord *record = record_read(store->replica, record_key(RECORD_OWN_TENANT, pkey));

    if (tenant_record_is_valid(record) && record->pkey == pkey)
        return record;
    message_free(record);
    return NULL;
}

static void consider(struct tenant_store *store, const Smd__TenantRecord *theirs,
                     const Smd__TenantsSeen *they_saw)
{
    if (!tenant_record_is_valid(theirs) ||
        (tenants_at(store->tenants, theirs->pkey) && !tenant_record_is_news(theirs, store->seen)))
        return;
    Smd__TenantRecord *ours = tenant_store_read(store, theirs->pkey);
    Smd__TenantRecord *merged = tenant_record_merge(ours, store->seen, theirs, they_saw);
    if (merged->n_sides)
        keep(store, merged);
    message_free(merged);
    message_free(ours);
}

static void on_seen(void *context, const char *key, const struct blob *value)
{
    struct tenant_store *store = context;
    struct stamp stamp = replica_stamp(store->replica);

    if (store->arriving && stamp_equal(stamp, store->arriving_at))
        return;
    finish_batch(store);
    store->arriving = record_read(store->replica, record_only(RECORD_TENANTS_SEEN));
    store->arriving_at = stamp;
    timer_start(&store->notify, 0);
}

/* A record that a snapshot deletes is one that its master never had. */
static void on_record(void *context, const char *key, const struct blob *value)
{
    struct tenant_store *store = context;
    Smd__TenantRecord *record = record_unpack(RECORD_TENANT, value);

    on_seen(store, key, value);
    consider(store, record, store->arriving);
    message_free(record);
}

static void load_own(void *store, const char *key, const struct blob *value)
{
    Smd__TenantRecord *record = record_unpack(RECORD_OWN_TENANT, value);

    if (tenant_record_is_valid(record) &&
        strcmp(key, record_key(RECORD_OWN_TENANT, record->pkey).text) == 0)
        take_into_force(store, record);
    message_free(record);
}

static void load(struct tenant_store *store)
{
    store->seen = record_read(store->replica, record_only(RECORD_OWN_TENANTS_SEEN));
    if (store->seen)
        record_each_packed(store->replica, RECORD_OWN_TENANT, load_own, store);
    seen_join(&store->seen, NULL);
    /* A restored backup has only these, and so has a store that an earlier release mirrored. */
    record_each_packed(store->replica, RECORD_TENANT, on_record, store);
    finish_batch(store);
}

struct tenant_store *tenant_store_new(struct loop *loop, struct replica *replica, uint64_t own_guid,
                                      callback *changed, void *context)
{
    struct tenant_store *store = NEW(struct tenant_store);

    *store = (struct tenant_store){replica, own_guid * 0x9e3779b97f4a7c15 + loop_wall_clock(loop),
                                   tenants_copy(NULL)};
    timer_init(&store->notify, loop, changed, context);
    load(store);
    record_watch(replica, RECORD_TENANT, on_record, store);
    record_watch(replica, RECORD_TENANTS_SEEN, on_seen, store);
    return store;
}

void tenant_store_free(struct tenant_store *store)
{
    if (!store)
        return;
    timer_stop(&store->notify);
    tenants_unref(store->tenants);
    message_free(store->seen);
    message_free(store->arriving);
    free(store);
}

const struct tenants *tenant_store_tenants(struct tenant_store *store)
{
    store->is_lent = true;
    return store->tenants;
}

const Smd__TenantsSeen *tenant_store_seen(struct tenant_store *store)
{
    finish_batch(store);
    return store->seen;
}

uint64_t tenant_store_next_number(struct tenant_store *store)
{
    uint64_t after_all = seen_highest(tenant_store_seen(store)) + 1;

    return MAX(after_all, loop_wall_clock(store->notify.loop) * 1000);
}

uint64_t tenant_store_writer(const struct tenant_store *store)
{
    return store->writer;
}

/* The side that this member has just written has the highest number, and so comes first. */
void tenant_store_put(struct tenant_store *store, const Smd__TenantRecord *draft)
{
    Smd__TenantsSeen *change = NULL;

    keep(store, draft);
    seen_add(&change, store->writer, draft->sides[0]->number);
    join(store, change);
    message_free(change);
}

void tenant_store_apply(struct tenant_store *store, const struct tenants *before,
                        const struct tenants *after)
{
    EACH_CHANGED_KEY(pkey, before, after) {
        Smd__TenantRecord *record = tenant_record_new(tenants_at(after, pkey), store->writer,
                                                      tenant_store_next_number(store));

        tenant_store_put(store, record);
        message_free(record);
    }
}

static void share(struct tenant_store *store, struct record_key own, struct record_key shared)
{
    if (blob_equal(record_packed(store->replica, own), record_packed(store->replica, shared)))
        return;
    ProtobufCMessage *message = record_read(store->replica, own);
    record_put(store->replica, shared, message);
    message_free(message);
}

void tenant_store_record(struct tenant_store *store)
{
    finish_batch(store);
    EACH_TENANT_KEY(pkey, store->tenants)
        share(store, record_key(RECORD_OWN_TENANT, pkey), record_key(RECORD_TENANT, pkey));
    share(store, record_only(RECORD_OWN_TENANTS_SEEN), record_only(RECORD_TENANTS_SEEN));
}

Smd__TenantsOffer *tenant_store_offer(struct tenant_store *store, const Smd__TenantsSeen *theirs)
{
    Smd__TenantsOffer *offer = NEW(Smd__TenantsOffer);

    smd__tenants_offer__init(offer);
    offer->seen = message_copy(&tenant_store_seen(store)->base);
    offer->records = NEW_ARRAY(Smd__TenantRecord *, tenants_totals(store->tenants)->keys + 1);
    EACH_TENANT_KEY(pkey, store->tenants) {
        Smd__TenantRecord *record = tenant_store_read(store, pkey);

        if (record && tenant_record_is_news(record, theirs))
            offer->records[offer->n_records++] = record;
        else
            message_free(record);
    }
    return offer;
}

void tenant_store_take(struct tenant_store *store, const Smd__TenantsOffer *offer)
{
    if (seen_includes(tenant_store_seen(store), offer->seen))
        return;
    log_debug("a peer has %zu partitions that are newer than this member's", offer->n_records);
    for (size_t i = 0; i < offer->n_records; i++)
        consider(store, offer->records[i], offer->seen);
    join(store, offer->seen);
    timer_start(&store->notify, 0);
}
