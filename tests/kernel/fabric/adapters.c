/* The hosts' side of the fabric: their ports' state, and the data that they send. */
#include <err.h>
#include <errno.h>
#include <unistd.h>

#include "fabric/pkeys.h"
#include "tests/kernel/fabric/fabric.h"

#define LINK_LOCAL_PREFIX 0xfe80000000000000

static void write_message(const struct fabric *fabric, const struct hca_message *message)
{
    if (write(fabric->channel, message, sizeof(message->header) + message->header.size) < 0)
        err(1, "cannot write to the module");
}

/* Half of the adapters stay silent about a new SM, so that only ClientReregister tells them. */
static void describe(const struct fabric *fabric, unsigned number, struct hca_port *out)
{
    const struct topology *topology = fabric->hardware.fabric;
    const struct port *port = fabric->hosts[number];

    memset(out, 0, sizeof(*out));
    out->node_guid = port_node(topology, port)->guid;
    out->guid = port->guid;
    out->prefix = field64(port->info, IB_PORT_GID_PREFIX_F) ?: LINK_LOCAL_PREFIX;
    out->capabilities = field(port->info, IB_PORT_CAPMASK_F);
    out->reregisters = fabric->hardware.ports[port_index(topology, port)].reregisters;
    out->lid = port->lid;
    out->lmc = port->lmc;
    out->sm_lid = field(port->info, IB_PORT_SMLID_F);
    out->sm_sl = field(port->info, IB_PORT_SMSL_F);
    out->state = port->state;
    out->physical_state = field(port->info, IB_PORT_PHYS_STATE_F);
    out->mtu_cap = field(port->info, IB_PORT_MTU_CAP_F);
    out->mtu = port->mtu;
    out->vl_cap = field(port->info, IB_PORT_VL_CAP_F);
    out->subnet_timeout = field(port->info, IB_PORT_SUBN_TIMEOUT_F);
    out->reports_sm_change = number % 2;
    EACH_PKEY(held, topology, port)
        out->pkeys[held.index] = held.pkey;
    if (fabric->vport_indexes[number])
        functions_describe(fabric, number, out);
}

void adapters_update(struct fabric *fabric)
{
    static struct hca_message message = {{.kind = HCA_PORT}};

    for (unsigned number = 0; number < fabric->host_count; number++) {
        struct hca_port *now = &message.header.port;

        describe(fabric, number, now);
        if (memcmp(now, &fabric->told[number], sizeof(*now)) == 0)
            continue;
        fabric->told[number] = *now;
        message.header.adapter = number;
        write_message(fabric, &message);
    }
}

void adapters_deliver(struct fabric *fabric, const struct port *to, struct hca_message *message)
{
    for (unsigned number = 0; number < fabric->host_count; number++)
        if (fabric->hosts[number] == to && !fabric->vport_indexes[number]) {
            message->header.adapter = number;
            write_message(fabric, message);
        }
}

static void deliver_data(struct fabric *fabric, const struct port *to, struct hca_message *message)
{
    const struct hca_packet *packet = &message->header.packet;
    bool is_multicast = packet->destination_qp == HCA_MULTICAST_QP, is_taken = false;

    for (unsigned number = 0; number < fabric->host_count; number++)
        if (fabric->hosts[number] == to && fabric->vport_indexes[number] &&
            (is_multicast || functions_is_addressed(fabric, number, packet))) {
            message->header.adapter = number;
            write_message(fabric, message);
            is_taken = true;
        }
    if (is_multicast || (!is_taken && (unsigned)(packet->dlid - to->lid) < 1U << to->lmc))
        adapters_deliver(fabric, to, message);
}

static void carry_data(struct fabric *fabric, const struct port *from, struct hca_message *message)
{
    const struct hca_packet *packet = &message->header.packet;
    const struct topology *topology = fabric->hardware.fabric;
    unsigned *copies = NEW_ARRAY(unsigned, topology->ports.count);

    hardware_send(
        &fabric->hardware, from,
        &(struct data_packet){packet->dlid, packet->pkey, packet->sl, message->header.size},
        copies);
    EACH_PORT(port, topology)
        while (copies[port_index(topology, port)]--)
            deliver_data(fabric, port, message);
    free(copies);
}

static void take(struct fabric *fabric, struct hca_message *message)
{
    struct port *host = fabric->hosts[message->header.adapter];

    if (message->header.kind == HCA_IS_SM) {
        hardware_set_is_sm(&fabric->hardware, host, message->header.is_sm);
        adapters_update(fabric);
    } else if (message->header.kind == HCA_LOCAL_SMP) {
        smps_answer_locally(fabric, host, message);
    } else if (message->header.packet.source_qp == 0) {
        smps_carry(fabric, host, message);
    } else {
        carry_data(fabric, host, message);
    }
}

void adapters_serve(struct fabric *fabric)
{
    static struct hca_message message;

    while (read(fabric->channel, &message, sizeof(message)) > 0)
        take(fabric, &message);
    if (errno != EAGAIN)
        err(1, "cannot read from the module");
}
