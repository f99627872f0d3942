#include "fabric/link_names.h"

#include <ctype.h>
#include <stdio.h>

/* LinkSpeedExtActive2, which libibmad 44 does not know. */
enum { XDR_BYTE = 56, XDR_ACTIVE = 0x20, XDR_MBPS = 200000 };

/* Slowest first. PortInfo shows FDR10 as QDR. */
static const struct speed {
    const char *name;
    unsigned mbps, basic, extended;
} speeds[] = {
    {"SDR", 2500, 1},     {"DDR", 5000, 2},      {"QDR", 10000, 4},
    {"FDR10", 10000, 4},  {"FDR", 14000, 4, 1},  {"EDR", 25000, 4, 2},
    {"HDR", 50000, 4, 4}, {"NDR", 100000, 4, 8}, {"XDR", XDR_MBPS, 4, 8},
};

bool link_from_name(const char *text, uint8_t *info)
{
    static const uint8_t widths[] = {[1] = 1, [2] = 16, [4] = 2, [8] = 4, [12] = 8};
    char *name;
    unsigned long lanes = strtoul(text, &name, 10);

    if (lanes >= COUNT_OF(widths) || !widths[lanes] || tolower((unsigned char)*name++) != 'x')
        return false;
    for (const struct speed *speed = speeds; speed < speeds + COUNT_OF(speeds); speed++) {
        size_t length = strlen(speed->name);

        if (strncasecmp(name, speed->name, length) != 0 || isalnum((unsigned char)name[length]))
            continue;
        set_field(info, IB_PORT_LINK_WIDTH_ACTIVE_F, widths[lanes]);
        set_field(info, IB_PORT_LINK_SPEED_ACTIVE_F, speed->basic);
        set_field(info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F, speed->extended);
        info[XDR_BYTE] = speed->mbps == XDR_MBPS ? XDR_ACTIVE : 0;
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

struct label link_name(const struct topology *topology, const struct port *port, unsigned most_mbps)
{
    unsigned mbps = port_info_lane_mbps(port->info, port_end(topology, port)->info);
    unsigned lanes = port_info_lanes(port->info);
    const struct speed *best = speeds;
    struct label label;

    for (const struct speed *speed = speeds; speed < speeds + COUNT_OF(speeds); speed++)
        if (speed->mbps <= mbps && speed->mbps <= most_mbps && speed->mbps > best->mbps)
            best = speed;
    snprintf(label.text, sizeof(label.text), "%ux%s", lanes ? lanes : 4, best->name);
    return label;
}
