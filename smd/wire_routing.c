#include "smd/control/routing.h"
#include "smd/member.h"

static bool start(struct member *member, const struct member_setup *setup, void **own,
                  struct error *error)
{
    struct routing_desk *desk = *own = NEW(struct routing_desk);

    *desk = (struct routing_desk){
        setup->loop,     member->replica, member->state,          member->events,
        member->sweeper, member->policy,  &setup->settings->sweep};
    control_add(member->control, routing_commands, desk);
    control_add(member->control, plan_commands, desk);
    control_add(member->control, link_commands, desk);
    PUSH(member->status.sections, (struct status_section){routing_add_status, desk});
    return true;
}

static void stop(void *desk)
{
    routing_desk_close(desk);
    free(desk);
}

const struct wiring routing_wiring = {start, stop};
