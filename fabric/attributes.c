#include "fabric/attributes.h"

#include "base/alloc.h"

/* LinkSpeedExtActive2, which libibmad 44 does not know. */
enum { XDR_BYTE = 56, XDR_MASK = 0x60, XDR_ACTIVE = 0x20 };

static const unsigned rates[] = {
    [2] = 2500,    [3] = 10000,   [4] = 30000,   [5] = 5000,    [6] = 20000,    [7] = 40000,
    [8] = 60000,   [9] = 80000,   [10] = 120000, [11] = 14000,  [12] = 56000,   [13] = 112000,
    [14] = 168000, [15] = 25000,  [16] = 100000, [17] = 200000, [18] = 300000,  [19] = 28000,
    [20] = 50000,  [21] = 400000, [22] = 600000, [23] = 800000, [24] = 1200000,
};

uint32_t port_info_capabilities_2(const uint8_t *info)
{
    return field(info, IB_PORT_CAPMASK_F) & CAP_MASK_2 ? field(info, IB_PORT_CAPMASK2_F) : 0;
}

unsigned port_info_lane_mbps(const uint8_t *info, const uint8_t *capable)
{
    static const unsigned basic[16] = {[1] = 2500, [2] = 5000, [4] = 10000};
    static const unsigned extended[16] = {[1] = 14000, [2] = 25000, [4] = 50000, [8] = 100000};
    unsigned fast = extended[field(info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F)];

    if (port_info_capabilities_2(capable) & CAP2_EXTENDED_SPEEDS_2 &&
        (info[XDR_BYTE] & XDR_MASK) == XDR_ACTIVE)
        return 200000;
    if (fast && field(capable, IB_PORT_CAPMASK_F) & CAP_EXTENDED_SPEEDS)
        return fast;
    return basic[field(info, IB_PORT_LINK_SPEED_ACTIVE_F)];
}

unsigned port_info_lanes(const uint8_t *info)
{
    static const unsigned lanes[] = {[1] = 1, [2] = 4, [4] = 8, [8] = 12, [16] = 2};
    unsigned width = field(info, IB_PORT_LINK_WIDTH_ACTIVE_F);

    return width < COUNT_OF(lanes) ? lanes[width] : 0;
}

unsigned rate_code_to_mbps(unsigned code)
{
    return code < COUNT_OF(rates) ? rates[code] : 0;
}

unsigned rate_code_from_mbps(unsigned mbps)
{
    unsigned best = 2;

    for (unsigned code = best; code < COUNT_OF(rates); code++)
        if (rates[code] <= mbps && rates[code] > rates[best])
            best = code;
    return best;
}
