/* Tables that have been verified, with what a walk of all their routes found. Later tables are
 * repaired and verified by their difference from these (difference.h).
 *
 * A baseline holds the tables and the cabling that it speaks of, so one that is out of date costs
 * time, and never changes a result. It is immutable and reference-counted. */
#pragma once

#include "fabric/subnet.h"
#include "routing/graph.h"

struct baseline {
    atomic_size_t references;
    struct graph *graph;  /* without its topology and nodes */
    uint64_t *guids;      /* by switch */
    struct blob **tables; /* by switch */
    struct blob *waits;   /* all that the routes have, and perhaps some that they had */
    uint32_t *saved_rank; /* by switch, as in the memo */
    uint32_t *rank;       /* the same, as a repair would restore it */
    int64_t *load;        /* by exit; NULL unless every route arrives, and obeys `rank` */
    size_t routes_followed;
};

/* Of the installed tables. NULL unless they pass the verifier, and their engine has an order of
 * switches. `earlier` may be NULL, and saves work. The caller owns one reference. */
struct baseline *baseline_new(const struct topology *topology, const struct routing_memo *memo,
                              const struct baseline *earlier);
/* Both accept NULL. */
const struct baseline *baseline_ref(const struct baseline *baseline);
void baseline_unref(const struct baseline *baseline);
