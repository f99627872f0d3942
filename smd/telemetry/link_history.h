/* The samples of the links, as records. They are stored and mirrored like any others, so they
 * outlast a failover and a restart, and any member can read them. */
#pragma once

#include "smd/telemetry/sampling.h"

enum { MOST_SAMPLES = 7 * 24 * 60 };

/* The samples of some span of time, still packed. Taking it is cheap, and belongs on the loop. All
 * else belongs on one worker. */
struct link_history;

/* Takes over `latest`, which stands for the time since the last record, and may be NULL. */
struct link_history *link_history_take(const struct replica *replica, struct sampling *latest);
void link_history_free(struct link_history *history);

/* Both are borrowed for the length of the visit. The sample has each link of the list. Returning
 * false ends the walk. */
typedef bool sample_visitor(void *context, const Smd__LinkSample *sample,
                            const struct link_list *list);
/* Visits, oldest first, those that may tell of some time from `since` to `until`. */
void link_history_each(struct link_history *history, millis since, millis until,
                       sample_visitor *visit, void *context);
/* When the oldest sample begins; NEVER if there is none. */
millis link_history_start(struct link_history *history);

/* The rest is for the master. */

/* Makes the sample that `latest` stands for. */
void link_history_make_latest(struct link_history *history);
/* On the loop, after that: stores it, and returns how many bytes it took. */
size_t link_history_put_latest(const struct link_history *history, struct replica *replica);
/* Deletes some of the oldest records. Returns whether the rest fit in `bytes`. */
bool link_history_trim(struct replica *replica, uint64_t bytes);
