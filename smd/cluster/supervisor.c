#include "smd/cluster/supervisor.h"

#include <systemd/sd-daemon.h>

struct supervisor {
    const struct cluster *cluster;
    struct timer pulse;
    millis interval; /* 0 without a watchdog */
    bool is_ready;
};

/* Ready means that smctl can connect. It does not wait for a role, since a port may have no link.
 */
static void on_pulse(void *context)
{
    struct supervisor *supervisor = context;

    sd_notify(false, supervisor->is_ready ? "WATCHDOG=1" : "READY=1");
    supervisor->is_ready = true;
    if (supervisor->interval)
        timer_start(&supervisor->pulse, supervisor->interval);
}

static void on_state(void *context, enum sm_state state, const char *reason)
{
    sd_notifyf(false, "STATUS=%s: %s", sm_state_name(state), reason);
}

struct supervisor *supervisor_new(struct loop *loop, struct cluster *cluster)
{
    uint64_t microseconds = 0;

    if (!getenv("NOTIFY_SOCKET"))
        return NULL;
    struct supervisor *supervisor = NEW(struct supervisor);
    supervisor->cluster = cluster;
    sd_watchdog_enabled(false, &microseconds);
    supervisor->interval = microseconds / 4000;
    timer_init(&supervisor->pulse, loop, on_pulse, supervisor);
    timer_start(&supervisor->pulse, 0);
    cluster_on_state(cluster, on_state, supervisor);
    return supervisor;
}

void supervisor_free(struct supervisor *supervisor)
{
    if (!supervisor)
        return;
    /* With a foreign store the process goes on, and systemd would kill one that said this. */
    if (!cluster_foreign_store(supervisor->cluster))
        sd_notify(false, "STOPPING=1");
    timer_stop(&supervisor->pulse);
    free(supervisor);
}
