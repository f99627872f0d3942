/* The service levels and virtual lanes that a routing needs, to be free of credit loops.
 *
 * They are a blob in the routing memo, which is NULL where one VL will do. An engine owns the
 * lowest `sl_bits` of the SL, and VLs 0 to `vls` - 1. QoS may use the SL's other bits, if it gives
 * each of its levels another whole set of `vls` VLs. */
#pragma once

#include "fabric/subnet.h"

enum { MOST_ROUTING_VLS = 8 };

struct vl_use {
    unsigned vls;     /* 1 if the engine needs no VLs of its own */
    unsigned sl_bits; /* then 0 */
};

struct vl_use vls_in_use(const struct routing_memo *memo);

/* The engine's bits of the SL between two end ports. It is the same in both directions. */
unsigned vl_map_path_sl(const struct routing_memo *memo, const struct topology *topology,
                        const struct port *from, const struct port *to);

/* The VL, below `vls`, on which a node sends that SL. Bits that are not the engine's are ignored.
 * It is 0 on a link to or from an adapter. */
unsigned vl_map_vl(const struct routing_memo *memo, const struct node *node, unsigned in_port,
                   unsigned out_port, unsigned sl);

/* The rest is for routing/. */

enum vl_scheme {
    VLS_LAYERED = 1, /* the VL is the SL */
    /* VL bit 0 is the SL's bit for the exit's dimension; VL bit 1 marks a turn back to an earlier
     * dimension. */
    VLS_DATELINES = 2,
};

/* In `dimensions`: 0 for a port that leads to no switch, or else 1 + its place in the order, with
 * the mask of its SL bit, if it has one, in the upper four bits. */
enum { DIMENSION_ORDER = 0x0f, DIMENSION_MASK_SHIFT = 4, PORTS_EACH_SWITCH = 256 };

/* A view of the blob, valid for as long as that is. Switches are in order of GUID. */
struct vl_map {
    enum vl_scheme scheme;
    struct vl_use use;
    size_t switches;
    uint8_t *guids;      /* big-endian */
    uint8_t *sls;        /* by pair of switches */
    uint8_t *dimensions; /* by switch and port */
};

/* With the switches of a finished topology, and every SL and dimension 0. */
struct blob *vl_map_new(const struct topology *topology, enum vl_scheme scheme, struct vl_use use);
/* A blob that is NULL or malformed gives one VL, and no switches. */
struct vl_map vl_map_open(const struct blob *blob);
/* NONE if the switch is not among them. */
uint32_t vl_map_find(const struct vl_map *vl_map, uint64_t guid);
/* These accept NONE. */
unsigned vl_map_sl_between(const struct vl_map *vl_map, uint32_t from, uint32_t to);
unsigned vl_map_vl_at(const struct vl_map *vl_map, uint32_t at, unsigned in_port, unsigned out_port,
                      unsigned sl);
