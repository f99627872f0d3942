/* The check that groups pass before they are installed. It knows nothing of how they were made.
 *
 * A packet may leave a switch by the static port or by any port of the group. Each of those must
 * lead to a switch, and all of them together, with the static routes, must hold no credit loop on
 * one VL. A forwarding loop would be a credit loop too, so every choice then arrives. */
#pragma once

#include "routing/adaptive.h"
#include "routing/verify.h"

/* The pairs that it counts as lost are those of the static routes. */
struct verdict adaptive_verify(const struct adaptive_routes *routes);
