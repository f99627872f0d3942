#include "smd/control/device_status.h"

#include "base/json.h"
#include "fabric/pkey_table.h"
#include "fabric/refusals.h"
#include "smd/control/status.h"

enum { REFUSALS_LISTED = 32 };

static json_t *list_refusals(const struct topology *topology)
{
    json_t *list = json_array();

    EACH_NODE(node, topology)
        EACH_REFUSAL(refusal, node)
    if (json_array_size(list) < REFUSALS_LISTED && refusal_speaks_for_its_kind(node, refusal))
        json_array_append_new(
            list, json_pack("{so si so si sb so}", "node_guid", json_guid(node->guid), "port",
                            refusal->port, "attribute", json_printable(refusal->what), "status",
                            refusal->status, "critical", refusal->is_critical, "text",
                            json_printable(refusal_text(topology, node, refusal).text)));
    return list;
}

void device_status_add(const struct subnet *subnet, bool is_master, json_t *status)
{
    struct error note;

    json_object_set_new(status, "refusals",
                        subnet ? list_refusals(subnet->topology) : json_array());
    /* The master has it among the policy's warnings. */
    if (subnet && !is_master && subnet->port_flags & PORT_INDEX0_WAITS &&
        pkey_index0_note(subnet->topology, &note))
        status_warn(status, "%s", note.text);
}
