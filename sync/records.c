#include "sync/records.h"

#include <utlist.h>

bool stamp_equal(struct stamp a, struct stamp b)
{
    return a.epoch == b.epoch && a.leader == b.leader && a.sequence == b.sequence &&
           a.began == b.began;
}

bool key_matches(const char *key, const char *pattern)
{
    if (*key != *pattern)
        return false;
    size_t length = 0;

    while (pattern[length] && pattern[length] == key[length])
        length++;
    return !pattern[length] && (pattern[length - 1] == '/' || !key[length]);
}

struct batch *batch_new(void)
{
    return batch_ref(NEW(struct batch));
}

struct batch *batch_ref(struct batch *batch)
{
    batch->references++;
    return batch;
}

void batch_unref(struct batch *batch)
{
    if (!batch || --batch->references)
        return;
    EACH(change, batch->changes) {
        free(change->key);
        blob_unref(change->value);
    }
    free(batch->changes.items);
    free(batch);
}

void batch_add(struct batch *batch, const char *key, struct blob *value, bool stored)
{
    PUSH(batch->changes, (struct change){xstrdup(key), blob_ref(value), stored});
    batch->size += sizeof(struct change) + strlen(key) + (value ? value->size : 0);
}

void batch_add_message(struct batch *batch, const char *key, const ProtobufCMessage *value)
{
    struct blob *packed = message_pack(value);

    batch_add(batch, key, packed, true);
    blob_unref(packed);
}

const struct record *records_find(const struct records *records, const char *key)
{
    struct record *record;

    HASH_FIND_STR(records->head, key, record);
    return record;
}

static struct family *find_family(const struct records *records, const char *key)
{
    size_t length = strcspn(key, "/");

    EACH(family, records->families)
        if ((!length || *family->name == *key) && strncmp(family->name, key, length) == 0 &&
            !family->name[length])
            return family;
    return NULL;
}

const struct record *records_family(const struct records *records, const char *key)
{
    const struct family *family = find_family(records, key);

    return family ? family->first : NULL;
}

static struct family *family_for(struct records *records, const char *key)
{
    struct family *family = find_family(records, key);

    if (family)
        return family;
    PUSH(records->families, (struct family){xasprintf("%.*s", (int)strcspn(key, "/"), key)});
    return &records->families.items[records->families.count - 1];
}

struct records_view {
    struct records *records;
    uint64_t opened_at;
    const struct record *unread; /* the first, in the order in which they were added */
    struct batch *replaced;      /* what unread records held, before they changed */
    size_t replaced_read;
    struct records_view *prev, *next;
};

static void save_for_views(struct records *records, const struct record *record)
{
    struct records_view *view;

    DL_FOREACH(records->views, view) {
        if (view->unread && record->added_at >= view->unread->added_at &&
            record->written_at <= view->opened_at)
            batch_add(view->replaced, record->key, record->value, record->stored);
        if (view->unread == record)
            view->unread = record->hh.next;
    }
}

static void remove_record(struct records *records, struct record *record)
{
    struct family *family = family_for(records, record->key);

    save_for_views(records, record);
    DL_DELETE(family->first, record);
    HASH_DEL(records->head, record);
    blob_unref(record->value);
    free(record);
}

bool records_apply(struct records *records, const struct change *change)
{
    return records_apply_over(records, change, &(bool){false});
}

bool records_apply_over(struct records *records, const struct change *change, bool *was_stored)
{
    size_t length = strlen(change->key);
    struct record *record;
    unsigned hash;

    HASH_VALUE(change->key, length, hash);
    HASH_FIND_BYHASHVALUE(hh, records->head, change->key, length, hash, record);
    *was_stored = record && record->stored;
    if (!change->value) {
        if (record)
            remove_record(records, record);
        return record != NULL;
    }
    if (record && record->stored == change->stored && blob_equal(record->value, change->value))
        return false;
    if (record) {
        save_for_views(records, record);
    } else {
        record = xcalloc(1, sizeof(*record) + length + 1);
        memcpy(record->key, change->key, length + 1);
        record->added_at = ++records->clock;
        HASH_ADD_KEYPTR_BYHASHVALUE(hh, records->head, record->key, length, hash, record);
        struct family *family = family_for(records, record->key);
        DL_APPEND(family->first, record);
    }
    blob_replace(&record->value, blob_ref(change->value));
    record->stored = change->stored;
    record->written_at = ++records->clock;
    return true;
}

void records_clear(struct records *records)
{
    struct record *record = records->head;

    HASH_CLEAR(hh, records->head);
    for (struct record *next; record; record = next) {
        next = record->hh.next;
        blob_unref(record->value);
        free(record);
    }
    EACH(family, records->families)
        free(family->name);
    free(records->families.items);
    *records = (struct records){0};
}

struct batch *records_snapshot(const struct records *records)
{
    struct batch *snapshot = batch_new();

    for (const struct record *record = records->head; record; record = record->hh.next)
        batch_add(snapshot, record->key, record->value, record->stored);
    return snapshot;
}

struct records_view *records_view_open(struct records *records)
{
    struct records_view *view = NEW(struct records_view);

    *view = (struct records_view){records, records->clock, records->head, batch_new()};
    DL_APPEND(records->views, view);
    return view;
}

bool records_view_read(struct records_view *view, struct batch *into, size_t bytes)
{
    size_t full = into->size + bytes;

    while (view->unread && view->unread->added_at <= view->opened_at) {
        const struct record *record = view->unread;

        if (into->size >= full)
            return true;
        if (record->written_at <= view->opened_at)
            batch_add(into, record->key, record->value, record->stored);
        view->unread = record->hh.next;
    }
    while (view->replaced_read < view->replaced->changes.count) {
        if (into->size >= full)
            return true;
        const struct change *old = &view->replaced->changes.items[view->replaced_read++];
        batch_add(into, old->key, old->value, old->stored);
    }
    return false;
}

void records_view_close(struct records_view *view)
{
    if (!view)
        return;
    DL_DELETE(view->records->views, view);
    batch_unref(view->replaced);
    free(view);
}

/* It moves to the end of its family, which leaves the others at the front. */
const struct record *records_keep(struct records *records, const char *key)
{
    struct record *record = (struct record *)records_find(records, key);

    if (!record)
        return NULL;
    struct family *family = family_for(records, key);
    DL_DELETE(family->first, record);
    DL_APPEND(family->first, record);
    record->kept_at = ++records->clock;
    return record;
}

void records_each_not_kept(const struct records *records, uint64_t since,
                           void (*visit)(void *context, const struct record *record), void *context)
{
    EACH(family, records->families)
        for (const struct record *each = family->first; each && each->kept_at <= since;
             each = each->next)
            visit(context, each);
}
