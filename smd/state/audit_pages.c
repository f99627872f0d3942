#include "smd/state/audit_pages.h"

#include <sys/param.h>

#include <zstd.h>

#include "smd/state/records.h"

enum {
    PAGE_BYTES = 48 << 10, /* before compression, which is done on the loop */
    LARGEST_PAGE = 4 << 20,
    SECTION_SHIFT = 56,
    DROPPED_AT_ONCE = 64,
};

static const unsigned percent_of_room[AUDIT_SECTIONS] = {
    [SMD__AUDIT_ENTRY__SECTION__CHANGES] = 10,  [SMD__AUDIT_ENTRY__SECTION__PARTITIONS] = 20,
    [SMD__AUDIT_ENTRY__SECTION__JOBS] = 60,     [SMD__AUDIT_ENTRY__SECTION__REFUSALS] = 5,
    [SMD__AUDIT_ENTRY__SECTION__STRANGERS] = 5,
};

static void take_stock(void *runs, const char *key, const struct blob *value)
{
    uint64_t place = record_key_guid(key);

    if (place >> SECTION_SHIFT >= AUDIT_SECTIONS)
        return;
    struct audit_run *run = (struct audit_run *)runs + (place >> SECTION_SHIFT);
    run->first = run->bytes ? MIN(run->first, place) : place;
    run->next = MAX(run->next, place + 1);
    run->bytes += value->size;
}

void audit_pages_load(struct audit_pages *pages)
{
    for (uint64_t section = 0; section < AUDIT_SECTIONS; section++)
        pages->loose[section] = pages->bound[section] =
            (struct audit_run){section << SECTION_SHIFT, section << SECTION_SHIFT};
    record_each_packed(pages->replica, RECORD_AUDIT_NEW, take_stock, pages->loose);
    record_each_packed(pages->replica, RECORD_AUDIT_PAGE, take_stock, pages->bound);
}

static void append(struct replica *replica, enum record_type type, struct audit_run *run,
                   const ProtobufCMessage *message)
{
    record_put(replica, record_key(type, run->next++), message);
    run->bytes += protobuf_c_message_get_packed_size(message);
}

/* The caller owns the result, which is NULL where damage has left a gap. */
static struct blob *take_oldest(struct replica *replica, enum record_type type,
                                struct audit_run *run)
{
    struct record_key key = record_key(type, run->first++);
    struct blob *packed = (struct blob *)record_packed(replica, key);

    if (!packed)
        return NULL;
    blob_ref(packed);
    run->bytes -= MIN(run->bytes, packed->size);
    record_delete(replica, key);
    return packed;
}

/* Messages that are laid end to end read as one, with all their entries. */
static void bind_page(struct replica *replica, struct audit_run *loose, struct audit_run *bound)
{
    Smd__AuditPage page = SMD__AUDIT_PAGE__INIT;
    uint8_t *joined = NULL;
    size_t size = 0;

    page.lowest = UINT64_MAX;
    while (loose->first < loose->next) {
        struct blob *packed = take_oldest(replica, RECORD_AUDIT_NEW, loose);
        Smd__AuditEntries *one = record_unpack(RECORD_AUDIT_NEW, packed);

        if (one && one->n_entries) {
            page.lowest = MIN(page.lowest, one->entries[0]->number);
            page.highest = MAX(page.highest, one->entries[0]->number);
            joined = xrealloc(joined, size + packed->size, 1);
            memcpy(joined + size, packed->bytes, packed->size);
            size += packed->size;
        }
        message_free(one);
        blob_unref(packed);
    }
    loose->bytes = 0;
    page.entries.data = xcalloc(ZSTD_compressBound(size), 1);
    page.entries.len = ZSTD_compress(page.entries.data, ZSTD_compressBound(size), joined, size,
                                     ZSTD_CLEVEL_DEFAULT);
    if (ZSTD_isError(page.entries.len))
        abort(); /* with that much room, only for lack of memory */
    append(replica, RECORD_AUDIT_PAGE, bound, &page.base);
    free(page.entries.data);
    free(joined);
}

void audit_pages_add(struct audit_pages *pages, const Smd__AuditEntry *entry, size_t room)
{
    unsigned section = (unsigned)entry->section < AUDIT_SECTIONS ? entry->section : 0;
    struct audit_run *loose = &pages->loose[section], *bound = &pages->bound[section];
    size_t share = room / 100 * percent_of_room[section];
    Smd__AuditEntries one = SMD__AUDIT_ENTRIES__INIT;

    one.n_entries = 1;
    one.entries = (Smd__AuditEntry **)&entry;
    append(pages->replica, RECORD_AUDIT_NEW, loose, &one.base);
    if (loose->bytes >= PAGE_BYTES)
        bind_page(pages->replica, loose, bound);
    for (unsigned left = DROPPED_AT_ONCE;
         left && bound->first < bound->next && bound->bytes + loose->bytes > share; left--)
        blob_unref(take_oldest(pages->replica, RECORD_AUDIT_PAGE, bound));
}

/* Reading. */

struct held {
    enum record_type type;
    struct blob *blob;
};

struct audit_view {
    VECTOR(struct held) records;
    enum record_type being_taken;
    bool with_jobs;
};

static void hold(void *context, const char *key, const struct blob *value)
{
    struct audit_view *view = context;

    if (view->with_jobs || view->being_taken == RECORD_AUDIT_OPEN ||
        record_key_guid(key) >> SECTION_SHIFT != SMD__AUDIT_ENTRY__SECTION__JOBS)
        PUSH(view->records, (struct held){view->being_taken, blob_ref((struct blob *)value)});
}

struct audit_view *audit_view_take(const struct replica *replica, bool with_jobs)
{
    static const enum record_type types[] = {RECORD_AUDIT_OPEN, RECORD_AUDIT_NEW,
                                             RECORD_AUDIT_PAGE};
    struct audit_view *view = NEW(struct audit_view);

    view->with_jobs = with_jobs;
    for (size_t i = 0; i < COUNT_OF(types); i++)
        record_each_packed(replica, view->being_taken = types[i], hold, view);
    return view;
}

void audit_view_free(struct audit_view *view)
{
    EACH(held, view->records)
        blob_unref(held->blob);
    free(view->records.items);
    free(view);
}

/* Once the list is full, the search narrows to what is newer than its last. */
static void consider(audit_entry_list *found, struct audit_search *search,
                     const Smd__AuditEntry *entry)
{
    if (entry->number < search->lowest || entry->number > search->highest ||
        !search->matches(search->context, entry))
        return;
    size_t place = FIRST_NOT(other, *found, (*other)->number > entry->number);
    PUSH(*found, NULL);
    memmove(found->items + place + 1, found->items + place,
            (found->count - 1 - place) * sizeof(Smd__AuditEntry *));
    found->items[place] = message_copy(&entry->base);
    if (found->count > search->limit)
        message_free(found->items[--found->count]);
    if (found->count == search->limit)
        search->lowest = found->items[found->count - 1]->number + 1;
}

/* Frees `entries`, which may be NULL. */
static void consider_all(audit_entry_list *found, struct audit_search *search,
                         Smd__AuditEntries *entries)
{
    for (size_t left = entries ? entries->n_entries : 0; left; left--)
        consider(found, search, entries->entries[left - 1]);
    message_free(entries);
}

static Smd__AuditEntries *open_page(const Smd__AuditPage *page)
{
    unsigned long long size = ZSTD_getFrameContentSize(page->entries.data, page->entries.len);

    if (size > LARGEST_PAGE)
        return NULL;
    struct blob *plain = blob_filled(size, 0);
    bool is_whole =
        ZSTD_decompress(plain->bytes, size, page->entries.data, page->entries.len) == size;
    Smd__AuditEntries *entries = is_whole ? record_unpack(RECORD_AUDIT_NEW, plain) : NULL;
    blob_unref(plain);
    return entries;
}

struct span {
    uint64_t lowest, highest;
    const struct blob *page;
};

static int newest_first(const void *left, const void *right)
{
    return COMPARE(((const struct span *)right)->highest, ((const struct span *)left)->highest);
}

audit_entry_list audit_view_search(const struct audit_view *view, struct audit_search search)
{
    audit_entry_list found = {0};
    VECTOR(struct span) spans = {0};

    EACH(held, view->records) {
        void *message = record_unpack(held->type, held->blob);
        const Smd__AuditPage *page = message;

        if (held->type == RECORD_AUDIT_NEW) {
            consider_all(&found, &search, message);
            continue;
        }
        if (message && held->type == RECORD_AUDIT_OPEN)
            consider(&found, &search, message);
        else if (message)
            PUSH(spans, (struct span){page->lowest, page->highest, held->blob});
        message_free(message);
    }
    SORT(spans, newest_first);
    EACH(span, spans) {
        if (span->highest < search.lowest || span->lowest > search.highest)
            continue;
        Smd__AuditPage *page = record_unpack(RECORD_AUDIT_PAGE, span->page);
        consider_all(&found, &search, open_page(page));
        message_free(page);
    }
    free(spans.items);
    return found;
}
