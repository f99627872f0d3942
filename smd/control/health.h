/* The answer to "health", as its parts build it. There is one problem for each cause. */
#pragma once

#include "smd/control/queries.h"

struct health {
    struct snapshot *snapshot; /* borrowed; NULL without a subnet */
    json_t *problems[SEVERITY_CRITICAL + 1];
    size_t counts[SEVERITY_CRITICAL + 1];
};

/* All borrowed. */
struct problem {
    enum severity severity;
    const char *kind;
    const char *affects, *advice; /* NULL where there is nothing to say */
    const struct port *at;        /* may be NULL */
};

/* Lends the problem's JSON, to add to. That is NULL once too many have been listed. */
json_t *health_add(struct health *health, struct problem problem, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Ports whose links are up, and which no SM has made Active. */
void health_add_unconfigured(struct health *health, json_t *status);

/* These need the snapshot. */
void health_add_findings(struct health *health);
/* Drains, cables that differ from the plan or from the rest, and adapters that were swapped. */
void health_add_cabling(struct health *health);
