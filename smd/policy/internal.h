/* What the parts of the policy manager share. Private. */
#pragma once

#include "smd/policy/change.h"

enum { WATCH_FILES_MS = 2000 };

/* manager.c */

/* Lays the tenants over the compiled policy, and installs that if it is not in force already. */
void policy_manager_refresh(void *manager);
/* Commits a version that smd itself has made, and that is sure to compile. */
void policy_manager_commit(struct policy_manager *manager, const Smd__PolicyVersion *draft,
                           const char *summary);

/* reload.c */

/* Takes note of this member's files at its start. `own` is NULL if they cannot be read, and `fault`
 * unless they are bad. */
void reload_start(struct policy_manager *manager, const Smd__PolicyFiles *own,
                  const struct error *fault);
void reload_stop(struct policy_manager *manager);
/* On the master: applies `edited`. */
void reload_apply_edited(struct policy_manager *manager);

/* answer.c */

/* Always false. */
bool policy_refuse(struct policy_answer *answer, enum policy_outcome outcome, const char *format,
                   ...) __attribute__((format(printf, 3, 4)));
/* Calls back, and clears the answer. */
void policy_send_answer(const struct policy_manager *manager, const struct policy_request *request,
                        struct policy_answer *answer);

/* Counts the end ports, among `guids` or with NULL among all, whose keys differ. Any thread may
 * call it. `subnet` may be NULL. */
size_t policy_count_ports(const struct subnet *subnet, const guid_list *guids,
                          const struct policy *before, const struct policy *after);

/* Waits for the standbys and for a sweep, side by side. */
struct policy_wait {
    struct policy_manager *manager;
    callback *done;
    void *context;
    unsigned outstanding;
    const char *lost;     /* why the change cannot be acknowledged, or NULL */
    struct error problem; /* what the sweep left undone; may be empty */
};

void policy_await(struct policy_wait *wait);
/* Adds what the wait found to the answer of a change that has not failed for other reasons. */
void policy_note_wait(const struct policy_wait *wait, struct policy_answer *answer);

/* change.c */

struct policy_change;

struct change_kind {
    /* Called when it is the change's turn, and again if the policy changes before it is committed.
     * It calls change_propose, or refuses. */
    bool (*prepare)(struct policy_change *change);
    bool by_operator; /* it confirms the policy */
    bool settles;     /* it ends a split */
    /* Optional. It changes the tenants, and is called for the preview and again for the commit. */
    void (*edit_tenants)(const struct policy_change *change, const struct tenants *before,
                         struct tenants *after);
    /* Optional. It writes other records, in the same batch. */
    void (*commit)(const struct policy_change *change);
};

struct policy_change {
    const struct change_kind *kind;
    struct policy_request request;
    /* For the kind. */
    const char *text;
    const Smd__PolicyFiles *files;
    const Smd__SettingValues *settings;
    bool keys;
    struct lid_claim old;
    uint64_t successor;

    struct policy_manager *manager; /* NULL once that is gone */
    struct policy_answer answer;
    Smd__PolicyVersion *draft;
    struct error summary;
    struct vetting *vetting; /* NULL unless a worker has it */
    struct policy_wait wait;
    struct policy_change *prev, *next;
};

/* Copies the change, of which the part above `manager` is filled in. */
void change_submit(struct policy_manager *manager, struct policy_change change);
/* Copies the draft. Always true. */
bool change_propose(struct policy_change *change, const Smd__PolicyVersion *draft,
                    const char *format, ...) __attribute__((format(printf, 3, 4)));
/* Starts on the first change, if the policy is ready for it. */
void changes_proceed(void *manager);
void changes_stop(struct policy_manager *manager);

/* Whether the cluster is in a state to take such a change. */
bool policy_may_change(const struct policy_manager *manager, const struct change_kind *kind,
                       bool dry_run, struct policy_answer *answer);
/* Whether a compiled policy suits this cluster and the routes that it has. */
bool policy_rate_suits_members(const struct policy_manager *manager, int code, struct error *error);
bool policy_suits_cluster(const struct policy_manager *manager, const struct policy *policy,
                          struct error *error);
bool policy_suits_routing(const struct policy_manager *manager, const struct policy *policy,
                          struct error *error);

/* tenant_queue.c */

struct tenant_queue *tenant_queue_new(struct policy_manager *manager);
void tenant_queue_free(struct tenant_queue *queue);
/* Commits the edits that are waiting, if the policy is ready for them. */
void tenant_queue_proceed(struct tenant_queue *queue);
