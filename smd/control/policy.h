/* The commands about the policy and the tenants' partitions, and their part of the status. */
#pragma once

#include "smd/control/status.h"
#include "smd/policy/manager.h"

/* A status section. */
void policy_manager_add_status(void *manager, json_t *status);
