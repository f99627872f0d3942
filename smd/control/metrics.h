/* What the two halves of the query "metrics" share. Names are given without "smd_". */
#pragma once

#include "smd/control/queries.h"

/* query_metrics.c. Each `text` is printable, so it holds no newline. */
void metric_declare(FILE *out, const char *name, const char *help);
void metric_quote(FILE *out, const char *text);
void metric_write(FILE *out, const char *name, const char *label, const char *text, double value);

/* metrics_fabric.c: problems, ports and jobs. */
enum metered_ports { EVERY_PORT, TROUBLED_PORTS, NO_PORTS };
void metrics_write_fabric(FILE *out, struct snapshot *snapshot, const struct job_history *jobs,
                          enum metered_ports ports);
