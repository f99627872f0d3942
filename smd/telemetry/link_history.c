#include "smd/telemetry/link_history.h"

#include <sys/param.h>

#include "smd/state/records.h"
#include "smd/telemetry/link_sample.h"

enum { DELETIONS_IN_A_TURN = 256 };

struct dated {
    millis time;
    struct blob *packed;
};

typedef VECTOR(struct dated) dated_list;

struct link_history {
    dated_list samples, lists;
    bool is_sorted;
    struct sampling *latest;
    struct blob *latest_sample;    /* once it has been made */
    struct link_list *latest_list; /* likewise */
};

static void keep(void *list, const char *key, const struct blob *value)
{
    PUSH(*(dated_list *)list, (struct dated){record_key_guid(key), blob_ref((struct blob *)value)});
}

struct link_history *link_history_take(const struct replica *replica, struct sampling *latest)
{
    struct link_history *history = NEW(struct link_history);

    record_each_packed(replica, RECORD_LINK_SAMPLE, keep, &history->samples);
    record_each_packed(replica, RECORD_LINK_LIST, keep, &history->lists);
    history->latest = latest;
    return history;
}

static void release(dated_list *list)
{
    EACH(each, *list)
        blob_unref(each->packed);
    free(list->items);
}

void link_history_free(struct link_history *history)
{
    release(&history->samples);
    release(&history->lists);
    sampling_free(history->latest);
    blob_unref(history->latest_sample);
    link_list_free(history->latest_list);
    free(history);
}

static int oldest_first(const void *a, const void *b)
{
    return COMPARE(((const struct dated *)a)->time, ((const struct dated *)b)->time);
}

static void sort(struct link_history *history)
{
    if (history->is_sorted)
        return;
    SORT(history->samples, oldest_first);
    SORT(history->lists, oldest_first);
    history->is_sorted = true;
}

/* The last that was made at or before `time`, or NULL. */
static struct link_list *list_at(const struct link_history *history, millis time)
{
    size_t after = FIRST_NOT(list, history->lists, list->time <= time);
    const struct dated *list = after ? &history->lists.items[after - 1] : NULL;

    return list ? link_list_unpack(list->packed, list->time) : NULL;
}

void link_history_make_latest(struct link_history *history)
{
    if (history->latest_sample)
        return;
    sort(history);
    history->latest_list = list_at(history, history->latest->end->now);
    history->latest_sample = sampling_run(history->latest, &history->latest_list);
}

static bool fits(const Smd__LinkSample *sample, const struct link_list *list)
{
    return list && list->time == sample->list_ms && sample->from_ms <= sample->to_ms &&
           sample->links.len == list->count * sizeof(struct packed_link);
}

void link_history_each(struct link_history *history, millis since, millis until,
                       sample_visitor *visit, void *context)
{
    struct link_list *list = NULL;
    bool goes_on = true;

    sort(history);
    for (size_t i = FIRST_NOT(each, history->samples, each->time < since);
         goes_on && i < history->samples.count; i++) {
        Smd__LinkSample *sample =
            record_unpack(RECORD_LINK_SAMPLE, history->samples.items[i].packed);

        if (!sample)
            continue;
        if (!fits(sample, list)) {
            link_list_free(list);
            list = list_at(history, sample->list_ms);
        }
        goes_on = sample->from_ms - sample->round_ms <= until &&
                  (!fits(sample, list) || visit(context, sample, list));
        message_free(sample);
    }
    link_list_free(list);

    const struct sampling *latest = history->latest;
    if (!goes_on || !latest || latest->end->now < since ||
        latest->start->now - MIN(latest->round_ms, latest->start->now) > until)
        return;
    link_history_make_latest(history);
    Smd__LinkSample *sample = record_unpack(RECORD_LINK_SAMPLE, history->latest_sample);
    visit(context, sample, history->latest_list);
    message_free(sample);
}

millis link_history_start(struct link_history *history)
{
    sort(history);
    Smd__LinkSample *oldest = record_unpack(
        RECORD_LINK_SAMPLE, history->samples.count ? history->samples.items[0].packed : NULL);
    millis start = oldest ? oldest->from_ms : history->latest ? history->latest->start->now : NEVER;

    message_free(oldest);
    return start;
}

size_t link_history_put_latest(const struct link_history *history, struct replica *replica)
{
    const struct link_list *list = history->latest_list;
    struct record_key key = record_key(RECORD_LINK_LIST, list->time);
    size_t size = history->latest_sample->size;

    if (!record_packed(replica, key)) {
        replica_restore(replica, key.text, list->packed);
        size += list->packed->size;
    }
    key = record_key(RECORD_LINK_SAMPLE, history->latest->end->now);
    replica_restore(replica, key.text, history->latest_sample);
    return size;
}

static uint64_t size_of(const dated_list *list)
{
    uint64_t size = 0;

    EACH(each, *list)
        size += each->packed->size;
    return size;
}

/* A list goes once the oldest sample that is left belongs to a later one. */
bool link_history_trim(struct replica *replica, uint64_t bytes)
{
    struct link_history *history = link_history_take(replica, NULL);
    const dated_list *samples = &history->samples, *lists = &history->lists;
    uint64_t size = size_of(samples) + size_of(lists);
    size_t sample = 0, list = 0;

    sort(history);
    while (sample + list < DELETIONS_IN_A_TURN) {
        if (list < lists->count && (sample == samples->count ||
                                    (list + 1 < lists->count &&
                                     lists->items[list + 1].time <= samples->items[sample].time))) {
            size -= lists->items[list].packed->size;
            record_delete(replica, record_key(RECORD_LINK_LIST, lists->items[list++].time));
        } else if (size > bytes || samples->count - sample > MOST_SAMPLES) {
            size -= samples->items[sample].packed->size;
            record_delete(replica, record_key(RECORD_LINK_SAMPLE, samples->items[sample++].time));
        } else {
            break;
        }
    }
    link_history_free(history);
    return sample + list < DELETIONS_IN_A_TURN;
}
