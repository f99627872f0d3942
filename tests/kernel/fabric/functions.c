/* Virtual functions, as further adapters of the module. Like those of mlx5 they have no QP0, and
 * are reached only by packets with a GRH. */
#include <endian.h>

#include "tests/kernel/fabric/fabric.h"
#include "tests/support/vport_model.h"

enum { DGID_GUID_AT = 32 };

static const struct vport_function *function_of(const struct fabric *fabric, unsigned number)
{
    return &vport_model_of(fabric->hosts[number])->functions[fabric->vport_indexes[number]];
}

void functions_start(struct fabric *fabric, struct port *host, unsigned index, bool shares_lid)
{
    unsigned number = fabric->host_count++;

    if (!fabric->hardware.has_virtual_lid)
        vport_model_install(&fabric->hardware);
    fabric->hosts[number] = host;
    fabric->vport_indexes[number] = index;
    vport_model_start(host, index, 0x0200000000001000 + number)->shares_lid = shares_lid;
}

void functions_describe(const struct fabric *fabric, unsigned number, struct hca_port *port)
{
    const struct vport_function *function = function_of(fabric, number);

    port->node_guid = port->guid = function->guid;
    port->capabilities &= ~CAP_IS_SM;
    port->reregisters = function->reregisters;
    port->reports_sm_change = false;
    port->needs_grh = true;
    port->lid = vport_model_lid(fabric->hosts[number], fabric->vport_indexes[number]);
    port->lmc = 0;
    port->state = function->state;
    memset(port->pkeys, 0, sizeof(port->pkeys));
    memcpy(port->pkeys, function->pkeys, sizeof(function->pkeys));
}

bool functions_is_addressed(const struct fabric *fabric, unsigned number,
                            const struct hca_packet *packet)
{
    const struct hca_port *port = &fabric->told[number];
    uint64_t guid;

    memcpy(&guid, packet->grh + DGID_GUID_AT, sizeof(guid));
    return fabric->vport_indexes[number] && port->state == PORT_ACTIVE && packet->has_grh &&
           packet->dlid == port->lid && be64toh(guid) == port->guid;
}
