/* PathRecord. Private to sa/. */
#pragma once

#include <infiniband/umad_sa.h>

#include "fabric/subnet.h"

enum { PATH_RECORD_SIZE = 64 };

/* Answers a Get from `requester` into `record`, and returns an SA status. */
unsigned path_get(const struct subnet *subnet, const struct port *requester,
                  const struct umad_sa_packet *request, uint8_t *record);
