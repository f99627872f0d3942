/* An administrator and a scheduler who change the policy without waiting for their answers, and
 * what the fabric must hold afterwards. They name the hosts h1 and h3, and never h5. */
#pragma once

#include "tests/support/world.h"

enum { CHURNED_PARTITIONS = 3 };

/* Ready when zeroed. It must outlive the world, whose members may still answer it. */
struct policy_churn {
    enum partition_stage {
        UNASKED,
        CREATING,
        CREATED,
        DELETING,
        DELETED
    } stages[CHURNED_PARTITIONS];
    bool store_was_lost; /* so what was acknowledged may be lost too */
    char *folder;
};

/* Each asks a member that is awake. This one creates that partition, or deletes it if it exists. */
void churn_partition(struct policy_churn *churn, struct site *site, unsigned index);
void churn_partition_file(struct policy_churn *churn, struct site *site, bool with_h3);
void churn_routing_engine(struct site *site, const char *engine);

/* For a world that has settled, with every member running. */
bool churn_check(const struct policy_churn *churn, const struct world *world, struct error *why);
void churn_clear(struct policy_churn *churn);
