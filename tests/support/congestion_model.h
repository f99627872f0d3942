/* The agents of Annex A10's congestion control, for the strict model. They read a Set by libibmad's
 * fields, as `ibccquery` and `ibccconfig` do. There is one such fabric at a time. */
#pragma once

#include "tests/support/hardware.h"

enum { MODEL_CCT_BLOCKS = 2 };

struct congestion_agent {
    uint8_t setting[IB_CC_DATA_SZ], table[MODEL_CCT_BLOCKS][IB_CC_DATA_SZ];
    unsigned table_blocks;
    uint64_t key; /* a Set without it is dropped */
    bool is_absent, forgets_sets;
    unsigned gets, sets; /* that arrived */
};

void congestion_model_install(struct hardware *hardware);
struct congestion_agent *congestion_agent_of(const struct port *end);
