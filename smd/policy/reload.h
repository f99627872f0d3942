/* This member's own files: reading them again, watching them, and deciding at a start whether they
 * count. */
#pragma once

#include "smd/policy/manager.h"

/* All borrowed for the length of the callback. */
struct files_read {
    const Smd__PolicyFiles *files; /* NULL if they cannot be read */
    uint64_t digest;
    const struct settings *own;
    const Smd__SettingValues *settings; /* the cluster's, among those */
    text_list notes;                    /* what the operator should know */
    struct error error;
    bool stopping; /* they were not read, because the manager is being freed */
};

typedef void files_listener(void *context, const struct files_read *result);
void reload_read_files(struct policy_manager *manager, files_listener *done, void *context);
/* Called when the master has taken the files. Applies the settings that are this member's own. */
void reload_accepted(struct policy_manager *manager, uint64_t digest, const struct settings *own);
