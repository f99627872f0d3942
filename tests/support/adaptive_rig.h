/* The device rig, with switches that route adaptively. Each function fails the test that it upsets.
 */
#pragma once

#include "tests/support/device_rig.h"

#include "tests/support/adaptive_model.h"

/* Takes over the topology, as devices_build does. */
void adaptive_rig_build(struct topology *fabric, const char *engine);
unsigned adaptive_rig_switches_on(void);
/* Sends packets on random permitted ports between all the hosts that the master can reach, and
 * looks for a credit loop among all their choices. */
void adaptive_rig_assert_sound(void);
