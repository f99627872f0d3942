/* The search for better routes to one job's ports. Private to routing/. */
#pragma once

#include "routing/equal_ways.h"
#include "routing/job_traffic.h"

/* Changes `traffic`'s tables for its newest job, but not the entries of LIDs that are `pinned`.
 * `effort` bounds the work, in links weighed, so that the result does not depend on the clock.
 * The caller retraces the job afterwards.
 *
 * If it `has_credit`, it may slow protected jobs for a while. It then returns false if it has not
 * made up for that, and the caller must discard its moves. */
bool job_search(struct traffic *traffic, struct equal_ways *ways, const bool *pinned, size_t effort,
                bool has_credit);
