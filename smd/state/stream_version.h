/* Whether the cluster may use what only newer members understand. */
#pragma once

#include "sync/peers.h"

/* Whether every member speaks that version of the stream: those that are connected, and those that
 * are absent but not retired. It turns false again if an older member comes back. */
bool members_all_speak(const struct replica *replica, unsigned version);
