/* A running job, as routing sees it, and what its collectives can expect. */
#pragma once

#include <stdint.h>

#include "base/alloc.h"

struct job_ports {
    uint64_t id; /* never used again; a job that started later has a higher one */
    size_t ranks, rails;
    uint64_t *guids; /* of ports, at [rail * ranks + rank]; 0 where a host has no such rail */
};

/* Whoever owns the list frees it, and each job's `guids`. */
typedef VECTOR(struct job_ports) job_ports_list;

enum collective { COLLECTIVE_RING, COLLECTIVE_ALL_TO_ALL, COLLECTIVE_BUTTERFLY, COLLECTIVES };

/* Shares of line rate, from 0 to 1. */
struct job_shares {
    double of[COLLECTIVES];
};
