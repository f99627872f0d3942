/* Who asked for what. The master files an entry at once. Any other member stores it, and offers it
 * to the master until the records show that it was taken. */
#pragma once

#include "smd/config/settings.h"
#include "smd/state/audit_pages.h"

struct audit_trail;

/* Borrows all three. The replica's notes point at the trail: free the replica first. */
struct audit_trail *audit_trail_new(struct loop *loop, struct replica *replica,
                                    const struct settings *settings);
/* Stores the refusals that have only been counted so far. Call it while the replica lasts. */
void audit_trail_stop(struct audit_trail *trail);
void audit_trail_free(struct audit_trail *trail);

/* For a request that arrives now. */
uint64_t audit_next_number(struct audit_trail *trail);
/* The request is about to be carried out. Its entry travels with its first change, so a master
 * that dies halfway leaves no change without an author. */
void audit_begin(struct audit_trail *trail, const Smd__AuditEntry *entry);
/* The request has ended, whether or not it was begun. */
void audit_finish(struct audit_trail *trail, const Smd__AuditEntry *entry);
