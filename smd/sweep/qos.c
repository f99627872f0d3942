#include "smd/sweep/pass.h"

void qos_read(struct pass *pass)
{
}

void qos_on_read(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
}

void qos_plan(struct pass *pass)
{
}

void qos_write(struct pass *pass)
{
}
