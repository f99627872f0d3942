/* The cabling as a topology.conf for Slurm's topology/tree.
 *
 * A host is known by the first word of its adapters' descriptions, and is listed once, under the
 * switch of its first adapter. Switches that join the same things are listed once too. */
#pragma once

#include <stdio.h>

#include "fabric/topology.h"

void slurm_write(FILE *out, const struct topology *topology);
