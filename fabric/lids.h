/* Giving each end port its LIDs, and moving as few as possible. */
#pragma once

#include "fabric/vports.h"

struct lid_claim {
    uint64_t port_guid;
    uint16_t lid;
    uint8_t lmc;
    bool insists; /* the operator gave it, so even a port in use moves to it */
};

/* Who held which LIDs before, absent ports included. Its owner frees `items`. */
typedef VECTOR(struct lid_claim) lid_book;

struct lid_move {
    const struct port *port;
    uint16_t from;
    const struct port *clashed_with; /* NULL if the old LID could not be used for another reason */
};

/* The caller frees `moves.items`, which point into the topology. */
struct lid_outcome {
    VECTOR(struct lid_move) moves; /* ports that had a LID, and now get another */
    size_t unaddressed;            /* ports left with LID 0, because none was free */
    size_t unaddressed_vports;
    unsigned limit; /* the highest LID that every switch can forward */
};

/* Sets `lid` and `lmc` on every end port. In order of right: a claim that insists; a port that
 * holds the LID in the book; an Active port's own; the book's; an idle port's own; a free one; an
 * absent port's. Switches get LMC 0. */
struct lid_outcome lids_assign(struct topology *topology, const lid_book *book, unsigned lmc);
/* The same, with the virtual ports after all others in each of those rights. Each gets one LID, its
 * own or a shared one. They leave one LID in LID_RESERVE_SHARE free, for hosts that are yet to
 * come. */
struct lid_outcome lids_assign_with_vports(struct topology *topology, struct vports *vports,
                                           const lid_book *book, unsigned lmc);
enum { LID_RESERVE_SHARE = 64 };

/* The highest LID assigned, or 0. */
unsigned lids_top(const struct topology *topology);
