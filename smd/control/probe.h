/* The command `probe`. */
#pragma once

#include "smd/probe/probe.h"
#include "smd/state/state.h"

/* All borrowed. */
struct probe_sources {
    struct prober *prober;
    struct state *state;
};
