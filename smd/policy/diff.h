/* What differs between two versions of the policy, for people. No key is shown. */
#pragma once

#include "smd/policy/source.h"

struct compiled_version {
    const Smd__PolicyVersion *version;
    const struct policy *policy;
};

/* Lines that start with '+', '-' or '~'. The caller frees them, and `items`. */
text_list policy_diff(struct compiled_version before, struct compiled_version after);
/* The same, for two policies that differ only in what commands have made. */
text_list policy_diff_tenants(const struct policy *before, const struct policy *after);
