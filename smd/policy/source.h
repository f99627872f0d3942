/* From settings and files to a policy. A version holds the texts, so that every member compiles the
 * same policy whatever is on its own disk. Any thread may call these. */
#pragma once

#include "base/framing.h"
#include "fabric/policy.h"
#include "proto/policy.pb-c.h"
#include "smd/config/cluster_settings.h"

/* Reads the files that the settings name, but does not check them. NULL on failure; release the
 * result with message_free. */
Smd__PolicyFiles *policy_files_read(const struct settings *settings, struct error *error);
/* The same files, which it borrows, with nothing of where they lie. */
Smd__PolicyFiles policy_files_placeless(const Smd__PolicyFiles *files);
/* Equal for files that say the same under any path. It depends on the keys, so never show it. */
uint64_t policy_files_digest(const Smd__PolicyFiles *files);
bool policy_files_are_default(const Smd__PolicyFiles *files);
/* Fills `settings`, less its paths. The caller clears it in any case. */
bool policy_files_settings(const Smd__PolicyFiles *files, struct settings *settings,
                           struct error *error);

/* A version that has nothing but those files, which it borrows. */
Smd__PolicyVersion policy_version_of(const Smd__PolicyFiles *files);

/* The caller owns the result, which is NULL on failure. */
struct policy *policy_compile(const Smd__PolicyVersion *version, struct error *error);

/* Whether QoS leaves room for the engines that are known to need VLs. */
bool policy_fits_engines(const struct policy *policy, struct error *error);
/* Whether the files make a policy for a member with that port; 0 if that is not known. `warnings`
 * is NULL or empty, and the caller frees what it gains. */
bool policy_files_check(const Smd__PolicyFiles *files, uint64_t own_guid, text_list *warnings,
                        struct error *error);
