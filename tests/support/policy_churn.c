#include "tests/support/policy_churn.h"

#include <stdio.h>

#include "fabric/pkeys.h"
#include "tests/support/fabrics.h"
#include "tests/support/scratch.h"

enum { FILE_PKEY = 5, FIRST_PKEY = 16 };

static void on_answer(void *context, enum outcome outcome, json_t *result, const char *error)
{
    enum partition_stage *stage = context;

    if (outcome == OUTCOME_OK)
        *stage = *stage == CREATING ? CREATED : DELETED;
}

void churn_partition(struct policy_churn *churn, struct site *site, unsigned index)
{
    enum partition_stage *stage = &churn->stages[index];
    int pkey = FIRST_PKEY + (int)index;

    if (*stage == UNASKED || *stage == DELETED) {
        *stage = CREATING;
        site_ask(site, "partition-create",
                 json_pack("{si s[ss]}", "pkey", pkey, "members", "h1", "h3"), on_answer, stage);
    } else if (*stage == CREATED) {
        *stage = DELETING;
        site_ask(site, "partition-delete", json_pack("{si}", "pkey", pkey), on_answer, stage);
    }
}

void churn_partition_file(struct policy_churn *churn, struct site *site, bool with_h3)
{
    const struct topology *fabric = site->world->hardware.fabric;

    if (!churn->folder)
        churn->folder = scratch_new();
    char *path = xasprintf("%s/%s", churn->folder, site->settings.name);
    FILE *file = fopen(path, "w");

    fprintf(file, "Default=0x7fff, ipoib : ALL=full ;\nfiled=%d : %#jx=full", FILE_PKEY,
            (uintmax_t)test_port(fabric, "h1", 1)->guid);
    if (with_h3)
        fprintf(file, ", %#jx=full", (uintmax_t)test_port(fabric, "h3", 1)->guid);
    fputs(" ;\n", file);
    fclose(file);
    site_set(site, "partitions", path);
    free(path);
    site_ask(site, "reload", NULL, NULL, NULL);
}

void churn_routing_engine(struct site *site, const char *engine)
{
    site_ask(site, "routing-engine", json_pack("{ss}", "chain", engine), NULL, NULL);
}

static bool holds(const struct world *world, const char *host, unsigned pkey)
{
    const struct topology *fabric = world->hardware.fabric;

    return port_membership(fabric, test_port(fabric, host, 1), (uint16_t)pkey) != NOT_A_MEMBER;
}

bool churn_check(const struct policy_churn *churn, const struct world *world, struct error *why)
{
    if (holds(world, "h5", FILE_PKEY))
        return fail(why, "h5 is in the file's partition");
    for (unsigned i = 0; i < CHURNED_PARTITIONS; i++) {
        unsigned pkey = FIRST_PKEY + i,
                 holders = holds(world, "h1", pkey) + holds(world, "h3", pkey);

        if (holds(world, "h5", pkey))
            return fail(why, "h5 is in partition %u", pkey);
        if (churn->store_was_lost)
            continue;
        if (churn->stages[i] == CREATED && holders != 2)
            return fail(why, "partition %u was acknowledged, and is lost", pkey);
        if (churn->stages[i] == DELETED && holders)
            return fail(why, "partition %u was deleted, and is back", pkey);
    }
    return true;
}

void churn_clear(struct policy_churn *churn)
{
    if (churn->folder)
        scratch_free(churn->folder);
}
