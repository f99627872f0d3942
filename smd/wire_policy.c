#include "smd/member.h"

static bool start(struct member *member, const struct member_setup *setup, void **own,
                  struct error *error)
{
    return true;
}

static void stop(void *own)
{
}

const struct wiring policy_wiring = {start, stop};
