#include "smd/member.h"

static void serve(void *sa, bool serving)
{
    sa_serve(sa, serving);
}

static bool start(struct member *member, const struct member_setup *setup, void **own,
                  struct error *error)
{
    *own = sa_new(&(struct sa_parts){setup->loop, setup->port, member->replica, member->state,
                                     member->events, &setup->settings->sa});
    cluster_add_duty(member->cluster, (struct duty){"SA", serve, NULL, *own});
    return true;
}

static void stop(void *own)
{
    sa_free(own);
}

const struct wiring sa_wiring = {start, stop};
