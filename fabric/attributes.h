/* Reading and writing the attributes that a topology keeps in wire format. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include <infiniband/mad.h>

enum { NODE_INFO_SIZE = 40, SWITCH_INFO_SIZE = 20, PORT_INFO_SIZE = 64, DESCRIPTION_SIZE = 64 };

enum port_state { PORT_NO_CHANGE, PORT_DOWN, PORT_INIT, PORT_ARMED, PORT_ACTIVE };

enum port_capability {
    CAP_IS_SM = 1 << 1,
    CAP_SL_MAPPING = 1 << 6,
    CAP_EXTENDED_SPEEDS = 1 << 14,
    CAP_MASK_2 = 1 << 15,
    CAP_CLIENT_REREGISTER = 1 << 25,
    CAP_MULTICAST_TOP = 1 << 30,
};

enum port_capability_2 {
    CAP2_WIDTH_2X = 1 << 4,
    CAP2_HDR = 1 << 5,
    CAP2_NDR = 1 << 10,
    CAP2_EXTENDED_SPEEDS_2 = 1 << 11,
};

/* libibmad's readers take no const pointer, although they write nothing. */
static inline uint32_t field(const uint8_t *attribute, enum MAD_FIELDS name)
{
    return mad_get_field((void *)attribute, 0, name);
}

static inline uint64_t field64(const uint8_t *attribute, enum MAD_FIELDS name)
{
    return mad_get_field64((void *)attribute, 0, name);
}

static inline void set_field(uint8_t *attribute, enum MAD_FIELDS name, uint32_t value)
{
    mad_set_field(attribute, 0, name, value);
}

static inline void set_field64(uint8_t *attribute, enum MAD_FIELDS name, uint64_t value)
{
    mad_set_field64(attribute, 0, name, value);
}

/* CapabilityMask2, or 0 where the port does not vouch for it. */
uint32_t port_info_capabilities_2(const uint8_t *info);

/* A PortInfo that was read, made ready for a Set: these fields mean something else when written,
 * and are put at "no change". */
void port_info_prepare_set(uint8_t *info);

/* How many data VLs VLCap or OperationalVLs stands for. */
static inline unsigned vl_code_to_count(unsigned code)
{
    return code >= 5 ? 15 : code ? 1U << (code - 1) : 1;
}

/* SA rate codes are not ordered, so rates are kept in Mb/s. An unknown code gives 0; a rate
 * without a code gives the code of the next one down. */
unsigned rate_code_to_mbps(unsigned code);
unsigned rate_code_from_mbps(unsigned mbps);

/* 0 for a code that is no MTU. */
static inline unsigned mtu_code_to_bytes(unsigned code)
{
    return code >= 1 && code <= 5 ? 128U << code : 0;
}
