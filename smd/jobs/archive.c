#include "smd/jobs/archive.h"

#include <sys/param.h>

#include "smd/state/records.h"

enum { PAGE_BYTES = 64 << 10, KEPT_MS = 7 * 24 * 3600 * 1000 };

static void take_stock(void *context, const char *key, const struct blob *value)
{
    struct archive *archive = context;

    PUSH(archive->records, (struct archived){record_key_guid(key), value->size});
    archive->size += value->size;
}

static int oldest_first(const void *left, const void *right)
{
    return COMPARE(((const struct archived *)left)->number,
                   ((const struct archived *)right)->number);
}

void archive_load(struct archive *archive)
{
    archive->records.count = archive->size = 0;
    record_each_packed(archive->replica, RECORD_ENDED_JOBS, take_stock, archive);
    SORT(archive->records, oldest_first);
}

uint64_t archive_last_number(const struct archive *archive)
{
    return archive->records.count ? archive->records.items[archive->records.count - 1].number : 0;
}

static void put(struct archive *archive, uint64_t number, const Smd__EndedJobs *jobs)
{
    struct record_key key = record_key(RECORD_ENDED_JOBS, number);

    record_put(archive->replica, key, &jobs->base);
    take_stock(archive, key.text, record_packed(archive->replica, key));
}

static void drop(struct archive *archive, const struct archived *record)
{
    record_delete(archive->replica, record_key(RECORD_ENDED_JOBS, record->number));
    archive->size -= record->size;
}

/* Messages that are laid end to end read as one, with all their jobs. */
static void bind_page(struct archive *archive, size_t first, size_t size)
{
    struct blob *joined = blob_filled(size, 0);
    uint64_t number = archive_last_number(archive);
    uint8_t *end = joined->bytes;

    for (size_t at = first; at < archive->records.count; at++) {
        const struct archived *record = &archive->records.items[at];
        const struct blob *packed =
            record_packed(archive->replica, record_key(RECORD_ENDED_JOBS, record->number));

        end = mempcpy(end, packed->bytes, packed->size);
        drop(archive, record);
    }
    archive->records.count = first;
    Smd__EndedJobs *page = record_unpack(RECORD_ENDED_JOBS, joined);
    if (page)
        put(archive, number, page);
    message_free(page);
    blob_unref(joined);
}

void archive_add(struct archive *archive, const Smd__JobRecord *job)
{
    Smd__EndedJobs one = SMD__ENDED_JOBS__INIT;

    one.n_jobs = 1;
    one.jobs = (Smd__JobRecord **)&job;
    put(archive, MAX(archive_last_number(archive) + 1, job->ended_ms * ENDED_NUMBERS_EACH_MS),
        &one);
    size_t first = archive->records.count - 1, size = archive->records.items[first].size;
    while (first && archive->records.items[first - 1].size < PAGE_BYTES)
        size += archive->records.items[--first].size;
    if (size >= PAGE_BYTES && first + 1 < archive->records.count)
        bind_page(archive, first, size);
}

void archive_trim(struct archive *archive, millis now, size_t most_bytes)
{
    size_t dropped = 0;

    EACH(record, archive->records) {
        if (archive->size <= most_bytes && record->number / ENDED_NUMBERS_EACH_MS + KEPT_MS >= now)
            break;
        drop(archive, record);
        dropped++;
    }
    archive->records.count -= dropped;
    if (dropped)
        memmove(archive->records.items, archive->records.items + dropped,
                archive->records.count * sizeof(struct archived));
}
