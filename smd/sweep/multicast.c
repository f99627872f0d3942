#include "smd/sweep/pass.h"

void multicast_read(struct pass *pass)
{
}

void multicast_on_read(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
}

void multicast_plan(struct pass *pass)
{
}

void multicast_write(struct pass *pass)
{
}

void multicast_set_top(struct pass *pass)
{
}

void multicast_on_top(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
}

step_start multicast_announce, multicast_prune;

void multicast_announce(struct pass *pass)
{
}

void multicast_prune(struct pass *pass)
{
}
