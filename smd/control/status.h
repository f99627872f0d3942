/* The command "status". */
#pragma once

#include "smd/cluster/cluster.h"
#include "smd/control/control.h"

/* Lets another part add members of its own to the reply, and sentences to its "warnings". */
struct status_section {
    void (*add)(void *context, json_t *status);
    void *context;
};

/* Its context. All borrowed, but its owner frees `sections.items`. */
struct status_sources {
    const struct cluster *cluster;
    const struct sweeper *sweeper;
    const struct state *state;
    const struct smps *smps;
    VECTOR(struct status_section) sections;
};

/* The caller owns the result. */
json_t *status_describe(const struct status_sources *sources);

/* For sections. */
void status_warn(json_t *status, const char *format, ...) __attribute__((format(printf, 2, 3)));
