/* Subnet management packets. The model answers for every device; SMInfo, traps and responses go up
 * to a host's kernel, with the hop pointer and return path that drivers/infiniband/core/smi.c
 * expects of the switches on the way. */
#include "fabric/directed.h"
#include "tests/kernel/fabric/fabric.h"

enum { PERMISSIVE = 0xffff, NOTICE_URGENT = 1, NOTICE_INFORMATIONAL = 4 };

static struct umad_smp *smp_in(struct hca_message *message)
{
    return (struct umad_smp *)message->payload;
}

static bool is_for_sm(const struct umad_smp *smp)
{
    return be16toh(smp->attr_id) == UMAD_SM_ATTR_SM_INFO || smp->method == UMAD_METHOD_TRAP ||
           smp->method == UMAD_METHOD_GET_RESP;
}

/* The host hears of a change before the SM hears the reply. */
static bool answer(struct fabric *fabric, struct port *entry, struct umad_smp *smp)
{
    bool is_set = smp->method == UMAD_METHOD_SET;

    if (!hardware_answer(&fabric->hardware, entry, smp))
        return false;
    if (is_set)
        adapters_update(fabric);
    return true;
}

void smps_answer_locally(struct fabric *fabric, struct port *host, struct hca_message *message)
{
    if (!answer(fabric, host, smp_in(message)))
        message->header.size = 0;
    adapters_deliver(fabric, host, message);
}

/* Fills in the return path. NULL if the SMP is lost. */
static struct port *travel_out(struct fabric *fabric, struct port *from, struct umad_smp *smp)
{
    struct umad_smp part = *smp;
    struct port *entry = NULL;

    part.hop_ptr = 0;
    for (part.hop_cnt = 1; part.hop_cnt <= smp->hop_cnt; part.hop_cnt++) {
        entry = hardware_follow(&fabric->hardware, from, &part);
        if (!entry)
            return NULL;
        smp->return_path[part.hop_cnt] = entry->number;
    }
    smp->hop_ptr = smp->hop_cnt;
    return entry;
}

static struct port *travel_back(struct fabric *fabric, struct port *from,
                                const struct umad_smp *smp)
{
    struct umad_smp reversed = *smp;

    reversed.hop_ptr = 0;
    for (unsigned hop = 1; hop <= smp->hop_cnt; hop++)
        reversed.initial_path[hop] = smp->return_path[smp->hop_cnt + 1 - hop];
    return hardware_follow(&fabric->hardware, from, &reversed);
}

static void carry_directed(struct fabric *fabric, struct port *from, struct hca_message *message)
{
    struct umad_smp *smp = smp_in(message);
    bool is_returning = be16toh(smp->status) & UMAD_SMP_DIRECTION;
    struct port *entry =
        is_returning ? travel_back(fabric, from, smp) : travel_out(fabric, from, smp);

    message->header.packet.slid = message->header.packet.dlid = PERMISSIVE;
    if (!entry)
        return;
    if (is_returning) {
        smp->hop_ptr = 1;
        adapters_deliver(fabric, entry, message);
    } else if (is_for_sm(smp) && port_is_end(entry)) {
        adapters_deliver(fabric, entry, message);
    } else if (answer(fabric, entry, smp)) {
        smp->hop_ptr = 1;
        adapters_deliver(fabric, from, message);
    }
}

static uint64_t trap_tid(const struct port *port)
{
    return htobe64(port->guid);
}

static void take_repress(struct fabric *fabric, const struct port *port, const struct umad_smp *smp)
{
    uint64_t key = field64(port->info, IB_PORT_MKEY_F);

    if (smp->tid == trap_tid(port) && (!key || be64toh(smp->mkey) == key))
        fabric->hardware.ports[port_index(fabric->hardware.fabric, port)].trap = 0;
}

static void carry_by_lid(struct fabric *fabric, const struct port *from,
                         struct hca_message *message)
{
    struct hca_packet *packet = &message->header.packet;
    struct umad_smp *smp = smp_in(message);
    struct port *to = hardware_forward(&fabric->hardware, from, packet->dlid, true);

    if (!to)
        return;
    if (smp->method == UMAD_METHOD_TRAP_REPRESS) {
        take_repress(fabric, to, smp);
    } else if (is_for_sm(smp)) {
        adapters_deliver(fabric, to, message);
    } else if (answer(fabric, to, smp)) {
        smp->status &= ~htobe16(UMAD_SMP_DIRECTION);
        *packet = (struct hca_packet){.slid = packet->dlid, .dlid = packet->slid};
        adapters_deliver(fabric, hardware_forward(&fabric->hardware, to, packet->dlid, true),
                         message);
    }
}

void smps_carry(struct fabric *fabric, struct port *from, struct hca_message *message)
{
    if (smp_in(message)->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
        carry_directed(fabric, from, message);
    else
        carry_by_lid(fabric, from, message);
}

static void write_notice(uint8_t *notice, const struct node *node, const struct port *port,
                         unsigned number)
{
    bool is_link_change = number == UMAD_SM_LINK_STATE_CHANGED_TRAP;

    set_field(notice, IB_NOTICE_IS_GENERIC_F, 1);
    set_field(notice, IB_NOTICE_TYPE_F, is_link_change ? NOTICE_URGENT : NOTICE_INFORMATIONAL);
    set_field(notice, IB_NOTICE_PRODUCER_F, node->type);
    set_field(notice, IB_NOTICE_TRAP_NUMBER_F, number);
    set_field(notice, IB_NOTICE_ISSUER_LID_F, port->lid);
    set_field(notice, is_link_change ? IB_NOTICE_DATA_LID_F : IB_NOTICE_DATA_144_LID_F, port->lid);
    if (!is_link_change)
        set_field(notice, IB_NOTICE_DATA_144_CAPMASK_F, field(port->info, IB_PORT_CAPMASK_F));
}

static void send_trap(struct fabric *fabric, const struct port *port, unsigned number)
{
    struct hca_message message = {
        {HCA_PACKET, .size = sizeof(struct umad_smp),
         .packet = {.slid = port->lid, .dlid = field(port->info, IB_PORT_SMLID_F)}}};
    struct umad_smp *trap = smp_in(&message);

    *trap = (struct umad_smp){.base_version = 1,
                              .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
                              .class_version = 1,
                              .method = UMAD_METHOD_TRAP,
                              .tid = trap_tid(port),
                              .attr_id = htobe16(UMAD_ATTR_NOTICE)};
    write_notice(trap->data, port_node(fabric->hardware.fabric, port), port, number);
    carry_by_lid(fabric, port, &message);
}

void smps_send_traps(struct fabric *fabric, uint64_t now_ms)
{
    const struct topology *topology = fabric->hardware.fabric;

    EACH_PORT(port, topology) {
        unsigned number = fabric->hardware.ports[port_index(topology, port)].trap;
        uint64_t *due = &fabric->trap_due[port_index(topology, port)];

        if (!number) {
            *due = 0;
        } else if (port->lid && now_ms >= *due) {
            *due = now_ms + TRAP_REPEAT_MS;
            send_trap(fabric, port, number);
        }
    }
}
