/* The links of a subnet, in the format of OpenSM's opensm-subnet.lst. */
#pragma once

#include <stdio.h>

#include "fabric/subnet.h"

/* One line for each end of each link. */
void subnet_lst_write(FILE *file, const struct subnet *subnet);
/* It changes when that text would, and costs far less. */
uint64_t subnet_lst_digest(const struct subnet *subnet);
