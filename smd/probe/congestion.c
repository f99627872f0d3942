/* Whether devices have the congestion control of Annex A10. */
#include "fabric/congestion.h"

#include "smd/probe/trial.h"

static void on_setting(struct trial *trial, const struct smp_reply *reply)
{
    if (trial_ends_without(trial, reply, VERDICT_FAILS))
        return;
    if (node_is_switch(trial->node))
        trial_end(trial, VERDICT_HOLDS, "its marking threshold is %u",
                  field(reply->data, IB_CC_SWITCH_CONGESTION_SETTING_THRESHOLD_F));
    else
        trial_end(trial, VERDICT_HOLDS, "its table has room for %u entries",
                  trial->notes[0] * CCT_BLOCK_ENTRIES);
}

static void on_info(struct trial *trial, const struct smp_reply *reply)
{
    if (trial_ends_without(trial, reply, VERDICT_UNKNOWN))
        return;
    if (!congestion_info_offers_it(trial->node, reply->data)) {
        trial_end(trial, VERDICT_UNKNOWN, "it has no congestion control table");
        return;
    }
    trial->notes[0] = (uint8_t)field(reply->data, IB_CC_CONGESTION_INFO_CONTROL_TABLE_CAP_F);
    trial_get(trial, node_is_switch(trial->node) ? ATTR_SWITCH_CONGESTION : ATTR_CA_CONGESTION, 0,
              on_setting);
}

void try_congestion_control(struct trial *trial)
{
    if (trial->port->lid && port_carries_traffic(trial->topology, trial->port))
        trial_get(trial, ATTR_CONGESTION_INFO, 0, on_info);
    else
        trial_end(trial, VERDICT_UNKNOWN, "its link is not Active");
}
