#include "sync/records.h"

#include <utlist.h>

bool stamp_equal(struct stamp a, struct stamp b)
{
    return a.epoch == b.epoch && a.leader == b.leader && a.sequence == b.sequence &&
           a.began == b.began;
}

bool key_matches(const char *key, const char *pattern)
{
    size_t length = strlen(pattern);

    return strncmp(key, pattern, length) == 0 && (pattern[length - 1] == '/' || !key[length]);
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
        if (strncmp(family->name, key, length) == 0 && !family->name[length])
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

static void remove_record(struct records *records, struct record *record)
{
    struct family *family = family_for(records, record->key);

    DL_DELETE(family->first, record);
    HASH_DEL(records->head, record);
    blob_unref(record->value);
    free(record);
}

bool records_apply(struct records *records, const struct change *change)
{
    struct record *record = (struct record *)records_find(records, change->key);

    if (!change->value) {
        if (record)
            remove_record(records, record);
        return record != NULL;
    }
    if (record && record->stored == change->stored && blob_equal(record->value, change->value))
        return false;
    if (!record) {
        size_t length = strlen(change->key);

        record = xcalloc(1, sizeof(*record) + length + 1);
        memcpy(record->key, change->key, length + 1);
        HASH_ADD_KEYPTR(hh, records->head, record->key, length, record);
        struct family *family = family_for(records, record->key);
        DL_APPEND(family->first, record);
    }
    blob_replace(&record->value, blob_ref(change->value));
    record->stored = change->stored;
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

struct batch *records_difference(const struct records *records, const struct batch *snapshot)
{
    struct batch *difference = batch_new();
    struct records wanted = {0};

    EACH(change, snapshot->changes) {
        records_apply(&wanted, change);
        batch_add(difference, change->key, change->value, change->stored);
    }
    for (const struct record *record = records->head; record; record = record->hh.next)
        if (!records_find(&wanted, record->key))
            batch_add(difference, record->key, NULL, record->stored);
    records_clear(&wanted);
    return difference;
}
