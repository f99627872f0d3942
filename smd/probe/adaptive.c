/* Whether the attributes of adaptive routing are as fabric/adaptive.c reads them, as far as Gets
 * can tell. */
#include "fabric/adaptive.h"

#include "smd/probe/trial.h"

static void on_info(struct trial *trial, const struct smp_reply *reply)
{
    if (trial_ends_without(trial, reply, VERDICT_FAILS))
        return;
    struct ar_info info = ar_info_read(reply->data);
    if (!info.group_capacity || info.group_top > info.group_capacity)
        trial_end(trial, VERDICT_FAILS,
                  "expected a GroupCap above 0 and no higher GroupTop, but read %u and %u",
                  info.group_capacity, info.group_top);
    else
        trial_end(trial, VERDICT_HOLDS,
                  "adaptive routing is %s; GroupCap is %u, GroupTop %u, and active subgroups %u",
                  info.is_on ? "on" : "off", info.group_capacity, info.group_top, info.subgroups);
}

void try_ar_info(struct trial *trial)
{
    trial_get(trial, ATTR_AR_INFO, 0, on_info);
}

static void on_table(struct trial *trial, const struct smp_reply *reply)
{
    struct error why;

    if (trial_ends_without(trial, reply, VERDICT_FAILS))
        return;
    if (!ar_block_matches_lft(reply->data, reply->query->modifier, trial->node->lft, &why))
        trial_end(trial, VERDICT_FAILS, "%s", why.text);
    else if (!reply->query->modifier)
        trial_get(trial, ATTR_AR_LFT, ar_telling_block(trial->node->lft), on_table);
    else
        trial_end(trial, VERDICT_HOLDS, "blocks 0 and %u agree with the LFT",
                  reply->query->modifier);
}

void try_ar_table(struct trial *trial)
{
    if (trial->node->lft)
        trial_get(trial, ATTR_AR_LFT, 0, on_table);
    else
        trial_end(trial, VERDICT_UNKNOWN, "its LFT is not known");
}

/* The first block waits in `notes`. Only groups that some SM has written can tell anything. */
static void on_groups(struct trial *trial, const struct smp_reply *reply)
{
    uint8_t ports[UINT8_MAX + 1];

    if (trial_ends_without(trial, reply, VERDICT_FAILS))
        return;
    for (unsigned group = 0; group < AR_GROUPS_PER_BLOCK; group++) {
        struct port_mask set = ar_group_read(reply->data, group);
        unsigned count = port_mask_list(&set, ports);

        if (count && ports[count - 1] > trial->node->last_port) {
            trial_end(trial, VERDICT_FAILS, "expected ports up to %u in a group, but read port %u",
                      trial->node->last_port, ports[count - 1]);
            return;
        }
    }
    if (!reply->query->modifier) {
        memcpy(trial->notes, reply->data, BLOCK_SIZE);
        trial_get(trial, ATTR_AR_GROUPS, 1, on_groups);
    } else if (memcmp(trial->notes, reply->data, BLOCK_SIZE) == 0) {
        trial_end(trial, VERDICT_UNKNOWN, "blocks 0 and 1 are alike, so only a write can tell");
    } else {
        trial_end(trial, VERDICT_HOLDS, "blocks 0 and 1 differ, and name only ports that it has");
    }
}

void try_ar_groups(struct trial *trial)
{
    trial_get(trial, ATTR_AR_GROUPS, 0, on_groups);
}
