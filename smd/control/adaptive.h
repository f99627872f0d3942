/* Adaptive routing in the answers of `routing` and `status`. */
#pragma once

#include <jansson.h>

#include "fabric/subnet.h"
#include "sync/replica.h"

/* JSON null unless an adaptive engine has routed. The caller owns the result. */
json_t *adaptive_describe(const struct replica *replica);
void adaptive_warn(const struct replica *replica, const struct subnet *subnet, json_t *status);
