/* A plan of the cables, as installers work from it: a CSV with a device and a port at both ends of
 * each. UFM's NDT files are such plans. */
#pragma once

#include <stdio.h>

#include "fabric/topology.h"

enum { LARGEST_CABLE_PLAN = 8 << 20, MOST_PLANNED_CABLES = 200000 };

struct planned_end {
    struct label device; /* a director's chip is "core/L06/U2", and an adapter "gpu1 mlx5_0" */
    unsigned port;       /* 0 for whichever port an adapter has */
    uint64_t guid;       /* of the node, if the plan gives that; it then counts, and not the name */
};

struct planned_cable {
    struct planned_end ends[2];
};

struct cable_plan {
    VECTOR(struct planned_cable) cables;
};

/* The caller frees each result, which is NULL on failure; the error names the line. */
struct cable_plan *cable_plan_parse(const char *text, struct error *error);
/* Several files make one plan. */
struct cable_plan *cable_plan_read(char *const *paths, size_t count, struct error *error);
/* Accepts NULL. */
void cable_plan_free(struct cable_plan *plan);

/* As text that cable_plan_parse reads. The caller frees it. */
char *cable_plan_format(const struct cable_plan *plan);

/* A name as plans hold it: printable, with no space around it and one between its words. */
struct label plan_name(const char *text);
