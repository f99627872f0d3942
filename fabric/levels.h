/* How high each node stands: hosts at 0, their switches at 1, and so on up. */
#pragma once

#include "fabric/topology.h"

/* By node. The caller frees the result. */
uint8_t *levels_find(const struct topology *topology);
