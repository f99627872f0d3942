/* The cabling as the files that Slurm's topology plug-ins read.
 *
 * A host (hosts.h) is listed once, under the switch of its first adapter. Switches that join the
 * same things are listed once too. */
#pragma once

#include <stdio.h>

#include "base/text.h"
#include "fabric/topology.h"

enum slurm_format {
    SLURM_TREE,  /* topology.conf for topology/tree */
    SLURM_BLOCK, /* topology.conf for topology/block */
    SLURM_YAML,  /* topology.yaml, with both */
};

/* All borrowed. */
struct slurm_request {
    enum slurm_format format;
    const text_list *nodes;      /* the only hosts to list, as Slurm spells them; NULL for all */
    const struct topology *live; /* optional: hosts that it lacks are named in a comment */
};

void slurm_write(FILE *out, const struct topology *topology, const struct slurm_request *request);
