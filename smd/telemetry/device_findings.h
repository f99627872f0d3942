/* Findings about devices rather than links: odd firmware, and no congestion control. */
#pragma once

#include "smd/telemetry/findings.h"

void device_findings_add(const struct topology *topology, findings *found);
