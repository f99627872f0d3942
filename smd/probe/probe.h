/* Asks a sample of the fabric's devices, with Gets alone, whether they behave as smd expects where
 * no specification says so. checks.def lists the questions. */
#pragma once

#include <jansson.h>

#include "fabric/subnet.h"
#include "smd/mad/smp.h"

struct prober;

/* Borrows the loop and `smps`. */
struct prober *prober_new(struct loop *loop, struct smps *smps, uint64_t own_guid);
/* A probe under way ends with a NULL report. */
void prober_free(struct prober *prober);

/* The callee owns the report. */
typedef void probe_done(void *context, json_t *report);
/* Probes a few devices of each kind, or `only` that node of the subnet. False, without a call to
 * `done`, if another probe is under way or this port is not in the subnet. */
bool prober_start(struct prober *prober, const struct subnet *subnet, const struct node *only,
                  probe_done *done, void *context, struct error *error);
