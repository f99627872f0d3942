/* Keeping track of the other SMs: when to poll each, and when to give one up. Private. */
#pragma once

#include "election/election.h"

/* Takes in an event that is about another SM. */
void remote_sms_observe(struct election *election, const struct election_event *event);
/* The sender of a HANDOVER has stepped down, so its older answers no longer count. */
void remote_sms_note_handover(struct election *election, uint64_t guid);
/* Moves the clock. What was learnt before a stall of this member's own proves nothing after it. */
void remote_sms_advance_to(struct election *election, millis now);
/* Polls at once, and makes remote_sms_all_heard wait for the answers. */
void remote_sms_ask_afresh(struct election *election);
/* The same, and those that were given up as silent get a few more polls: they may have woken. */
void remote_sms_ask_everyone(struct election *election);
void remote_sms_poll_due(struct election *election, election_actions *actions);

bool remote_sms_any_unknown(const struct election *election);
/* Whether every SM that still counts has answered a poll sent at `since` or later. */
bool remote_sms_all_heard(const struct election *election, millis since);
/* Whether an SM that was answering at `since` has been given up. */
bool remote_sms_any_lost(const struct election *election, millis since);
