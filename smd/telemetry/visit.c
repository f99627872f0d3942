#include "smd/telemetry/visit.h"

#include <math.h>

#include "fabric/pkeys.h"
#include "fabric/vl_map.h"
#include "smd/telemetry/cables.h"

/* In the performance agent's ClassPortInfo. */
enum {
    OFFERS_EXTENDED = 1 << 9 | 1 << 10,
    OFFERS_WAIT = 1 << 12,
    OFFERS_2_ALL_EXTENDED = 1 << 1,
};

enum {
    ALL_COUNTERS = (1 << COUNTERS) - 1,
    TRAFFIC_COUNTERS =
        1 << TRANSMIT_BYTES | 1 << RECEIVE_BYTES | 1 << TRANSMIT_PACKETS | 1 << RECEIVE_PACKETS,
};

static const uint16_t attributes[] = {
    [STAGE_ABILITIES] = UMAD_ATTR_CLASS_PORT_INFO,
    [STAGE_NARROW] = IB_GSI_PORT_COUNTERS,
    [STAGE_WIDE] = IB_GSI_PORT_COUNTERS_EXT,
    [STAGE_CLEAR] = IB_GSI_PORT_COUNTERS,
};

static const struct topology *topology_of(const struct visit *visit)
{
    return visit->parts->subnet->topology;
}

static const struct port *next_port(const struct topology *topology, const struct node *node,
                                    unsigned after)
{
    for (unsigned number = after + 1; number <= node->last_port; number++) {
        const struct port *port = node_port(topology, node, number);

        if (port->peer != NONE && port->state == PORT_ACTIVE && port_end(topology, port)->lid)
            return port;
    }
    return NULL;
}

static void begin_port(struct visit *visit)
{
    unsigned abilities = visit->tallies->abilities;

    visit->reading = (struct reading){0};
    if (!(abilities & ABILITY_KNOWN))
        visit->stage = STAGE_ABILITIES;
    else
        visit->stage = abilities & ABILITY_WIDE_ALL ? STAGE_WIDE : STAGE_NARROW;
}

static bool move_on(struct visit *visit)
{
    visit->port = next_port(topology_of(visit), visit->node, visit->port->number);
    begin_port(visit);
    return visit->port;
}

bool visit_begin(struct visit *visit, struct visit_parts *parts, const struct node *node)
{
    const struct port *port = next_port(parts->subnet->topology, node, 0);

    if (!port || node_is_aggregator(node))
        return false;
    *visit =
        (struct visit){parts, node, port,
                       .tallies = tallies_unpack(tallies_record(parts->replica, node->guid), node)};
    begin_port(visit);
    return true;
}

void visit_compose(const struct visit *visit, ib_mad_addr_t *to, struct umad_packet *query)
{
    const struct topology *topology = topology_of(visit);
    const struct port *own = topology_find_port(topology, visit->parts->own_guid);
    uint8_t *attribute = (uint8_t *)query + IB_PC_DATA_OFFS;

    /* Other ports may be limited members of the default partition, so the query needs the full key.
     */
    *to =
        (ib_mad_addr_t){.qpn = htobe32(1),
                        .qkey = htobe32(UMAD_QKEY),
                        .lid = htobe16(port_end(topology, visit->port)->lid),
                        .pkey_index = own ? port_full_pkey_index(topology, own, PKEY_DEFAULT) : 0};
    if (own)
        to->sl = vl_map_path_sl(&visit->parts->subnet->routing, topology, own,
                                port_end(topology, visit->port));
    *query = (struct umad_packet){{
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = UMAD_CLASS_PERF_MGMT,
        .class_version = 1,
        .method = visit->stage == STAGE_CLEAR ? UMAD_METHOD_SET : UMAD_METHOD_GET,
        .attr_id = htobe16(attributes[visit->stage]),
    }};
    if (visit->stage != STAGE_ABILITIES)
        set_field(attribute, IB_PC_PORT_SELECT_F, visit->port->number);
    if (visit->stage == STAGE_CLEAR) {
        set_field(attribute, IB_PC_COUNTER_SELECT_F, reading_nearly_full(&visit->reading) & 0xffff);
        set_field(attribute, IB_PC_COUNTER_SELECT2_F, reading_nearly_full(&visit->reading) >> 16);
    }
}

bool visit_expects(const struct visit *visit, const struct umad_packet *reply)
{
    return reply->mad_hdr.method == UMAD_METHOD_GET_RESP &&
           be16toh(reply->mad_hdr.attr_id) == attributes[visit->stage];
}

static unsigned read_abilities(const uint8_t *info)
{
    uint32_t offers = field(info, IB_CPI_CAPMASK_F);
    bool wide = offers & OFFERS_EXTENDED;

    return ABILITY_KNOWN | (offers & OFFERS_WAIT ? ABILITY_WAIT : 0) |
           (wide ? ABILITY_WIDE_TRAFFIC : 0) |
           (wide && field(info, IB_CPI_CAPMASK2_F) & OFFERS_2_ALL_EXTENDED ? ABILITY_WIDE_ALL : 0);
}

/* Both ends count a flap, and the sweeps may have seen it too. */
static bool flap_is_news(const struct visit *visit, millis now)
{
    const struct visit_parts *parts = visit->parts;

    return visit->port < port_peer(topology_of(visit), visit->port) &&
           lroundf(cable_downs(parts->replica, topology_of(visit), visit->port, now)) <
               parts->settings->link_flap_limit;
}

static void report(struct visit *visit, const struct tally *tally, unsigned raised)
{
    const struct topology *topology = topology_of(visit);
    char words[128];

    if (visit->port->flags & PORT_DRAINED)
        return;
    for (unsigned condition = 1; condition <= CONDITION_CONGESTED; condition <<= 1) {
        /* Congestion comes and goes with the jobs, and would crowd the history. */
        if (!(raised & condition) || condition == CONDITION_CONGESTED ||
            (condition == CONDITION_FLAPPING && !flap_is_news(visit, tally->time)) ||
            visit->parts->events_left-- <= 0)
            continue;
        tally_explain(tally, condition, words, sizeof(words));
        events_add(visit->parts->events, LEVEL_WARNING, "health", "%s, cabled to %s, %s",
                   port_label(topology, visit->port).text,
                   port_label(topology, port_peer(topology, visit->port)).text, words);
    }
}

static bool finish_reading(struct visit *visit)
{
    const struct settings *settings = visit->parts->settings;
    struct tally *tally = &visit->tallies->ports[visit->port->number];
    unsigned before = tally->conditions;

    tally_add(tally, &visit->reading, loop_wall_clock(visit->parts->loop), settings);
    report(visit, tally, tally->conditions & ~before);
    if (!settings->counter_reset || !reading_nearly_full(&visit->reading))
        return move_on(visit);
    visit->stage = STAGE_CLEAR;
    return true;
}

static bool take_refusal(struct visit *visit, unsigned status)
{
    struct node_tallies *tallies = visit->tallies;
    bool never_read = !tallies->ports[visit->port->number].time;

    if (status & UMAD_STATUS_BUSY)
        return false;
    /* ClassPortInfo may be refused, or promise too much; PortCounters is mandatory. */
    if (visit->stage == STAGE_ABILITIES || (visit->stage == STAGE_WIDE && never_read)) {
        tallies->abilities = ABILITY_KNOWN | (tallies->abilities & ABILITY_WAIT);
        begin_port(visit);
        return true;
    }
    return move_on(visit);
}

bool visit_take(struct visit *visit, const struct umad_packet *reply)
{
    const uint8_t *attribute = (const uint8_t *)reply + IB_PC_DATA_OFFS;
    struct node_tallies *tallies = visit->tallies;
    uint32_t offered =
        ALL_COUNTERS & ~(tallies->abilities & ABILITY_WAIT ? 0 : 1U << TRANSMIT_WAIT);

    visit->answered = true;
    tallies->misses = 0;
    if (reply->mad_hdr.status)
        return take_refusal(visit, be16toh(reply->mad_hdr.status));
    switch (visit->stage) {
    case STAGE_ABILITIES:
        tallies->abilities = read_abilities(attribute);
        begin_port(visit);
        return true;
    case STAGE_NARROW:
        reading_take_narrow(&visit->reading, attribute, offered);
        if (!(tallies->abilities & ABILITY_WIDE_TRAFFIC))
            return finish_reading(visit);
        visit->stage = STAGE_WIDE;
        return true;
    case STAGE_WIDE:
        reading_take_wide(&visit->reading, attribute,
                          tallies->abilities & ABILITY_WIDE_ALL ? ALL_COUNTERS : TRAFFIC_COUNTERS);
        return finish_reading(visit);
    default:
        tally_note_cleared(&tallies->ports[visit->port->number],
                           reading_nearly_full(&visit->reading));
        return move_on(visit);
    }
}

bool visit_miss(struct visit *visit)
{
    struct node_tallies *tallies = visit->tallies;

    if (visit->answered)
        return !node_is_switch(visit->node) && move_on(visit);
    if (!node_is_switch(visit->node) && move_on(visit))
        return true;
    if (tallies->misses < MISSES_UNTIL_SILENT && ++tallies->misses == MISSES_UNTIL_SILENT &&
        visit->parts->events_left-- > 0)
        events_add(visit->parts->events, LEVEL_WARNING, "health",
                   "%s does not answer queries for its counters", node_label(visit->node).text);
    return false;
}
