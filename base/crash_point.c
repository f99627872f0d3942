#include "base/crash_point.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"

const char *const crash_point_names[CRASH_POINTS + 1] = {
    [CRASH_IN_SWEEP] = "in-sweep",
    [CRASH_IN_SNAPSHOT] = "in-snapshot",
    [CRASH_BEFORE_HANDOVER] = "before-handover",
    [CRASH_AFTER_HANDOVER] = "after-handover",
};

atomic_int armed_crash_point;

/* Made beforehand, since a signal's handler may neither format nor log. */
static char armed_line[64];

static void arm(int number, siginfo_t *info, void *context)
{
    armed_crash_point = info->si_code == SI_QUEUE ? info->si_value.sival_int : CRASH_NOWHERE;
    if (write(STDERR_FILENO, armed_line, strlen(armed_line)) < 0)
        armed_crash_point = CRASH_NOWHERE;
}

void crash_points_allow(void)
{
    snprintf(armed_line, sizeof(armed_line), CRASH_POINT_ARMED "\n", getpid());
    sigaction(CRASH_POINT_SIGNAL,
              &(struct sigaction){.sa_sigaction = arm, .sa_flags = SA_SIGINFO | SA_RESTART}, NULL);
}

void crash_now(void)
{
    log_error(CRASH_POINT_REACHED ", %s", getpid(), crash_point_names[armed_crash_point]);
    raise(SIGKILL);
    abort();
}
