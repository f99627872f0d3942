/* A snapshot is built beside the member's records, and compared with them, as each part arrives.
 * Putting it in their place then costs only the deletions and the calls of the watchers. */
#include "sync/internal.h"

struct intake *intake_new(const struct replica *replica)
{
    struct intake *intake = NEW(struct intake);

    intake->watched = batch_new();
    intake->began_at = replica->records.clock;
    return intake;
}

static void note_change(const struct replica *replica, struct intake *intake,
                        const struct change *change, bool was_stored)
{
    if (was_stored || change->stored)
        unsaved_add(&intake->unsaved, change->key, change->stored ? change->value : NULL);
    EACH(watcher, replica->watchers)
        if (key_matches(change->key, watcher->pattern)) {
            batch_add(intake->watched, change->key, change->value, change->stored);
            return;
        }
}

void intake_add(struct replica *replica, struct intake *intake, const struct change *record)
{
    if (!record->value || key_is_local(record->key))
        return;
    const struct record *old = records_keep(&replica->records, record->key);
    bool is_same = old && old->stored == record->stored && blob_equal(old->value, record->value);

    records_apply(
        &intake->records,
        &(struct change){record->key, is_same ? old->value : record->value, record->stored});
    if (!is_same)
        note_change(replica, intake, record, old && old->stored);
}

struct deletions {
    const struct replica *replica;
    struct intake *intake;
};

static void note_deletion(void *context, const struct record *record)
{
    const struct deletions *deletions = context;

    note_change(deletions->replica, deletions->intake, &(struct change){(char *)record->key},
                record->stored);
}

void intake_note_deletions(struct replica *replica, struct intake *intake)
{
    records_each_not_kept(&replica->records, intake->began_at, note_deletion,
                          &(struct deletions){replica, intake});
}

static void clear(void *context)
{
    struct intake *intake = context;

    records_clear(&intake->records);
    unsaved_clear(&intake->unsaved);
    batch_unref(intake->watched);
    EACH(batch, intake->old_log)
        batch_unref(*batch);
    free(intake->old_log.items);
}

void intake_free(struct replica *replica, struct intake *intake)
{
    if (intake)
        loop_offload(replica->loop, clear, free, intake);
}
