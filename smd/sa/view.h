/* A subnet and a policy, indexed so that a path costs few cache misses. A view never changes, so a
 * worker may read one; references are counted on the loop. Private to sa/. */
#pragma once

#include "base/loop.h"
#include "fabric/policy.h"
#include "smd/sa/routes.h"

typedef VECTOR(uint16_t) pkey_list;

/* The P_Keys that a port holds, in the order of its table. */
struct pkey_span {
    const uint16_t *items;
    size_t count;
};

struct sa_view {
    unsigned references;
    const struct subnet *subnet;
    const struct topology *topology;
    const struct policy *policy;
    struct blob *coming_pkeys;  /* they count as held */
    struct blob *prefix_routes; /* whoever makes the view sets it; the view owns a reference */
    const struct port *first_router;
    unsigned engine_sl_mask;
    unsigned mlid_capacity;
    struct width common; /* what every adapter can take */

    struct routes *routes;
    struct view_port *ports; /* by port, and then by virtual port */
    pkey_list pkeys;

    /* The loop's own. */
    uint64_t paths_before; /* how many SA had been asked for when the view was made */
    bool is_indexing, is_indexed;
};

/* Takes references of its own to all three. `coming_pkeys` may be NULL. */
struct sa_view *view_new(const struct subnet *subnet, const struct policy *policy,
                         struct blob *coming_pkeys);
/* Accepts NULL. */
void view_unref(struct sa_view *view);

/* Has a worker build some more of the routes' index, unless one is at it. */
void view_extend_index(struct sa_view *view, struct loop *loop);

struct width view_port_width(const struct sa_view *view, const struct port *port);
/* The fastest rate code up to `mbps` that both end ports understand. */
unsigned view_rate_code(const struct sa_view *view, const struct port *a, const struct port *b,
                        unsigned mbps);

struct pkey_span view_pkeys(const struct sa_view *view, const struct port *end);
/* Bit 15 of `pkey` is ignored. */
enum membership view_membership(const struct sa_view *view, const struct port *end, uint16_t pkey);
/* Whether the port could talk to another that holds `others`. */
bool view_reaches(const struct sa_view *view, const struct port *end, struct pkey_span others);
bool view_sees(const struct sa_view *view, const struct port *requester, const struct port *end);

/* Appends the P_Keys that an end port is known to hold. */
void pkey_list_add_port(pkey_list *list, const struct topology *topology, const struct port *end);
