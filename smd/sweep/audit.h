/* The light sweep: what to look at when nothing is known to have changed. Private to sweep/. */
#pragma once

#include "fabric/policy.h"
#include "smd/sweep/survey.h"

/* Where each rotation goes on from. Zero to start. */
struct audit {
    size_t next_adapter, next_switch, sweeps;
};

/* Checks every switch. In rotation it also reads adapters' ports, which shows a new SM whose trap
 * was lost, and puts switches in doubt, so that their cables and tables, and their
 * hosts' tables, are read back. */
void audit_plan(struct audit *audit, struct topology *known, struct survey_plan *plan);

/* The time between light sweeps: `wanted`, or less if an M_Key's lease needs that. `known` may be
 * NULL. */
millis audit_interval(millis wanted, const struct policy *policy, const struct topology *known);

/* Whether a survey has left all as it was, with nothing in doubt. The two have the same cabling. */
bool audit_found_nothing(const struct topology *known, const struct topology *found);
