/* Giving up on what a device keeps refusing, so that the rest of the fabric converges.
 *
 * A request that is refused is made again in each of the next sweeps, up to REFUSALS_TO_GIVE_UP
 * times. Then it is named in one event and left, until the device resets, what is wanted of it
 * changes, or the operator asks for a sweep. Silence is no refusal. Private to sweep/. */
#pragma once

#include "fabric/refusals.h"
#include "smd/sweep/pass.h"

/* Whatever the pass could ask of a port, or with port 0 of a switch. */
struct attempt {
    const struct port *port;
    const char *what;
    uint64_t wanted; /* any digest of the value */
    bool is_critical;
    uint32_t modifier;
    bool is_get;
};

/* Whether smd has given up on it, or it has been refused in this very pass. */
bool attempt_is_left(struct pass *pass, struct attempt attempt);
void attempt_refused(struct pass *pass, struct attempt attempt, uint16_t status);
/* The device has done it, or it is no longer wanted. */
void attempt_ended(struct pass *pass, struct attempt attempt);

/* Ends the attempts at `what` that this pass has not asked attempt_is_left about. */
void attempts_end_unwanted(struct pass *pass, const char *what);

/* For a survey, which has no pass; the next pass names what it has given up on. */
struct refusal attempt_as_refusal(struct attempt attempt);
bool refusal_is_final(const struct node *node, const struct refusal *asked);
/* Returns how often that has now been refused. */
unsigned refusal_count(struct node *node, struct refusal refusal, uint16_t status);
void refusal_end(struct node *node, struct refusal refusal);
