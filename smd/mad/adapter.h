/* Choosing the local port. Nothing is opened here. */
#pragma once

#include <infiniband/umad.h>

#include "base/error.h"

struct adapter_port {
    char device[UMAD_CA_NAME_LEN];
    int number;
    uint64_t guid;
    /* A multi-plane adapter has QP0 on `device`, with a port for each plane, and QP1 on this one.
     */
    char general_device[UMAD_CA_NAME_LEN]; /* otherwise empty */
    int general_number;
    unsigned planes;
};

/* With `guid` 0, takes the first InfiniBand port that has a link, or else the first at all. With
 * `simulated`, fails unless the adapter is ibsim's. A failure says what to do. */
bool adapter_choose(uint64_t guid, bool simulated, struct adapter_port *chosen,
                    struct error *error);
