/* A subnet and a policy, indexed so that a path costs few cache misses. A view never changes, so a
 * worker may read one; references are counted on the loop. Private to sa/. */
#pragma once

#include "fabric/policy.h"
#include "fabric/subnet.h"

/* What a link, or a whole route, can carry. */
struct width {
    uint32_t mbps;
    uint8_t mtu;
};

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

    struct view_switch *switches; /* by node */
    struct view_port *ports;      /* by port; then virtual ports, of which it holds only the keys */
    pkey_list pkeys;
};

/* Takes references of its own to all three. `coming_pkeys` may be NULL. */
struct sa_view *view_new(const struct subnet *subnet, const struct policy *policy,
                         struct blob *coming_pkeys);
/* Accepts NULL. */
void view_unref(struct sa_view *view);

struct leg {
    struct width width;
    bool arrives;
};

struct round_trip {
    struct leg there, back;
};

/* Follows the installed tables between LIDs of two end ports. */
struct round_trip view_round_trip(const struct sa_view *view, const struct port *from,
                                  unsigned from_lid, const struct port *to, unsigned to_lid);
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
