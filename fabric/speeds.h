/* Link widths and speeds: as PortInfo holds them, and as the stock tools spell them. */
#pragma once

#include "fabric/topology.h"

/* With its bit in LinkSpeed, or in LinkSpeedExt. XDR has neither. */
struct lane_speed {
    const char *name;
    unsigned mbps, basic, extended;
};

/* Slowest first, so that pointers to them compare as the speeds do. */
enum { SDR, DDR, QDR, FDR, EDR, HDR, NDR, XDR, LANE_SPEEDS };
extern const struct lane_speed lane_speeds[LANE_SPEEDS];

/* The fastest that either mask names; SDR if neither names any. */
const struct lane_speed *lane_speed_among(unsigned basic, unsigned extended);
const struct lane_speed *port_speed(const struct topology *topology, const struct port *port);
/* Its name, or FDR10 where that passes for QDR. */
const char *port_speed_name(const struct topology *topology, const struct port *port);
/* 0 if the port shows no width. */
unsigned port_lanes(const struct port *port);
unsigned port_mbps(const struct topology *topology, const struct port *port);

/* Puts a width and speed, such as 4xHDR, in a PortInfo. False, with nothing changed, if `text` does
 * not start with one. An extended speed also needs link_vouch_for_speeds on the end port. */
bool link_from_name(const char *text, uint8_t *info);
void link_vouch_for_speeds(uint8_t *info);
/* A lane that is faster than `fastest` is named as if it were that fast. */
struct label link_name(const struct topology *topology, const struct port *port, unsigned fastest);
