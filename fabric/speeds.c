#include "fabric/speeds.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>

#include "fabric/nvidia.h"

/* LinkSpeedExtActive2, which libibmad 44 does not know. */
enum { XDR_BYTE = 56, XDR_MASK = 0x60, XDR_ACTIVE = 0x20 };

const struct lane_speed lane_speeds[LANE_SPEEDS] = {
    {"SDR", 2500, 1},     {"DDR", 5000, 2},     {"QDR", 10000, 4},     {"FDR", 14000, 0, 1},
    {"EDR", 25000, 0, 2}, {"HDR", 50000, 0, 4}, {"NDR", 100000, 0, 8}, {"XDR", 200000},
};

/* LinkWidth, by the number of lanes. */
static const uint8_t widths[] = {[1] = 1, [2] = 16, [4] = 2, [8] = 4, [12] = 8};

const struct lane_speed *lane_speed_among(unsigned basic, unsigned extended)
{
    const struct lane_speed *speed = &lane_speeds[XDR];

    while (speed > lane_speeds && !(speed->basic & basic) && !(speed->extended & extended))
        speed--;
    return speed;
}

const struct lane_speed *port_speed(const struct topology *topology, const struct port *port)
{
    if ((port->info[XDR_BYTE] & XDR_MASK) == XDR_ACTIVE &&
        port_info_capabilities_2(port_end(topology, port)->info) & CAP2_EXTENDED_SPEEDS_2)
        return &lane_speeds[XDR];
    return lane_speed_among(field(port->info, IB_PORT_LINK_SPEED_ACTIVE_F),
                            port_capabilities(topology, port) & CAP_EXTENDED_SPEEDS
                                ? field(port->info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F)
                                : 0);
}

const char *port_speed_name(const struct topology *topology, const struct port *port)
{
    const struct lane_speed *speed = port_speed(topology, port);

    return speed == &lane_speeds[QDR] && port_runs_fdr10(topology, port) ? "FDR10" : speed->name;
}

unsigned port_lanes(const struct port *port)
{
    const uint8_t *width =
        memchr(widths, (int)field(port->info, IB_PORT_LINK_WIDTH_ACTIVE_F), sizeof(widths));

    return width ? (unsigned)(width - widths) : 0;
}

unsigned port_mbps(const struct topology *topology, const struct port *port)
{
    return port_lanes(port) * port_speed(topology, port)->mbps;
}

static bool starts_with_word(const char *text, const char *word)
{
    return strncasecmp(text, word, strlen(word)) == 0 &&
           !isalnum((unsigned char)text[strlen(word)]);
}

bool link_from_name(const char *text, uint8_t *info)
{
    char *name;
    unsigned long lanes = strtoul(text, &name, 10);

    if (lanes >= COUNT_OF(widths) || !widths[lanes] || tolower((unsigned char)*name++) != 'x')
        return false;
    for (unsigned speed = SDR; speed < LANE_SPEEDS; speed++) {
        /* PortInfo shows FDR10 as QDR. */
        if (!starts_with_word(name, lane_speeds[speed].name) &&
            !(speed == QDR && starts_with_word(name, "FDR10")))
            continue;
        set_field(info, IB_PORT_LINK_WIDTH_ACTIVE_F, widths[lanes]);
        set_field(info, IB_PORT_LINK_SPEED_ACTIVE_F, lane_speeds[MIN(speed, QDR)].basic);
        set_field(info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F, lane_speeds[MIN(speed, NDR)].extended);
        info[XDR_BYTE] = speed == XDR ? XDR_ACTIVE : 0;
        return true;
    }
    return false;
}

void link_vouch_for_speeds(uint8_t *info)
{
    set_field(info, IB_PORT_CAPMASK_F,
              field(info, IB_PORT_CAPMASK_F) | CAP_EXTENDED_SPEEDS | CAP_MASK_2);
    set_field(info, IB_PORT_CAPMASK2_F,
              CAP2_WIDTH_2X | CAP2_HDR | CAP2_NDR | CAP2_EXTENDED_SPEEDS_2);
}

struct label link_name(const struct topology *topology, const struct port *port, unsigned fastest)
{
    struct label label;

    snprintf(label.text, sizeof(label.text), "%ux%s", port_lanes(port) ? port_lanes(port) : 4,
             port_speed(topology, port) > &lane_speeds[fastest] ? lane_speeds[fastest].name
                                                                : port_speed_name(topology, port));
    return label;
}
