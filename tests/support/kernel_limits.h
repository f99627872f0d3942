/* For the models of the kernel. These numbers are kept apart from the product's, so that a wrong
 * one there fails a test. */
#pragma once

#include <limits.h>

#include <infiniband/umad_types.h>

/* How many requests of one agent may await a reply. Later ones wait in a backlog, unsent and with
 * no timer (get_sol_fc_max_outstanding and is_solicited_fc_mad, in Linux's core/mad.c). */
static inline unsigned kernel_request_limit(unsigned mgmt_class)
{
    switch (mgmt_class) {
    case UMAD_CLASS_SUBN_LID_ROUTED:
    case UMAD_CLASS_SUBN_DIRECTED_ROUTE:
        return 128;
    case UMAD_CLASS_SUBN_ADM:
        return 16;
    default:
        return UINT_MAX;
    }
}
