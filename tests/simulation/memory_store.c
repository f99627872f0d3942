/* SQLite would take a sixth of a seed's time, so a store that is only in memory is a plain table
 * here. The linker sends these calls our way; see soak.mk. A store in a file is the real one. */
#include <string.h>

#include "sync/store.h"

/* The names that the linker's --wrap gives the real function and its replacement. */
#define REPLACE(name)                                                                              \
    typeof(name) real_##name __asm__("__real_" #name), plain_##name __asm__("__wrap_" #name)

REPLACE(store_open);
REPLACE(store_close);
REPLACE(store_load);
REPLACE(store_write);
REPLACE(store_set_aside_foreign);

/* What the rest of the program holds in place of the real store. */
struct store {
    struct store *file; /* NULL for one in memory */
    struct records records;
};

struct store *plain_store_open(const char *path, struct error *error)
{
    struct store store = {0};

    if (strcmp(path, ":memory:") != 0 && !(store.file = real_store_open(path, error)))
        return NULL;
    return xmemdup(&store, sizeof(store));
}

void plain_store_close(struct store *store)
{
    if (!store)
        return;
    real_store_close(store->file);
    records_clear(&store->records);
    free(store);
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct change *)a)->key, ((const struct change *)b)->key);
}

/* In SQLite's order. */
struct batch *plain_store_load(struct store *store, struct error *error)
{
    if (store->file)
        return real_store_load(store->file, error);
    struct batch *all = records_snapshot(&store->records);
    if (all->changes.count)
        qsort(all->changes.items, all->changes.count, sizeof(struct change), compare_keys);
    return all;
}

bool plain_store_write(struct store *store, const struct batch *batch, struct error *error)
{
    if (store->file)
        return real_store_write(store->file, batch, error);
    EACH(change, batch->changes)
        records_apply(&store->records, &(struct change){change->key, change->value, true});
    return true;
}

bool plain_store_set_aside_foreign(struct store *store, const char *reason, struct error *error)
{
    if (!store->file)
        store->file = real_store_open(":memory:", error);
    return real_store_set_aside_foreign(store->file, reason, error);
}
