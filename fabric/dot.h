/* The cabling as a Graphviz graph. */
#pragma once

#include <stdio.h>

#include "fabric/topology.h"

void dot_write(FILE *out, const struct topology *topology);
