/* The check that every table passes before it is installed. It knows nothing of the engines.
 *
 * Hosts must reach all hosts and switches, switches must reach all hosts, and those routes together
 * must hold no credit loop. Entries for LIDs that nobody has count towards loops too. */
#pragma once

#include "base/error.h"
#include "routing/waits.h"

struct verdict {
    uint64_t lost_host_pairs, lost_switch_pairs;
    struct error loss;      /* names one of them; empty if there is none */
    struct error loop;      /* names the links of one loop; empty if there is none */
    size_t routes_followed; /* each from one switch to one LID */
};

enum thoroughness { COUNT_ALL_LOSSES, STOP_AT_A_LOSS };

/* `vl_map` is as in fabric/vl_map.h. */
struct verdict verify_routes(const struct graph *graph, struct blob *const *tables,
                             const struct blob *vl_map, enum thoroughness thoroughness);
/* The same, and replaces `*waits` by those that it found, as waits_save gives them. */
struct verdict verify_keeping_waits(const struct graph *graph, struct blob *const *tables,
                                    const struct blob *vl_map, enum thoroughness thoroughness,
                                    struct blob **waits);
/* The same on one VL, together with the waits of other traffic. */
struct verdict verify_routes_beside(const struct graph *graph, struct blob *const *tables,
                                    const struct waits *others);

void verify_name_loss(const struct graph *graph, uint32_t from, unsigned lid, struct error *error);
