#include "smd/mad/adapter.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum { LINK_UP = 5, SM_DISABLED = 1 << 10 };

struct search {
    uint64_t wanted;
    bool simulated;
    struct adapter_port *chosen;
    int merit; /* of the port chosen so far; 0 for none */
    char seen[400];
};

/* A port without QP0, such as a virtual function's, says that an SM is disabled on it. */
static const char *flaw_of(const struct search *search, const umad_ca_t *adapter,
                           const umad_port_t *port)
{
    if (search->simulated && strcmp(adapter->ca_type, "simulator") != 0)
        return "real";
    if (strcmp(port->link_layer, "Ethernet") == 0)
        return "Ethernet";
    return be32toh(port->capmask) & SM_DISABLED ? "cannot run an SM" : NULL;
}

static void consider(struct search *search, const umad_ca_t *adapter, const umad_port_t *port)
{
    const char *flaw = flaw_of(search, adapter, port);
    uint64_t guid = be64toh(port->port_guid);
    size_t used = strlen(search->seen);
    int merit = port->phys_state == LINK_UP ? 2 : 1;

    snprintf(search->seen + used, sizeof(search->seen) - used,
             "%s%s port %d (0x%016" PRIx64 "%s%s)", used ? ", " : "", adapter->ca_name,
             port->portnum, guid, flaw ? ", " : "", flaw ? flaw : "");
    if (flaw || (search->wanted && guid != search->wanted) || merit <= search->merit)
        return;
    search->merit = merit;
    *search->chosen = (struct adapter_port){.number = port->portnum, .guid = guid};
    text_copy(search->chosen->device, sizeof(search->chosen->device), adapter->ca_name);
}

/* The two devices of a multi-plane adapter share a port GUID, and the one with QP1 says that an SM
 * is disabled (Linux, mlx5_query_hca_port). */
static void pair(struct search *search, const umad_ca_t *adapter, const umad_port_t *port)
{
    struct adapter_port *chosen = search->chosen;

    if (be64toh(port->port_guid) != chosen->guid || strcmp(port->link_layer, "Ethernet") == 0)
        return;
    if (strcmp(adapter->ca_name, chosen->device) == 0) {
        chosen->planes++;
    } else if (be32toh(port->capmask) & SM_DISABLED) {
        text_copy(chosen->general_device, sizeof(chosen->general_device), adapter->ca_name);
        chosen->general_number = port->portnum;
    }
}

static void search_adapters(struct search *search,
                            void (*visit)(struct search *, const umad_ca_t *, const umad_port_t *))
{
    char names[UMAD_MAX_DEVICES][UMAD_CA_NAME_LEN];
    int count = umad_get_cas_names(names, UMAD_MAX_DEVICES);

    for (int i = 0; i < count; i++) {
        umad_ca_t adapter;

        if (umad_get_ca(names[i], &adapter) < 0)
            continue;
        for (int number = 0; number < UMAD_CA_MAX_PORTS && number <= adapter.numports; number++)
            if (adapter.ports[number])
                visit(search, &adapter, adapter.ports[number]);
        umad_release_ca(&adapter);
    }
}

bool adapter_choose(uint64_t guid, bool simulated, struct adapter_port *chosen, struct error *error)
{
    struct search search = {guid, simulated, chosen, 0, ""};

    /* With it, ibsim raises IsSM before any agent exists, and the first SMInfo Get is a crash
     * (sim_client_init in sim_client.c, and __receiver in umad2sim.c). */
    unsetenv("SIM_SET_ISSM");
    umad_init();
    search_adapters(&search, consider);
    if (search.merit) {
        search_adapters(&search, pair);
        chosen->planes = chosen->general_device[0] ? chosen->planes : 1;
        return true;
    }
    if (guid && search.seen[0])
        return fail(error, "no usable port has GUID 0x%016" PRIx64 "; this host has %s", guid,
                    search.seen);
    if (simulated)
        return fail(error,
                    "--simulated, but no simulated adapter is here: start ibsim, and run smd "
                    "under ibsim-run");
    if (search.seen[0])
        return fail(error,
                    "no port here can run a subnet manager: %s. Use a physical port in "
                    "InfiniBand mode. A multi-plane adapter needs its SMI device: `rdma dev add "
                    "smi0 type SMI parent DEVICE`",
                    search.seen);
    return fail(error, "no InfiniBand adapter was found: check `ibstat`, and load the adapter's "
                       "driver and ib_umad. To try smd without hardware, run `make demo`");
}
