#include "smd/cluster/predecessor.h"
#include "smd/control/observe.h"
#include "smd/control/policy.h"
#include "smd/member.h"
#include "smd/sweep/observer.h"

struct wired {
    setting_groups settings;
    struct policy_manager *manager;
    struct predecessor *predecessor;
    struct observer *observer;
};

static void start_observing(struct member *member, const struct member_setup *setup,
                            struct wired *wired)
{
    struct sweep_parts parts = member_sweep_parts(member, setup);

    cluster_hold_start(member->cluster, true);
    wired->observer = observer_new(&parts);
    PUSH(member->status.sections, (struct status_section){observe_add_status, wired->observer});
}

static bool start(struct member *member, const struct member_setup *setup, void **own,
                  struct error *error)
{
    struct wired *wired = *own = NEW(struct wired);

    member_list_settings((struct member_settings *)setup->settings, &wired->settings);
    PUSH(wired->settings, (struct setting_group){0});
    wired->manager = policy_manager_new(
        &(struct policy_parts){setup->loop, member->replica, member->smps, member->state,
                               member->events, member->policy, member->sweeper, member->cluster,
                               member->control, &setup->settings->policy, wired->settings.items,
                               setup->port->guid},
        error);
    if (!wired->manager)
        return false;
    PUSH(member->status.sections,
         (struct status_section){policy_manager_add_status, wired->manager});
    if (setup->settings->policy.observe)
        start_observing(member, setup, wired);
    else
        wired->predecessor = predecessor_new(&(struct predecessor_parts){
            setup->loop, setup->port, member->smps, member->replica, member->state, member->policy,
            member->registry, member->cluster});
    control_add(member->control, observe_commands, wired->observer);
    return true;
}

static void stop(void *own)
{
    struct wired *wired = own;

    observer_free(wired->observer);
    predecessor_free(wired->predecessor);
    policy_manager_free(wired->manager);
    free(wired->settings.items);
    free(wired);
}

const struct wiring policy_wiring = {start, stop};
