/* What NVIDIA's devices say of themselves in GeneralInfo and MlnxExtPortInfo. Both are rows of
 * device_tables.def, so they are mirrored. smd/sweep/nvidia.c says when they are read. A device
 * that lacks them, or has not been asked yet, has no capability and no firmware version. */
#pragma once

#include "fabric/topology.h"

enum { NVIDIA_VENDOR_ID = 0x0002c9 };
enum { ATTR_GENERAL_INFO = 0xff17, ATTR_MLNX_EXT_PORT_INFO = 0xff90 };

/* GeneralInfo's modifiers. */
enum { GENERAL_INFO_FIRMWARE = 1, GENERAL_INFO_CAPABILITIES = 4 };

enum nvidia_capability {
    NVIDIA_PRIVATE_LFTS = 0,
    NVIDIA_ADAPTIVE_ROUTING = 1,
    NVIDIA_EXT_PORT_INFO = 9,
    NVIDIA_VIRTUALIZATION = 15,
    NVIDIA_SHARP_NODE = 18,
    NVIDIA_CONGESTION_CONTROL = 44,
};

enum special_port { ORDINARY_PORT, SPECIAL_SHARP, SPECIAL_ROUTER, SPECIAL_GATEWAY };

struct firmware {
    char version[36]; /* such as 28.39.1002; empty if it is not known */
    char psid[17];    /* which board it was built for; printable, and may be empty */
};

bool node_is_nvidia(const struct node *node);
bool port_is_nvidia(const struct topology *topology, const struct port *port);

bool node_has_capability(const struct node *node, enum nvidia_capability capability);
/* Whether an adapter's device ID, capabilities or port say that it is an aggregation node. */
bool node_is_sharp_device(const struct node *node);
struct firmware node_firmware(const struct node *node);
/* PortInfo shows such a link as QDR. */
bool port_runs_fdr10(const struct topology *topology, const struct port *port);

/* The same, from the attributes as they arrive. */
bool general_info_has_capability(const uint8_t *capabilities, enum nvidia_capability capability);
struct firmware general_info_firmware(const uint8_t *firmware);
bool ext_port_info_shows_fdr10(const uint8_t *info);
enum special_port ext_port_info_special_kind(const uint8_t *info);
