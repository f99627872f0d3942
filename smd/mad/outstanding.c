#include "smd/mad/outstanding.h"

#include <assert.h>
#include <sys/param.h>

/* The kernel's timer starts when the packet has left, and fires late by design and under load. */
enum { TIMEOUTS_UNTIL_FORGOTTEN = 2 };

void outstanding_add(struct outstanding *outstanding, uint32_t tid, uint64_t target, millis now,
                     unsigned timeout_ms)
{
    outstanding_end(outstanding, tid);
    assert(outstanding->count < KERNEL_SMPS);
    outstanding->requests[outstanding->count++] = (struct outstanding_request){
        tid, target, now + TIMEOUTS_UNTIL_FORGOTTEN * (millis)timeout_ms};
}

void outstanding_end(struct outstanding *outstanding, uint32_t tid)
{
    for (size_t i = outstanding->count; i--;)
        if (outstanding->requests[i].tid == tid) {
            outstanding->requests[i] = outstanding->requests[--outstanding->count];
            return;
        }
}

millis outstanding_prune(struct outstanding *outstanding, millis now)
{
    millis next = NEVER;

    for (size_t i = outstanding->count; i--;)
        if (outstanding->requests[i].forget_at <= now)
            outstanding->requests[i] = outstanding->requests[--outstanding->count];
        else
            next = MIN(next, outstanding->requests[i].forget_at - now);
    return next;
}

size_t outstanding_to(const struct outstanding *outstanding, uint64_t target)
{
    size_t count = 0;

    for (size_t i = 0; i < outstanding->count; i++)
        count += outstanding->requests[i].target == target;
    return count;
}
