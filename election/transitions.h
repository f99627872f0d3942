/* Applying the table in transitions.def. Private. */
#pragma once

#include "election/election.h"

/* What the guard ELIGIBLE tests. */
static inline bool is_eligible(const struct election *election)
{
    return election->self.eligible && !election->disabled;
}

/* Applies the row for this signal, and returns false if there is none. `cause` is what an operator
 * is told, and `other` is the SM concerned, or 0. */
bool transition(struct election *election, enum election_signal signal, enum cause cause,
                uint64_t other, election_actions *actions);
