/* Makes the devices of the strict model NVIDIA's, with GeneralInfo and MlnxExtPortInfo. There is
 * one such fabric at a time. */
#pragma once

#include "fabric/nvidia.h"
#include "tests/support/hardware.h"

struct nvidia_device {
    uint64_t capabilities; /* 1 << enum nvidia_capability */
    unsigned firmware[3];
    bool lacks_general_info; /* it refuses the attribute */
    bool runs_fdr10;
    enum special_port special;
    unsigned gets; /* of the two attributes */
};

/* Switches start as Quantum, with adaptive routing, and adapters as ConnectX-6, with
 * virtualization. Other vendor attributes go to whichever `answers_vendor` was there before. */
void nvidia_model_install(struct hardware *hardware);
struct nvidia_device *nvidia_model_of(const struct node *node);
