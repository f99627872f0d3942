/* Reads the fabric back with rdma-core's own discovery, so that a fault in smd's cannot hide. */
#include <inttypes.h>
#include <unistd.h>

#include <infiniband/ibnetdisc.h>
#include <infiniband/umad.h>

#include "routing/routing.h"
#include "smctl/command.h"

enum {
    TIMEOUT_MS = 200,
    TRIES = 12,
    SM_INFO_TRIES = 2,
    STATE_MASTER = 3,
    FAULTS_NAMED = 5,
    EXIT_PATIENCE_S = 2
};

struct probe {
    struct ibmad_port *port;
    struct topology *topology;
    json_t *faults, *masters, *lids;
    unsigned master_lid;
    uint64_t digest;
};

static void add_fault(struct probe *probe, const struct port *port, const char *fault)
{
    if (json_array_size(probe->faults) < FAULTS_NAMED)
        json_array_append_new(probe->faults,
                              json_sprintf("%s %s", port_label(probe->topology, port).text, fault));
}

static void read_table(struct probe *probe, ibnd_node_t *found, struct node *node)
{
    size_t size = field(found->switchinfo, IB_SW_LINEAR_FDB_TOP_F) + 1U;
    uint8_t block[IB_SMP_DATA_SIZE];

    node->lft = blob_filled(size, NO_ROUTE);
    for (size_t lid = 0; lid < size; lid++) {
        if (lid % BLOCK_SIZE == 0 &&
            !smp_query_via(block, &found->path_portid, IB_ATTR_LINEARFORWTBL, lid / BLOCK_SIZE, 0,
                           probe->port))
            return;
        node->lft->bytes[lid] = block[lid % BLOCK_SIZE];
        if (block[lid % BLOCK_SIZE] != NO_ROUTE)
            probe->digest +=
                (node->guid * 0x9e3779b97f4a7c15U ^ lid << 8 ^ block[lid % BLOCK_SIZE]) *
                (2 * lid + 1);
    }
}

static void ask_sm(struct probe *probe, const ibnd_port_t *port)
{
    ib_portid_t path = port->node->path_portid;
    uint8_t info[IB_SMP_DATA_SIZE];
    bool is_own = path.drpath.cnt == 0;

    /* A node's recorded path may end at another of its ports. */
    if (port->portnum && !is_own && port->remoteport) {
        path = port->remoteport->node->path_portid;
        path.drpath.p[++path.drpath.cnt] = (uint8_t)port->remoteport->portnum;
    }
    mad_rpc_set_retries(probe->port, SM_INFO_TRIES);
    bool answered = smp_query_via(info, &path, IB_ATTR_SMINFO, 0, 0, probe->port);
    mad_rpc_set_retries(probe->port, TRIES);
    if (!answered || field(info, IB_SMINFO_STATE_F) != STATE_MASTER)
        return;
    json_array_append_new(probe->masters, json_sprintf("0x%016" PRIx64, port->guid));
    probe->master_lid = port->base_lid;
}

static void add_node(struct probe *probe, ibnd_node_t *found)
{
    uint32_t index = topology_add_node(probe->topology, found->guid, found->type, found->numports);
    struct node *node = &probe->topology->nodes.items[index];

    memcpy(node->description, found->nodedesc, DESCRIPTION_SIZE);
    if (node_is_switch(node))
        read_table(probe, found, node);
    EACH_PORT_OF(port, probe->topology, node) {
        const ibnd_port_t *source = found->ports[port->number];

        if (!source || (port->number && !source->remoteport))
            continue;
        port_set_info(port, source->info);
        if (node_is_switch(node) && port->number)
            continue;
        topology_name_port(probe->topology, port, source->guid);
        port->lid = source->base_lid;
        port->lmc = source->lmc;
        if (field(port->info, IB_PORT_CAPMASK_F) & CAP_IS_SM)
            ask_sm(probe, source);
    }
}

static struct port *port_for(const struct probe *probe, const ibnd_port_t *port)
{
    return node_port(probe->topology, topology_find_node(probe->topology, port->node->guid),
                     (unsigned)port->portnum);
}

static void judge(struct probe *probe)
{
    bool *taken = NEW_ARRAY(bool, UINT16_MAX + 1);
    struct error error;

    EACH_PORT(port, probe->topology) {
        char guid[24];

        if (port->peer != NONE && port->state != PORT_ACTIVE)
            add_fault(probe, port, "is not Active");
        if (!port_is_end(port))
            continue;
        if (!port->lid || port->lid > MAX_UNICAST_LID || taken[port->lid])
            add_fault(probe, port, "has no LID of its own");
        else if (field(port->info, IB_PORT_SMLID_F) != probe->master_lid)
            add_fault(probe, port, "names another SM");
        taken[port->lid] = true;
        snprintf(guid, sizeof(guid), "0x%016" PRIx64, port->guid);
        json_object_set_new(probe->lids, guid, json_integer(port->lid));
    }
    if (!json_array_size(probe->faults) && !routing_verify_installed(probe->topology, &error))
        json_array_append_new(probe->faults, json_string(error.text));
    free(taken);
}

static bool is_simulated(void)
{
    umad_ca_t adapter;

    if (umad_init() < 0 || umad_get_ca(NULL, &adapter) < 0)
        return false;
    bool simulated = strcmp(adapter.ca_type, "simulator") == 0;
    umad_release_ca(&adapter);
    return simulated;
}

/* The hidden command that a drill runs under ibsim, to see the fabric without asking any SM. It
 * prints {"faults": [...], "masters": [GUID], "lids": {GUID: LID}, "tables": DIGEST}. */
int probe_run(const struct invocation *invocation)
{
    static struct ibmad_port *port; /* never closed, since ibsim crashes on a late reply to it */
    int classes[] = {IB_SMI_CLASS, IB_SMI_DIRECT_CLASS};

    if (!is_simulated())
        return complain("this runs only under ibsim");
    if (flag_at(invocation->options, "only_attach"))
        return 0;
    ibnd_fabric_t *fabric = ibnd_discover_fabric(
        NULL, 0, NULL,
        &(struct ibnd_config){.max_smps = 16, .timeout_ms = TIMEOUT_MS, .retries = TRIES});
    port = fabric ? mad_rpc_open_port(NULL, 0, classes, COUNT_OF(classes)) : NULL;
    if (!port)
        return complain("cannot discover the fabric");
    struct probe probe = {port, topology_new(), json_array(), json_array(), json_object()};
    mad_rpc_set_timeout(port, TIMEOUT_MS);
    mad_rpc_set_retries(port, TRIES);
    for (ibnd_node_t *node = fabric->nodes; node; node = node->next)
        add_node(&probe, node);
    for (ibnd_node_t *node = fabric->nodes; node; node = node->next)
        for (int number = 1; number <= node->numports; number++)
            if (node->ports[number] && node->ports[number]->remoteport)
                topology_connect(probe.topology, port_for(&probe, node->ports[number]),
                                 port_for(&probe, node->ports[number]->remoteport));
    topology_finish(probe.topology, 0);
    judge(&probe);
    json_t *seen = json_pack("{so so so sI}", "faults", probe.faults, "masters", probe.masters,
                             "lids", probe.lids, "tables", (json_int_t)(probe.digest >> 1));
    print_json(seen);
    json_decref(seen);
    fflush(stdout);
    /* ibsim's library can hang in its exit handler if a late reply is on its way. */
    alarm(EXIT_PATIENCE_S);
    topology_free(probe.topology);
    ibnd_destroy_fabric(fabric);
    return 0;
}
