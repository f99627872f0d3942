/* What the policy's commands share. Private. */
#pragma once

#include "smd/control/policy.h"
#include "smd/policy/tenant_edit.h"

/* A call that waits for the manager's answer. It owns what the request borrows. */
struct policy_call {
    struct call *call;
    json_t *result; /* the answer's fields are added to it */
    /* Optional: adds the fields of one command. */
    void (*describe)(const struct policy_answer *answer, json_t *result);
    bool dry_run;
    Smd__PolicyFiles *files;
    Smd__SettingValues *settings;
    struct tenant_edit edit;
};

struct policy_call *policy_call_new(struct call *call, json_t *arguments);
/* The answer to this request ends the call, and frees it. */
struct policy_request policy_call_request(struct policy_call *waiting);
enum outcome outcome_of(enum policy_outcome outcome);

/* Returns the names of the members whose files differ from what is in force. */
json_t *settings_add_status(struct policy_manager *manager, json_t *status);

json_t *json_version_id(const Smd__PolicyVersion *version);

/* Reads a P_Key into `pkey`, or else points `called` at a name. */
bool partition_read_reference(const char *text, uint16_t *pkey, const char **called,
                              struct error *error);
