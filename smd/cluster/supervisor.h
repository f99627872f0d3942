/* Tells systemd that this member is up, what state it is in, and that its loop still turns. */
#pragma once

#include "smd/cluster/cluster.h"

struct supervisor;

/* NULL unless systemd is listening. */
struct supervisor *supervisor_new(struct loop *loop, struct cluster *cluster);
void supervisor_free(struct supervisor *supervisor);
