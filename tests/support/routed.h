/* Routing a test fabric again and again, as a master would, and checking the result by means that
 * share nothing with routing/. */
#pragma once

#include "routing/baseline.h"
#include "routing/jobs.h"

struct routed {
    struct topology *fabric;
    struct routing_request request; /* for the next call */
    struct routing_memo memo;
    const struct baseline *baseline; /* as it was last routed; may be NULL */
    struct blob *waits;
    size_t entries_changed; /* by the last */
    /* If asked, every wave is searched for credit loops, and one that was not foretold fails. */
    bool judges_mixtures, mixture_can_deadlock;
    struct error loop_on_the_way; /* as the last plan foretold it */
};

/* Takes over the fabric, and routes it. */
struct routed routed_new(struct topology *fabric, const char *chain);
void routed_free(struct routed *routed);

/* Installs new tables wave by wave. It fails the test if any mixture of them can loop, if a route
 * is missing, or if the routes can deadlock on their VLs although that was not allowed. */
void routed_again(struct routed *routed);
/* The same for the jobs' routes. Jobs that were starting are running afterwards. Returns why no
 * route could be moved, or an empty text. */
struct error routed_for_jobs(struct routed *routed, routed_jobs *jobs);
/* Takes out a cable, or with port 0 a switch, and drops whatever h0 no longer reaches. */
void routed_unplug(struct routed *routed, const char *node, unsigned port);

bool routed_can_deadlock(const struct routed *routed);
/* The most host pairs on one link between switches. */
unsigned routed_busiest(const struct routed *routed);
