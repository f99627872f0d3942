/* The requests that the kernel still counts against one of its agents.
 *
 * In recent kernels an agent may have only so many requests awaiting a reply. The kernel queues the
 * rest, sends them whenever there is room, and starts their timers only then
 * (get_sol_fc_max_outstanding, in drivers/infiniband/core/mad.c). A queued request would look lost,
 * and a queued Set would leave after the fence had closed, so smd stays within the limits.
 * Responses, RMPP transfers and performance queries do not count (is_solicited_fc_mad). */
#pragma once

#include <stddef.h>

#include "base/loop.h"

enum { KERNEL_SMPS = 128, KERNEL_SA_REQUESTS = 16 };

/* Empty when zeroed. */
struct outstanding {
    size_t count;
    struct outstanding_request {
        uint32_t tid;
        uint64_t target; /* whatever its sender tells destinations apart by */
        millis forget_at;
    } requests[KERNEL_SMPS];
};

/* For a request that the kernel has just accepted. There must be room. */
void outstanding_add(struct outstanding *outstanding, uint32_t tid, uint64_t target, millis now,
                     unsigned timeout_ms);
/* The kernel has delivered its reply or its timeout. That its sender gave up ends nothing. */
void outstanding_end(struct outstanding *outstanding, uint32_t tid);
/* Forgets those whose timeout is long overdue: ibsim never times out a request that it delivered.
 * Returns how long it is until the next is forgotten, or NEVER. */
millis outstanding_prune(struct outstanding *outstanding, millis now);
size_t outstanding_to(const struct outstanding *outstanding, uint64_t target);
