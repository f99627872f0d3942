/* What SA has done, and refusals that explain themselves. */
#include <stdarg.h>
#include <stdio.h>

#include "smd/sa/internal.h"

enum { BURST_MS = 10000, TOLD_EACH_BURST = 20, MOST_TOLD = 1 << 16, REFUSALS_KEPT = 20 };

const char *const sa_counter_names[SA_COUNTERS] = {
    [SA_RECEIVED] = "received",
    [SA_ANSWERED] = "answered",
    [SA_PATHS] = "path_queries",
    [SA_JOINS] = "joins",
    [SA_LEAVES] = "leaves",
    [SA_REFUSED] = "refused",
    [SA_JOINS_TO_NOTHING] = "joins_to_missing_groups",
    [SA_MALFORMED] = "dropped_malformed",
    [SA_WRONG_KEY] = "dropped_wrong_key",
    [SA_UNKNOWN_SENDER] = "dropped_unknown_sender",
    [SA_OVERLOAD] = "dropped_overload",
    [SA_UNREAD] = "dropped_unread",
    [SA_UNDELIVERED] = "replies_undelivered",
    [SA_REPORTS] = "reports_delivered",
    [SA_REPORTS_LOST] = "reports_lost",
};

/* One that a burst keeps quiet is told when the host next tries. */
static bool is_news(struct sa_refusals *refusals, uint64_t port, const char *text, millis now)
{
    unsigned hash;

    HASH_VALUE(text, strlen(text), hash);
    uint64_t key = (port * 0x9e3779b97f4a7c15U ^ hash) | 1ULL << 63;
    if (now - refusals->burst_began >= BURST_MS) {
        refusals->burst_began = now;
        refusals->in_burst = 0;
    }
    if (guid_map_get(&refusals->told, key) != NONE || refusals->in_burst >= TOLD_EACH_BURST)
        return false;
    if (refusals->told.count >= MOST_TOLD)
        guid_map_clear(&refusals->told);
    guid_map_put(&refusals->told, key, 0);
    refusals->in_burst++;
    return true;
}

unsigned sa_refuse(const struct sa_query *query, unsigned status, const char *format, ...)
{
    struct sa *sa = query->sa;
    struct sa_refusals *refusals = &sa->refusals;
    struct sa_refusal refusal = {loop_wall_clock(sa->parts.loop)};
    int length = snprintf(refusal.text, sizeof(refusal.text), "refused %s's ",
                          port_label(query->view->topology, query->requester).text);
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(refusal.text + length, sizeof(refusal.text) - (size_t)length, format, arguments);
    va_end(arguments);
    sa->counts[SA_REFUSED]++;
    log_debug("SA: %s", refusal.text);
    if (!is_news(refusals, query->requester->guid, refusal.text, loop_now(sa->parts.loop)))
        return status;
    events_add(sa->parts.events, LEVEL_WARNING, "sa", "%s", refusal.text);
    if (refusals->latest.count == REFUSALS_KEPT)
        memmove(refusals->latest.items, refusals->latest.items + 1,
                --refusals->latest.count * sizeof(refusal));
    PUSH(refusals->latest, refusal);
    return status;
}

static int busiest_first(const void *a, const void *b)
{
    const struct sa_requester *left = a, *right = b;

    return left->requests != right->requests ? COMPARE(right->requests, left->requests)
                                             : COMPARE(left->lid, right->lid);
}

struct sa_statistics sa_statistics(const struct sa *sa)
{
    struct sa_statistics statistics = {.queued = sa->requests.waiting + sa->wide_requests.waiting};

    memcpy(statistics.counts, sa->counts, sizeof(sa->counts));
    statistics.counts[SA_UNREAD] = sa->parts.port->dropped;
    EACH(line, sa->requests.lines)
        if (line->requester.requests)
            PUSH(statistics.requesters, line->requester);
    SORT(statistics.requesters, busiest_first);
    EACH(refusal, sa->refusals.latest)
        PUSH(statistics.refusals, *refusal);
    return statistics;
}
