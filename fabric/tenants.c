#include "fabric/tenants.h"

#include "base/blob.h"

enum { PAGE_KEYS = 256, PAGES = PKEY_FULL / PAGE_KEYS, BUCKET_BITS = 10 };

struct shared_tenant {
    atomic_size_t references;
    struct tenant tenant;
};

struct page {
    atomic_size_t references;
    struct shared_tenant *slots[PAGE_KEYS];
};

/* A hash table whose buckets are arrays of grants, in no order. */
struct index {
    struct blob *buckets[1 << BUCKET_BITS];
};

struct tenants {
    atomic_size_t references;
    struct page *pages[PAGES];
    struct index by_port, by_name; /* in the second, `guid` is a hash of the name */
    struct tenant_totals totals;
};

struct tenant tenant_copy(const struct tenant *tenant)
{
    struct tenant copy = *tenant;

    copy.partition = partition_copy(&tenant->partition);
    return copy;
}

bool tenant_same(const struct tenant *a, const struct tenant *b)
{
    if (!a || a->deleted || !b || b->deleted)
        return (!a || a->deleted) && (!b || b->deleted);
    return partition_equal(&a->partition, &b->partition);
}

static void release_tenant(struct shared_tenant *shared)
{
    if (!shared || atomic_fetch_sub(&shared->references, 1) > 1)
        return;
    partition_clear(&shared->tenant.partition);
    free(shared);
}

static void release_page(struct page *page)
{
    if (!page || atomic_fetch_sub(&page->references, 1) > 1)
        return;
    for (size_t i = 0; i < PAGE_KEYS; i++)
        release_tenant(page->slots[i]);
    free(page);
}

static void share_index(struct index *copy, const struct index *index)
{
    for (size_t i = 0; i < COUNT_OF(index->buckets); i++)
        copy->buckets[i] = blob_ref(index->buckets[i]);
}

struct tenants *tenants_copy(const struct tenants *tenants)
{
    struct tenants *copy = NEW(struct tenants);

    atomic_init(&copy->references, 1);
    if (!tenants)
        return copy;
    for (size_t i = 0; i < PAGES; i++)
        if ((copy->pages[i] = tenants->pages[i]))
            atomic_fetch_add(&copy->pages[i]->references, 1);
    share_index(&copy->by_port, &tenants->by_port);
    share_index(&copy->by_name, &tenants->by_name);
    copy->totals = tenants->totals;
    return copy;
}

const struct tenants *tenants_ref(const struct tenants *tenants)
{
    if (tenants)
        atomic_fetch_add(&((struct tenants *)tenants)->references, 1);
    return tenants;
}

void tenants_unref(const struct tenants *tenants)
{
    struct tenants *owned = (struct tenants *)tenants;

    if (!owned || atomic_fetch_sub(&owned->references, 1) > 1)
        return;
    for (size_t i = 0; i < PAGES; i++)
        release_page(owned->pages[i]);
    for (size_t i = 0; i < COUNT_OF(owned->by_port.buckets); i++) {
        blob_unref(owned->by_port.buckets[i]);
        blob_unref(owned->by_name.buckets[i]);
    }
    free(owned);
}

static size_t bucket_of(uint64_t guid)
{
    return guid * 0x9e3779b97f4a7c15 >> (64 - BUCKET_BITS);
}

/* Borrowed. */
static grant_list bucket_grants(const struct index *index, uint64_t guid)
{
    const struct blob *bucket = index->buckets[bucket_of(guid)];

    return bucket ? (grant_list){(struct grant *)bucket->bytes, bucket->size / sizeof(struct grant)}
                  : (grant_list){0};
}

static int by_bucket(const void *left, const void *right)
{
    return COMPARE(bucket_of(((const struct grant *)left)->guid),
                   bucket_of(((const struct grant *)right)->guid));
}

/* Makes each bucket that these lines of one partition fall in anew, once: with or without them. */
static void update_index(struct index *index, grant_list lines, bool present)
{
    grant_list bucket = {0};

    SORT(lines, by_bucket);
    for (size_t at = 0; at < lines.count;) {
        const struct grant *first = &lines.items[at];
        grant_list old = bucket_grants(index, first->guid);

        bucket.count = 0;
        EACH(grant, old)
            if (grant->pkey != first->pkey)
                PUSH(bucket, *grant);
        for (; at < lines.count && !by_bucket(first, &lines.items[at]); at++)
            if (present)
                PUSH(bucket, lines.items[at]);
        blob_replace(&index->buckets[bucket_of(first->guid)],
                     bucket.count ? blob_copy(bucket.items, bucket.count * sizeof(*first)) : NULL);
    }
    free(bucket.items);
}

static uint64_t hash_name(const char *name)
{
    uint64_t hash = 0;

    while (*name)
        hash = hash * 131 + (unsigned char)*name++;
    return hash;
}

/* Enters the tenant in the indexes and the totals, or takes it out. */
static void account(struct tenants *tenants, const struct tenant *tenant, bool present)
{
    const struct partition *partition = &tenant->partition;
    struct tenant_totals *totals = &tenants->totals;
    struct grant name = {hash_name(partition->name), .pkey = partition->pkey};
    size_t sign = present ? 1 : SIZE_MAX;
    grant_list lines = {0};

    totals->keys += sign * (partition->pkey != PKEY_DEFAULT);
    totals->contested += sign * tenant->contested;
    if (tenant->deleted)
        return;
    totals->partitions += sign;
    totals->members += sign * partition->members.count;
    totals->groups += sign * partition->groups.count;
    totals->with_sl[partition->sl % COUNT_OF(totals->with_sl)] += sign;
    EACH(member, partition->members) {
        totals->sets += sign * (member->set != ONE_PORT);
        PUSH(lines, (struct grant){member->guid, (uint32_t)lines.count, partition->pkey,
                                   member->set, member->membership, member->index0, tenant->made});
    }
    update_index(&tenants->by_port, lines, present);
    update_index(&tenants->by_name, (grant_list){&name, 1}, present);
    free(lines.items);
}

static struct page *own_page(struct page **place)
{
    struct page *old = *place;

    if (old && atomic_load(&old->references) == 1)
        return old;
    struct page *page = *place = NEW(struct page);
    atomic_init(&page->references, 1);
    for (size_t i = 0; old && i < PAGE_KEYS; i++)
        if ((page->slots[i] = old->slots[i]))
            atomic_fetch_add(&page->slots[i]->references, 1);
    release_page(old);
    return page;
}

void tenants_put(struct tenants *tenants, struct tenant tenant)
{
    unsigned pkey = tenant.partition.pkey;
    struct shared_tenant **slot =
        &own_page(&tenants->pages[pkey / PAGE_KEYS])->slots[pkey % PAGE_KEYS];

    if (*slot)
        account(tenants, &(*slot)->tenant, false);
    release_tenant(*slot);
    *slot = NEW(struct shared_tenant);
    atomic_init(&(*slot)->references, 1);
    (*slot)->tenant = tenant;
    account(tenants, &tenant, true);
}

const struct tenant_totals *tenants_totals(const struct tenants *tenants)
{
    static const struct tenant_totals none;

    return tenants ? &tenants->totals : &none;
}

static const struct page *page_of(const struct tenants *tenants, unsigned pkey)
{
    return tenants ? tenants->pages[pkey % PKEY_FULL / PAGE_KEYS] : NULL;
}

const struct tenant *tenants_at(const struct tenants *tenants, unsigned pkey)
{
    const struct page *page = page_of(tenants, pkey);

    return page && page->slots[pkey % PAGE_KEYS] ? &page->slots[pkey % PAGE_KEYS]->tenant : NULL;
}

const struct partition *tenants_find(const struct tenants *tenants, unsigned pkey)
{
    const struct tenant *tenant = tenants_at(tenants, pkey);

    return tenant && !tenant->deleted ? &tenant->partition : NULL;
}

unsigned tenants_next_named(const struct tenants *tenants, const char *name, unsigned after)
{
    grant_list bucket =
        tenants ? bucket_grants(&tenants->by_name, hash_name(name)) : (grant_list){0};
    unsigned next = 0;

    EACH(entry, bucket) {
        const struct partition *partition = tenants_find(tenants, entry->pkey);

        if (partition && entry->pkey > after && (!next || entry->pkey < next) &&
            strcmp(partition->name, name) == 0)
            next = entry->pkey;
    }
    return next;
}

void tenants_grants(const struct tenants *tenants, uint64_t guid, grant_list *grants)
{
    grant_list bucket = tenants ? bucket_grants(&tenants->by_port, guid) : (grant_list){0};

    EACH(grant, bucket)
        if (grant->guid == guid)
            PUSH(*grants, *grant);
}

unsigned tenants_next_change(const struct tenants *a, const struct tenants *b, unsigned after)
{
    for (unsigned pkey = after + 1; pkey < PKEY_FULL; pkey++)
        if (page_of(a, pkey) == page_of(b, pkey))
            pkey |= PAGE_KEYS - 1;
        else if (tenants_at(a, pkey) != tenants_at(b, pkey))
            return pkey;
    return 0;
}

static int oldest_first(const void *left, const void *right)
{
    const struct tenant *a = *(const struct tenant *const *)left;
    const struct tenant *b = *(const struct tenant *const *)right;

    return a->made != b->made ? COMPARE(a->made, b->made)
                              : COMPARE(a->partition.pkey, b->partition.pkey);
}

tenant_list tenants_in_order(const struct tenants *tenants)
{
    tenant_list list = {0};

    EACH_TENANT_KEY(pkey, tenants)
        if (tenants_find(tenants, pkey))
            PUSH(list, tenants_at(tenants, pkey));
    SORT(list, oldest_first);
    return list;
}
