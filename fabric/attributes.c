#include "fabric/attributes.h"

#include "base/alloc.h"

/* As Linux's enum ib_rate. That lacks 24 and 26, which are 12x NDR and 12x XDR. */
static const unsigned rates[] = {
    [2] = 2500,    [3] = 10000,   [4] = 30000,    [5] = 5000,     [6] = 20000,
    [7] = 40000,   [8] = 60000,   [9] = 80000,    [10] = 120000,  [11] = 14000,
    [12] = 56000,  [13] = 112000, [14] = 168000,  [15] = 25000,   [16] = 100000,
    [17] = 200000, [18] = 300000, [19] = 28000,   [20] = 50000,   [21] = 400000,
    [22] = 600000, [23] = 800000, [24] = 1200000, [25] = 1600000, [26] = 2400000,
};

uint32_t port_info_capabilities_2(const uint8_t *info)
{
    return field(info, IB_PORT_CAPMASK_F) & CAP_MASK_2 ? field(info, IB_PORT_CAPMASK2_F) : 0;
}

void port_info_prepare_set(uint8_t *info)
{
    set_field(info, IB_PORT_STATE_F, PORT_NO_CHANGE);
    set_field(info, IB_PORT_PHYS_STATE_F, 0);
    set_field(info, IB_PORT_LINK_DOWN_DEF_F, 0);
    set_field(info, IB_PORT_LINK_WIDTH_ENABLED_F, 0);
    set_field(info, IB_PORT_LINK_SPEED_ENABLED_F, 0);
    set_field(info, IB_PORT_LINK_SPEED_EXT_ENABLED_F, 0);
}

unsigned rate_code_to_mbps(unsigned code)
{
    return code < COUNT_OF(rates) ? rates[code] : 0;
}

unsigned rate_code_from_mbps(unsigned mbps)
{
    unsigned best = 2;

    for (unsigned code = best; code < COUNT_OF(rates) && rates[best] != mbps; code++)
        if (rates[code] <= mbps && rates[code] > rates[best])
            best = code;
    return best;
}
