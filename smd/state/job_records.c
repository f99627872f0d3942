#include "smd/state/job_records.h"

#include "smd/state/records.h"

struct packed {
    uint64_t number;
    struct blob *blob;
};

typedef VECTOR(struct packed) packed_list;

struct job_history {
    packed_list running, ended; /* the latter newest first */
};

static void keep_running(void *context, const char *key, const struct blob *value)
{
    PUSH(*(packed_list *)context, (struct packed){0, blob_ref((struct blob *)value)});
}

static void keep_ended(void *context, const char *key, const struct blob *value)
{
    PUSH(*(packed_list *)context,
         (struct packed){record_key_guid(key), blob_ref((struct blob *)value)});
}

static int newest_first(const void *left, const void *right)
{
    return COMPARE(((const struct packed *)right)->number, ((const struct packed *)left)->number);
}

struct job_history *job_history_take_running(const struct replica *replica)
{
    struct job_history *history = NEW(struct job_history);

    record_each_packed(replica, RECORD_JOB, keep_running, &history->running);
    return history;
}

struct job_history *job_history_take(const struct replica *replica)
{
    struct job_history *history = job_history_take_running(replica);

    record_each_packed(replica, RECORD_ENDED_JOBS, keep_ended, &history->ended);
    SORT(history->ended, newest_first);
    return history;
}

static void release(packed_list *list)
{
    EACH(packed, *list)
        blob_unref(packed->blob);
    free(list->items);
}

void job_history_free(struct job_history *history)
{
    if (!history)
        return;
    release(&history->running);
    release(&history->ended);
    free(history);
}

static bool ran_within(const Smd__JobRecord *job, millis since, millis until)
{
    return job->started_ms <= until && (!job->ended_ms || job->ended_ms >= since);
}

void job_history_each(const struct job_history *history, millis since, millis until,
                      job_visitor *visit, void *context)
{
    bool goes_on = true;

    for (size_t i = 0; goes_on && i < history->running.count; i++) {
        Smd__JobRecord *job = record_unpack(RECORD_JOB, history->running.items[i].blob);

        goes_on = !job || !ran_within(job, since, until) || visit(context, job);
        message_free(job);
    }
    EACH(packed, history->ended) {
        if (!goes_on || packed->number / ENDED_NUMBERS_EACH_MS < since)
            return;
        Smd__EndedJobs *page = record_unpack(RECORD_ENDED_JOBS, packed->blob);
        for (size_t left = page ? page->n_jobs : 0; goes_on && left; left--) {
            const Smd__JobRecord *job = page->jobs[left - 1];

            goes_on = !ran_within(job, since, until) || visit(context, job);
        }
        message_free(page);
    }
}

struct search {
    const char *name;
    Smd__JobRecord *found;
};

static bool match_name(void *context, const Smd__JobRecord *job)
{
    struct search *search = context;

    if (strcmp(job->name, search->name) == 0)
        search->found = message_copy(&job->base);
    return !search->found;
}

Smd__JobRecord *job_history_find(const struct job_history *history, const char *name)
{
    struct search search = {name};

    job_history_each(history, 0, NEVER, match_name, &search);
    return search.found;
}
