/* Keeps this member's `struct settings` in step with the policy version in force. A setting that
 * the version does not name keeps this member's own value, until a master adds it. */
#pragma once

#include "smd/policy/manager.h"

void in_force_start(struct policy_manager *manager);
void in_force_stop(struct policy_manager *manager);
/* Takes the values of the version in force. */
void in_force_follow(struct policy_manager *manager);
/* Takes note of what this member's flags and files say now. */
void in_force_note_own(struct policy_manager *manager, const struct settings *own);
/* After a reload of `own`: applies the settings that are this member's. */
void in_force_reloaded(struct policy_manager *manager, const struct settings *own);

/* The rest is for the master. */

/* Called as it starts to lead. */
void in_force_take_over(struct policy_manager *manager);
/* Commits the first version, with this member's files and the settings that it has. */
void in_force_commit_first(struct policy_manager *manager);
/* Commits the settings that the version in force lacks, and a lone member's edits. */
void in_force_complete(struct policy_manager *manager);
