/* Cables that do not fit the rest of a tree, because they join two switches of one level. */
#pragma once

#include "fabric/topology.h"

/* One end of each. There are none on a fabric that is no tree. The caller frees `items`. */
typedef VECTOR(const struct port *) misfit_list;
misfit_list misfits_find(const struct topology *topology);
