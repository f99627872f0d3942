#include "fabric/subnet_lst.h"

#include <inttypes.h>

#include "base/digest.h"
#include "base/text.h"
#include "fabric/nvidia.h"
#include "fabric/speeds.h"

/* Braces delimit it. */
static struct label description(const struct node *node)
{
    struct label label;

    text_copy(label.text, sizeof(label.text), node->description);
    for (char *brace = label.text; (brace = strpbrk(brace, "{}"));)
        *brace = '_';
    return label;
}

/* OpenSM pads the far end's IDs to other widths, and shifts its device ID up by 16 bits. */
static void write_end(FILE *file, const struct subnet *subnet, const struct port *port, bool is_far)
{
    const struct node *node = port_node(subnet->topology, port);
    const struct port *end = port_end(subnet->topology, port);
    const char *type = node_is_switch(node) ? "SW" : node->type == NODE_ROUTER ? "Rt" : "CA";

    fprintf(file,
            "{ %s%s Ports:%02X SystemGUID:%016" PRIx64 " NodeGUID:%016" PRIx64
            " PortGUID:%016" PRIx64 " VenID:%0*X DevID:%04X Rev:%08X {%s} LID:%04X PN:%02X } ",
            type, end->guid == subnet->sm_guid ? "-SM" : "", node->last_port,
            field64(node->info, IB_NODE_SYSTEM_GUID_F), node->guid, end->guid, is_far ? 8 : 6,
            field(node->info, IB_NODE_VENDORID_F),
            field(node->info, IB_NODE_DEVID_F) << (is_far ? 16 : 0),
            field(node->info, IB_NODE_REVISION_F), description(node).text, end->lid, port->number);
}

static void write_link(FILE *file, const struct subnet *subnet, const struct port *port)
{
    static const char *const states[] = {"DWN", "DWN", "INI", "ARM", "ACT"};

    write_end(file, subnet, port, false);
    write_end(file, subnet, port_peer(subnet->topology, port), true);
    fprintf(file, "PHY=%ux LOG=%s SPD=", port_lanes(port),
            states[port->state <= PORT_ACTIVE ? port->state : PORT_ACTIVE]);
    if (port_runs_fdr10(subnet->topology, port))
        fputs("FDR10\n", file);
    else
        fprintf(file, "%g\n", port_speed(subnet->topology, port)->mbps / 1000.0);
}

void subnet_lst_write(FILE *file, const struct subnet *subnet)
{
    EACH_PORT(port, subnet->topology)
        if (port->peer != NONE)
            write_link(file, subnet, port);
}

uint64_t subnet_lst_digest(const struct subnet *subnet)
{
    const struct topology *topology = subnet->topology;
    uint64_t digest = subnet->sm_guid;

    EACH_NODE(node, topology) {
        digest = digest_mix(digest, digest_bytes(node->info, NODE_INFO_SIZE));
        digest = digest_mix(digest, digest_bytes(node->description, strlen(node->description)));
    }
    EACH_PORT(port, topology) {
        const uint64_t facts[] = {port->guid,
                                  port->lid,
                                  port->peer,
                                  port->state,
                                  port->mbps,
                                  port_lanes(port),
                                  port_runs_fdr10(topology, port)};

        digest = digest_mix(digest, digest_bytes(facts, sizeof(facts)));
    }
    return digest;
}
