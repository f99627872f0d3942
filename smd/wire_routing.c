#include "smd/control/routing.h"
#include "smd/member.h"

static bool start(struct member *member, const struct member_setup *setup, void **own,
                  struct error *error)
{
    struct routing_sources *sources = *own = NEW(struct routing_sources);

    *sources = (struct routing_sources){
        setup->loop,     member->replica, member->state,          member->events,
        member->sweeper, member->policy,  &setup->settings->sweep};
    control_add(member->control, routing_commands, sources);
    control_add(member->control, plan_commands, sources);
    control_add(member->control, link_commands, sources);
    PUSH(member->status.sections, (struct status_section){routing_add_status, sources});
    return true;
}

static void stop(void *sources)
{
    routing_sources_close(sources);
    free(sources);
}

const struct wiring routing_wiring = {start, stop};
