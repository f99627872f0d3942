/* When NVIDIA's GeneralInfo and MlnxExtPortInfo are read. Routing needs a switch's capabilities, so
 * those are read at once. The rest only informs, and waits for the audit, so that it costs a cold
 * start or a repair nothing. */
#include "fabric/nvidia.h"
#include "fabric/speeds.h"
#include "smd/sweep/tables.h"

/* A repair may have to wait for an audit, so each audit reads only so much. */
enum { READS_EACH_ROUND = 2048, ROUNDS = 2 };

static bool has_time(const struct pass *pass)
{
    return pass->orders.retry ||
           (pass->audits && pass->round < ROUNDS && pass->table_reads.count < READS_EACH_ROUND);
}

static bool is_known(const struct pass *pass, const struct port *port, enum table_id id,
                     unsigned block)
{
    return node_block(port_node(pass->topology, port),
                      table_key(pass->topology, port, id, block, 0));
}

static struct block_range only(unsigned block)
{
    return (struct block_range){block, block + 1};
}

static struct block_range unread_general_info(const struct pass *pass, const struct port *port)
{
    if ((port->number == 0 || has_time(pass)) &&
        !is_known(pass, port, TABLE_GENERAL_INFO, GENERAL_INFO_CAPABILITIES))
        return only(GENERAL_INFO_CAPABILITIES);
    if (has_time(pass) && !is_known(pass, port, TABLE_GENERAL_INFO, GENERAL_INFO_FIRMWARE))
        return only(GENERAL_INFO_FIRMWARE);
    return (struct block_range){0};
}

/* The devices that run FDR10 are older than the capability mask. */
static struct block_range unread_ext_port_info(const struct pass *pass, const struct port *port)
{
    if (!has_time(pass) || port->peer == NONE || is_known(pass, port, TABLE_MLNX_EXT_PORT_INFO, 0))
        return (struct block_range){0};
    bool may_be_fdr10 = port_speed(pass->topology, port) == &lane_speeds[QDR];
    bool may_be_special = port_is_end(port) && node_has_capability(port_node(pass->topology, port),
                                                                   NVIDIA_EXT_PORT_INFO);

    return (struct block_range){0, may_be_fdr10 || may_be_special};
}

const struct table_plan general_info_plan = {.unread = unread_general_info};
const struct table_plan ext_port_info_plan = {.unread = unread_ext_port_info};
