/* What the rows in this folder name, apart from their plans. */
#pragma once

#include "fabric/topology.h"

enum { FEATURES_ATTRIBUTE = 0xffe0, TUNING_ATTRIBUTE = 0xffe1, TUNING_RECORD = 0xffe2 };

bool offers_tuning(const struct topology *topology, const struct port *port);
