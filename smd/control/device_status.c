#include "smd/control/device_status.h"

#include "fabric/pkey_table.h"
#include "smd/control/status.h"

void device_status_add(const struct subnet *subnet, bool is_master, json_t *status)
{
    struct error note;

    /* The master has it among the policy's warnings. */
    if (subnet && !is_master && pkey_index0_note(subnet->topology, &note))
        status_warn(status, "%s", note.text);
}
