/* The fabric, between the members' kernels and the devices. */
#include <sys/param.h>

#include <utlist.h>

#include "fabric/pkeys.h"
#include "tests/support/fabrics.h"
#include "tests/support/world_internal.h"

enum { VL15_BUFFERS = 12 };

static struct site *site_at(struct world *world, const struct port *end)
{
    for (struct site *site = world->sites; site < world->sites + world->site_count; site++)
        if (site->hardware_port == end && site->member)
            return site;
    return NULL;
}

static bool is_lost(struct world *world, bool crosses_links)
{
    return crosses_links && world->loss_percent &&
           test_random(&world->dice, 100) < world->loss_percent;
}

static void reach_kernel(struct world *world, struct packet *packet)
{
    struct site *site = site_at(world, packet->port);

    if (site)
        world_kernel_receive(site, packet);
}

static void travel_back(struct world *world, struct packet *packet)
{
    struct umad_smp route = *(struct umad_smp *)packet->bytes->bytes;

    route.hop_ptr = 0;
    if (hardware_follow(&world->hardware, packet->port, &route) && !is_lost(world, route.hop_cnt))
        reach_kernel(world, packet);
}

/* The sender's site rides in the TID's upper half, as the kernel's agent does. */
static void send_back(struct world *world, const struct umad_smp *reply, millis when)
{
    world->post_directed(
        world, (struct packet){
                   when, travel_back, .port = world->sites[be64toh(reply->tid) >> 32].hardware_port,
                   .address = {.lid = PERMISSIVE_LID}, .bytes = blob_copy(reply, sizeof(*reply))});
}

static void reach_device(struct world *world, struct packet *packet)
{
    struct umad_smp *smp = (struct umad_smp *)packet->bytes->bytes;
    struct port *entry = hardware_follow(&world->hardware, packet->port, smp);
    bool is_for_sm =
        be16toh(smp->attr_id) == UMAD_SM_ATTR_SM_INFO || smp->method == UMAD_METHOD_TRAP;

    world_check_right_to_write(world, &world->sites[be64toh(smp->tid) >> 32], packet->term);
    if (!entry || is_lost(world, smp->hop_cnt))
        return;
    packet->port = port_end(world->hardware.fabric, entry);
    if (is_for_sm && site_at(world, packet->port)) {
        if (world->polls_name_no_sender && smp->method == UMAD_METHOD_GET)
            set_field64(smp->data, IB_SMINFO_GUID_F, 0);
        smp->hop_ptr = smp->hop_cnt + 1;
        reach_kernel(world, packet);
    } else if (smp->method != UMAD_METHOD_TRAP && hardware_answer(&world->hardware, entry, smp)) {
        send_back(world, smp, world->now);
    }
}

static uint64_t trap_tid(const struct port *port)
{
    return htobe64((uint64_t)port->lid << 32 | port->lid);
}

static void take_repress(struct world *world, const struct port *port, const struct umad_smp *smp)
{
    uint64_t key = field64(port->info, IB_PORT_MKEY_F);

    if (smp->tid == trap_tid(port) && (!key || be64toh(smp->mkey) == key))
        world->hardware.ports[port_index(world->hardware.fabric, port)].trap = 0;
}

static uint16_t pkey_at(const struct topology *fabric, const struct port *port, unsigned index)
{
    const uint8_t *block = port_pkey_block(fabric, port, index / PKEYS_PER_BLOCK);

    return block ? pkey_in_block(block, index % PKEYS_PER_BLOCK) : 0;
}

static uint16_t index_of(const struct topology *fabric, const struct port *port, uint16_t pkey)
{
    EACH_PKEY(held, fabric, port)
        if (!((held.pkey ^ pkey) & ~PKEY_FULL))
            return held.index;
    return 0;
}

/* Leaves the address as its receiver sees it. */
static struct port *travel_as_data(struct world *world, const struct port *from,
                                   ib_mad_addr_t *address)
{
    uint16_t pkey = pkey_at(world->hardware.fabric, from, address->pkey_index);
    struct port *to =
        hardware_carry(&world->hardware, from, be16toh(address->lid), pkey, address->sl);

    address->pkey_index = to ? index_of(world->hardware.fabric, to, pkey) : 0;
    return to;
}

static void reach_lid(struct world *world, struct packet *packet);

static void reach_congestion_agent(struct world *world, const struct port *from,
                                   const struct packet *packet)
{
    struct umad_packet mad = *(const struct umad_packet *)packet->bytes->bytes;

    world_check_right_to_write(world, site_at(world, from) ?: world->sites, packet->term);
    if (world->hardware.answers_congestion &&
        world->hardware.answers_congestion(packet->port, &mad))
        world_post(world, (struct packet){world->now + 1, reach_lid, .port = packet->port,
                                          .address = packet->address,
                                          .bytes = blob_copy(&mad, sizeof(mad))});
}

static void reach_performance_agent(struct world *world, struct packet *packet)
{
    struct blob *bytes = blob_copy(packet->bytes->bytes, packet->bytes->size);
    struct umad_packet *reply = (struct umad_packet *)bytes->bytes;

    world->answers_counters(packet->port, reply);
    reply->mad_hdr.method = UMAD_METHOD_GET_RESP;
    world_post(world, (struct packet){world->now + 1, reach_lid, .port = packet->port,
                                      .address = packet->address, .bytes = bytes});
}

static void reach_lid(struct world *world, struct packet *packet)
{
    const struct umad_hdr *header = (const void *)packet->bytes->bytes;
    bool is_smp = header->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED;
    const struct port *from = packet->port;

    packet->port =
        is_smp ? hardware_forward(&world->hardware, from, be16toh(packet->address.lid), true)
               : travel_as_data(world, from, &packet->address);
    packet->address.lid = htobe16(packet->source_lid ?: from->lid);
    if (!packet->port || is_lost(world, is_smp && packet->port != from))
        return;
    if (header->method == UMAD_METHOD_TRAP_REPRESS)
        take_repress(world, packet->port, (const void *)header);
    else if (header->mgmt_class == UMAD_CLASS_CONG_MGMT && !mad_is_response(header))
        reach_congestion_agent(world, from, packet);
    else if (header->mgmt_class == UMAD_CLASS_PERF_MGMT && !mad_is_response(header) &&
             world->answers_counters)
        reach_performance_agent(world, packet);
    else if (header->mgmt_class == UMAD_CLASS_SUBN_ADM && world->host_receives &&
             (mad_is_response(header) || header->method == UMAD_METHOD_REPORT) &&
             header->method != UMAD_METHOD_REPORT_RESP)
        world->host_receives(world->host_context, packet->port,
                             &(struct mad){packet->address, 0, packet->bytes->size, header});
    else
        reach_kernel(world, packet);
}

static struct packet packet_to_sa(struct world *world, const struct port *host, const void *mad,
                                  size_t size)
{
    unsigned lid = world->hardware.ports[port_index(world->hardware.fabric, host)].sa_lid;

    return (struct packet){
        world->now + 1, reach_lid, .port = (struct port *)host,
        .address = {.qpn = htobe32(1),
                    .lid = htobe16((uint16_t)lid),
                    .sl = (uint8_t)field(host->info, IB_PORT_SMSL_F),
                    .pkey_index = index_of(world->hardware.fabric, host, PKEY_DEFAULT)},
        .bytes = blob_copy(mad, size)};
}

void world_ask_sa(struct world *world, const struct port *host, const void *mad, size_t size)
{
    world_post(world, packet_to_sa(world, host, mad, size));
}

void world_ask_sa_with_grh(struct world *world, const struct port *host, unsigned lid,
                           struct gid gid, const void *mad)
{
    struct packet packet = packet_to_sa(world, host, mad, MAD_SIZE);

    packet.source_lid = (uint16_t)lid;
    packet.address.grh_present = true;
    gid_write(packet.address.gid, gid);
    world_post(world, packet);
}

void world_repeat_traps(struct world *world)
{
    EACH_PORT(port, world->hardware.fabric) {
        unsigned number = world->hardware.ports[port_index(world->hardware.fabric, port)].trap;
        struct umad_smp trap = {1,
                                UMAD_CLASS_SUBN_LID_ROUTED,
                                1,
                                UMAD_METHOD_TRAP,
                                .tid = trap_tid(port),
                                .attr_id = htobe16(UMAD_ATTR_NOTICE)};

        if (!number || !port->lid)
            continue;
        set_field(trap.data, IB_NOTICE_IS_GENERIC_F, 1);
        set_field(trap.data, IB_NOTICE_TRAP_NUMBER_F, number);
        set_field(trap.data, IB_NOTICE_ISSUER_LID_F, port->lid);
        world_post(world,
                   (struct packet){world->now, reach_lid, .port = port,
                                   .address = {.lid = htobe16(field(port->info, IB_PORT_SMLID_F))},
                                   .bytes = blob_copy(&trap, sizeof(trap))});
    }
}

static size_t smps_bound_for(struct world *world, struct port *from, const struct umad_smp *smp)
{
    const struct port *target = hardware_follow(&world->hardware, from, smp);
    const struct packet *packet;
    size_t count = 0;

    DL_FOREACH(world->packets, packet) {
        const struct port *other =
            target && packet->arrive == reach_device && packet->port == from
                ? hardware_follow(&world->hardware, from, (const void *)packet->bytes->bytes)
                : NULL;

        count += other && other->node == target->node;
    }
    return count;
}

static void send_directed(struct site *site, struct umad_smp smp, millis term, millis when)
{
    struct world *world = site->world;

    if (smp.method == UMAD_METHOD_GET_RESP) {
        if (smp.hop_ptr != smp.hop_cnt + 1 || !(be16toh(smp.status) & UMAD_SMP_DIRECTION))
            hardware_note_misuse(&world->hardware,
                                 "a directed reply that Linux would not transmit");
        send_back(world, &smp, when + 1);
        return;
    }
    if (smp.hop_cnt && smps_bound_for(world, site->hardware_port, &smp) >= VL15_BUFFERS) {
        world->vl15_drops++;
        return;
    }
    smp.tid = htobe64((uint64_t)(site - world->sites) << 32 | (uint32_t)be64toh(smp.tid));
    world->post_directed(world, (struct packet){when + 1, reach_device, .port = site->hardware_port,
                                                .term = term, .address = {.lid = PERMISSIVE_LID},
                                                .bytes = blob_copy(&smp, sizeof(smp))});
}

void world_transmit(struct site *site, const ib_mad_addr_t *to, const void *bytes, size_t size,
                    millis term, millis when)
{
    if (((const struct umad_hdr *)bytes)->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
        send_directed(site, *(const struct umad_smp *)bytes, term, when);
    else
        world_post(site->world,
                   (struct packet){when + 1, reach_lid, .port = site->hardware_port, .term = term,
                                   .address = *to, .bytes = blob_copy(bytes, size)});
}
