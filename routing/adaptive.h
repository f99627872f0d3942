/* Adaptive routes: beside its static port, each LID may have a group of ports, of which the switch
 * picks one for each packet. They are laid over static tables that obey an up/down order. */
#pragma once

#include "fabric/adaptive.h"
#include "routing/graph.h"
#include "routing/routing.h"

struct adaptive_table {
    VECTOR(struct port_mask) groups; /* by number; those that are not in use are empty */
    uint16_t *group_of; /* by LID, up to the graph's table_size; NULL if all are static */
};

/* It borrows the topology, and owns the rest. */
struct adaptive_routes {
    struct graph *graph;
    struct blob **tables;            /* the static ones, by switch */
    struct adaptive_table *switches; /* by switch */
};

/* Plans and verifies groups for the installed tables, which an adaptive engine made with `memo`.
 * Groups keep the numbers that they have in the switches. NULL if they do not verify. */
struct adaptive_routes *adaptive_plan(const struct topology *topology,
                                      const struct routing_memo *memo,
                                      struct adaptive_wishes wishes, struct error *error);
/* What the switches are known to hold. NULL if one is adaptive, and its groups are not known. */
struct adaptive_routes *adaptive_installed(const struct topology *topology, struct error *error);
/* The same for one switch. The caller clears `table`, whatever the outcome. */
bool adaptive_read_switch(const struct node *node, size_t lids, struct adaptive_table *table);
void adaptive_table_clear(struct adaptive_table *table);
/* Accepts NULL. */
void adaptive_free(struct adaptive_routes *routes);

static inline unsigned adaptive_group_of(const struct adaptive_table *table, unsigned lid)
{
    return table->group_of ? table->group_of[lid] : NO_GROUP;
}

/* Whether any switch has a group. */
bool adaptive_is_used(const struct adaptive_routes *routes);

struct adaptive_summary {
    unsigned switches, groups;
    unsigned most_groups, most_ports;   /* in one switch, and in one group */
    double bandwidth, static_bandwidth; /* as in score.h */
};

struct adaptive_summary adaptive_summarize(const struct adaptive_routes *routes);

/* For routing/: with the topology's static tables, and no groups. Takes over the graph. */
struct adaptive_routes *adaptive_new(struct graph *graph);

/* For routing/: the LIDs that lead to each switch's hosts, present or absent, switch by switch. */
struct lids_by_home {
    uint16_t *lids;
    uint32_t *first; /* by switch, and one more */
};

/* The caller frees both arrays. With `every_lid` it lists them all, even those that lead nowhere.
 */
struct lids_by_home adaptive_sort_lids(const struct adaptive_routes *routes, bool every_lid);
