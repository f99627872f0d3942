/* Directed SMPs that take the time which switches take, in place of the world's one millisecond.
 *
 * Each node has one management agent, which serves one SMP at a time, in order of arrival. A
 * directed SMP needs the agent of every switch on its way, there and back, and then the agent that
 * answers it. LID-routed packets pass no agent, and travel as in any world. The members' own work
 * takes no time. */
#pragma once

#include "tests/support/world.h"

typedef uint64_t micros;

struct delay_set {
    const char *name;
    micros hop;    /* to cross a link */
    micros pass;   /* of an agent's time, to send an SMP on */
    micros answer; /* of an agent's time, to answer one */
    unsigned room; /* an agent that holds this many SMPs drops the next: VL15 has no flow control */
    unsigned loss; /* one SMP or reply in this many is lost on a poor cable; 0 for none */
};

struct delay_counts {
    size_t dropped;
    micros last_set;   /* when it was applied; 0 if none was */
    micros last_block; /* the same, of LinearForwardingTable */
};

/* From now on, run the world with delays_run only, and freeze no member. */
void delays_attach(struct world *world, const struct delay_set *set);
/* Call it before world_free. */
void delays_detach(struct world *world);

void delays_run(struct world *world, millis duration);
/* The caller may zero them. */
struct delay_counts *delays_counts(struct world *world);
