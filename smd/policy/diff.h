/* What differs between two versions of the policy, for people. No key is shown. */
#pragma once

#include "smd/policy/source.h"

struct compiled_version {
    const Smd__PolicyVersion *version;
    const struct policy *policy;
};

/* Lines that start with '+', '-' or '~'. The caller frees them, and `items`. */
text_list policy_diff(struct compiled_version before, struct compiled_version after);
