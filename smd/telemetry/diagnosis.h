/* Why some hosts were slow: what the history holds against the links of their routes. It belongs on
 * a worker. */
#pragma once

#include "base/text.h"
#include "smd/telemetry/link_history.h"
#include "smd/telemetry/route_links.h"

/* All borrowed. */
struct inquiry {
    const Smd__JobRecord *job; /* NULL for hosts that were named */
    struct port_rows ports;
    millis since, until;
    const struct subnet *subnet; /* as it is now */
    const struct settings *limits;
};

enum symptom {
    SYMPTOM_DOWN,
    SYMPTOM_ERRORS,
    SYMPTOM_SLOW,
    SYMPTOM_DISCARDS,
    SYMPTOM_CONGESTED,
    SYMPTOMS
};

extern const char *const symptom_names[SYMPTOMS];

/* Its times are those of the samples that showed it. */
struct episode {
    millis from, to, length;
};

struct suspect_end {
    uint64_t node_guid;
    unsigned port;
    struct label node;
    uint64_t errors, discards;
    double most_load, most_waited; /* while the link was congested */
};

enum { SHARERS_NAMED = 16 };

/* A link, and all that it showed in that time. */
struct suspect {
    struct suspect_end ends[2];
    bool leads_to_host, was_on_routes, is_down_now;
    struct episode episodes[SYMPTOMS]; /* `to` is 0 for a symptom that it never had */
    unsigned downs;
    struct label slow_rate;
    text_list sharers; /* other jobs whose routes took it while it was in trouble */
    bool has_more_sharers;
    /* Of the symptom that explains the most. */
    enum symptom worst;
    double weight;
};

struct diagnosis {
    VECTOR(struct suspect) suspects; /* the likeliest cause first */
    millis covered;                  /* how much of the time the samples tell of */
    bool has_counters;               /* whether any of those links was read */
    bool routes_differ; /* today's routes had to stand in for others that were in force then */
};

struct diagnosis diagnosis_make(const struct inquiry *inquiry, struct link_history *history);
void diagnosis_clear(struct diagnosis *diagnosis);

/* Whether it is bad enough to explain a slow job. */
bool suspect_is_likely(const struct suspect *suspect);
