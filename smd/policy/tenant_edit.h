/* The changes that schedulers ask for. What they add is kept beside the partition file, which they
 * never contradict, so that a reload and a command cannot undo each other. */
#pragma once

#include "smd/policy/change.h"
#include "smd/state/users.h"

enum tenant_verb { TENANT_CREATE, TENANT_ADD, TENANT_REMOVE, TENANT_DELETE, TENANT_SET_QOS };

struct tenant_edit {
    enum tenant_verb verb;
    /* The partition that is meant: by key, or else by name. A creation may give neither. */
    uint16_t pkey;
    const char *called;
    const char *name; /* for a partition that is made; may be NULL */
    member_list members;
    bool may_create; /* for TENANT_ADD */
    bool replaces;   /* for TENANT_ADD: the other members go */
    bool missing_ok;
    bool is_routine; /* it makes no event */
    bool ipoib;
    bool has_sl;               /* `group.sl` was asked for, and is not just 0 */
    struct preset_group group; /* an MTU or rate of 0 stands for the policy's */
    Smd__Ranges *keys;         /* a tenant's, beyond which it is refused; NULL for anyone else */
};

/* Edits that arrive while one commit is under way share the next, and its sweep. The request is
 * answered as those of change.h are, and succeeds only once the ports are right about the key. */
void tenant_edit_submit(struct policy_manager *manager, const struct tenant_edit *edit,
                        struct policy_request request);

/* Gives the key of the partition that is meant. One that does not exist is POLICY_NOT_FOUND, and
 * leaves 0 if it was given by name. */
bool tenant_find(const struct policy *policy, const char *called, uint16_t *pkey,
                 struct policy_answer *answer);

/* For the queue. */

struct edit_context {
    const struct policy *policy;
    const struct subnet *subnet; /* may be NULL */
    uint64_t made;               /* for a partition that is new */
    /* Among `keys`, or without those among the keys of no tenant. 0 if none is free. */
    uint16_t (*choose_key)(void *context, const struct policy *policy, const Smd__Ranges *keys);
    void *context;
};

/* Works out what the edit makes of its key, which it puts in `answer`. On success the caller owns
 * `tenant`, whose key is 0 if the edit is about nothing. */
bool tenant_edit_apply(const struct edit_context *context, const struct tenant_edit *edit,
                       struct tenant *tenant, struct policy_answer *answer);
