#include "fabric/nvidia.h"

#include <endian.h>
#include <stdio.h>

#include "base/text.h"
#include "fabric/device_tables.h"

/* As in the vendor class's GeneralInfo (rdma-core, infiniband-diags/vendstat.c). */
enum { SHORT_VERSION_AT = 1, PSID_AT = 16, LONG_VERSION_AT = 36 };

enum { AGGREGATION_NODE_ID = 0xcf09 };
enum { FDR10 = 1, SPECIAL_PORT_AT = 47, IS_SPECIAL = 0x80, SPECIAL_KIND = 0x0f };

static uint32_t word_at(const uint8_t *bytes, size_t offset)
{
    uint32_t word;

    memcpy(&word, bytes + offset, sizeof(word));
    return be32toh(word);
}

bool general_info_has_capability(const uint8_t *capabilities, enum nvidia_capability capability)
{
    return word_at(capabilities, capability / 32 * sizeof(uint32_t)) >> capability % 32 & 1;
}

/* A version's last number outgrew its byte, so newer devices repeat all three as words. */
struct firmware general_info_firmware(const uint8_t *firmware)
{
    const uint8_t *numbers = firmware + SHORT_VERSION_AT;
    struct firmware found = {""};

    if (word_at(firmware, LONG_VERSION_AT))
        snprintf(found.version, sizeof(found.version), "%u.%u.%04u",
                 word_at(firmware, LONG_VERSION_AT), word_at(firmware, LONG_VERSION_AT + 4),
                 word_at(firmware, LONG_VERSION_AT + 8));
    else if (numbers[0])
        snprintf(found.version, sizeof(found.version), "%u.%u.%04u", numbers[0], numbers[1],
                 numbers[2]);
    memcpy(found.psid, firmware + PSID_AT, sizeof(found.psid) - 1);
    text_make_printable(found.psid);
    return found;
}

bool ext_port_info_shows_fdr10(const uint8_t *info)
{
    return field(info, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F) & FDR10;
}

enum special_port ext_port_info_special_kind(const uint8_t *info)
{
    return info[SPECIAL_PORT_AT] & IS_SPECIAL ? info[SPECIAL_PORT_AT] & SPECIAL_KIND
                                              : ORDINARY_PORT;
}

bool node_is_nvidia(const struct node *node)
{
    return field(node->info, IB_NODE_VENDORID_F) == NVIDIA_VENDOR_ID;
}

bool port_is_nvidia(const struct topology *topology, const struct port *port)
{
    return node_is_nvidia(port_node(topology, port));
}

/* It describes the node, so any port of an adapter speaks for it. Zeros if none has. */
static const uint8_t *general_info(const struct node *node, uint32_t modifier)
{
    static const uint8_t nothing[BLOCK_SIZE];
    struct block_key key;

    EACH_BLOCK(index, key, node, ATTR_GENERAL_INFO)
    if (key.modifier == modifier)
        return node_block(node, key);
    return nothing;
}

bool node_has_capability(const struct node *node, enum nvidia_capability capability)
{
    return general_info_has_capability(general_info(node, GENERAL_INFO_CAPABILITIES), capability);
}

struct firmware node_firmware(const struct node *node)
{
    return general_info_firmware(general_info(node, GENERAL_INFO_FIRMWARE));
}

static const uint8_t *ext_port_info(const struct topology *topology, const struct port *port)
{
    return node_block(port_node(topology, port),
                      table_key(topology, port, TABLE_MLNX_EXT_PORT_INFO, 0, 0));
}

bool port_runs_fdr10(const struct topology *topology, const struct port *port)
{
    const uint8_t *info = ext_port_info(topology, port);

    if (!info && port->peer != NONE)
        info = ext_port_info(topology, port_peer(topology, port));
    return info && ext_port_info_shows_fdr10(info);
}

bool node_is_sharp_device(const struct node *node)
{
    if (!node_is_nvidia(node))
        return false;
    const uint8_t *info = node_block(node, (struct block_key){ATTR_MLNX_EXT_PORT_INFO, 1, 1});
    return field(node->info, IB_NODE_DEVID_F) == AGGREGATION_NODE_ID ||
           node_has_capability(node, NVIDIA_SHARP_NODE) ||
           (info && ext_port_info_special_kind(info) == SPECIAL_SHARP);
}
