/* What the master can be asked to change. Each request is answered exactly once, and never from
 * inside the call: when it is refused, or when the change is on the standbys and on the fabric. */
#pragma once

#include "fabric/lids.h"
#include "smd/policy/manager.h"

enum policy_outcome {
    POLICY_DONE,
    POLICY_FAILED,
    POLICY_INVALID,
    POLICY_NOT_FOUND,
    POLICY_UNAVAILABLE,
    POLICY_FORBIDDEN, /* it goes beyond a tenant's keys */
};

struct policy_answer {
    enum policy_outcome outcome;
    struct error error;
    bool changed;
    uint64_t version; /* the number of the one in force */
    text_list changes, warnings;
    size_t ports;       /* whose P_Keys change */
    uint16_t pkey;      /* that a tenant's edit was about; 0 if it named a partition that is gone */
    size_t memberships; /* that a replaced port had */
};

/* `author`, and whatever else a function below is given, is borrowed until the answer. */
struct policy_request {
    const char *author;
    bool dry_run;
    void (*done)(void *context, const struct policy_answer *answer);
    void *context;
};

/* These make a version. They take turns, and are compiled and compared on a worker. */

/* Settings that are not named stay as they are. `settings` may be NULL. */
void policy_apply_files(struct policy_manager *manager, const Smd__PolicyFiles *files,
                        const Smd__SettingValues *settings, struct policy_request request);
/* `name` is a number or an ID; NULL for the version before the one in force. */
void policy_roll_back(struct policy_manager *manager, const char *name,
                      struct policy_request request);
/* Vouches for the policy, and after a split chooses the version `name`. With `keys`, it also starts
 * to use the next keys. */
void policy_confirm(struct policy_manager *manager, const char *name, bool keys,
                    struct policy_request request);
void policy_set_engine(struct policy_manager *manager, const char *chain,
                       struct policy_request request);
/* Those that name this port, in the partition file and from commands. */
size_t policy_count_memberships(const struct policy *policy, uint64_t guid);
/* Gives the LID and the memberships of a port that is gone to `successor`, or with 0 to nobody. */
void policy_replace_port(struct policy_manager *manager, struct lid_claim old, uint64_t successor,
                         struct policy_request request);

/* By number or by ID. Without a name it is the one in force, or with `previous` the last that
 * differs from that. Release it with message_free. If it is NULL, `answer` says why. */
Smd__PolicyVersion *policy_find_version(const struct policy_manager *manager, const char *name,
                                        bool previous, struct policy_answer *answer);
/* The same, on any thread. The result is borrowed from `history`, or is `head`. */
const Smd__PolicyVersion *policy_history_find(policy_history history,
                                              const Smd__PolicyVersion *head, const char *name,
                                              bool previous, struct policy_answer *answer);
bool policy_is_in_force(const struct policy_manager *manager, const Smd__PolicyVersion *version);
/* The ID, as people see it. */
struct label policy_version_id(const Smd__PolicyVersion *version);
