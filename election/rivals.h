/* Keeping track of the other SMs: when to poll each, and when to give one up. Private. */
#pragma once

#include "election/election.h"

/* Takes in an event that is about another SM. */
void rivals_observe(struct election *election, const struct election_event *event);
/* Records what an SM has just said of itself, or been made; older answers no longer count. */
void rivals_assume(struct election *election, uint64_t guid, enum sm_state state);
/* Moves the clock. What was learnt before a stall of this member's own proves nothing after it. */
void rivals_advance_to(struct election *election, millis now);
/* Polls at once, and makes rivals_all_heard wait for the answers. */
void rivals_ask_afresh(struct election *election);
void rivals_poll_due(struct election *election, election_actions *actions);

bool rivals_any_unknown(const struct election *election);
/* Whether every SM that still counts has answered a poll sent at `since` or later. */
bool rivals_all_heard(const struct election *election, millis since);
/* Whether an SM that was answering at `since` has been given up. */
bool rivals_any_lost(const struct election *election, millis since);
