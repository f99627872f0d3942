#include "smd/control/policy.h"
#include "smd/member.h"

static bool start(struct member *member, const struct member_setup *setup, void **own,
                  struct error *error)
{
    *own = steward_new(&(struct policy_parts){setup->loop, member->replica, member->smps,
                                              member->state, member->events, member->policy,
                                              member->sweeper, member->cluster, member->control,
                                              &setup->settings->policy, setup->port->guid},
                       error);
    if (*own)
        PUSH(member->status.sections, (struct status_section){steward_add_status, *own});
    return *own;
}

static void stop(void *own)
{
    steward_free(own);
}

const struct wiring policy_wiring = {start, stop};
