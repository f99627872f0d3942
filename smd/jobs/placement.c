#include "smd/jobs/placement.h"

#include <sys/param.h>

bool job_host_ports(const host_index *index, const struct topology *topology,
                    const struct job_host *host, guid_list *ports, struct error *error)
{
    struct host_ports found;

    if (host->guid) {
        PUSH(*ports, host->guid);
        return topology_find_port(topology, host->guid) ||
               fail(error, "no port on the fabric is '%.64s'", host->name);
    }
    hosts_find(index, host->name, &found, error);
    EACH(port, found)
        PUSH(*ports, port->guid);
    return found.count;
}

static struct host_ports named_ports(const host_index *index, const char *name)
{
    struct host_ports found;
    struct error ignored;

    hosts_find(index, name, &found, &ignored);
    return found;
}

/* These give SIZE_MAX where there is none. */

static size_t rail_of_its_like(struct host_ports own, struct host_ports whole, uint64_t guid)
{
    EACH(port, own) {
        if (port->guid != guid)
            continue;
        EACH(other, whole)
            if (host_ports_are_alike(port, other))
                return (size_t)(other - whole.items);
    }
    return SIZE_MAX;
}

static size_t rail_with(const uint64_t *row, size_t rails, uint64_t guid)
{
    for (size_t rail = 0; rail < rails; rail++)
        if (row[rail] == guid)
            return rail;
    return SIZE_MAX;
}

static void place_host(const Smd__JobRecord *job, size_t rank, const guid_list *ports,
                       struct host_ports own, struct host_ports whole, struct placement placement)
{
    enum { BY_NAME, AS_BEFORE, ANYWHERE, WAYS };
    uint64_t *row = placement.ports + rank * placement.rails;

    for (int way = 0; way < WAYS; way++)
        EACH(guid, *ports) {
            size_t rail = SIZE_MAX;

            if (way == BY_NAME)
                rail = rail_of_its_like(own, own.count == placement.rails ? own : whole, *guid);
            else if (way == ANYWHERE)
                rail = rail_with(row, placement.rails, 0);
            else if (job->rails)
                rail = rail_with(job->ports + rank * job->rails, job->rails, *guid);
            if (rail < placement.rails && !row[rail] &&
                rail_with(row, placement.rails, *guid) == SIZE_MAX)
                row[rail] = *guid;
        }
}

struct placement placement_make(const host_index *index, const Smd__JobRecord *job,
                                const guid_list *ports)
{
    struct placement placement = {0};
    struct host_ports whole = {0};

    for (size_t rank = 0; rank < job->n_hosts; rank++)
        placement.rails = MAX(placement.rails, ports[rank].count);
    for (size_t rank = 0; rank < job->n_hosts && whole.count < placement.rails; rank++) {
        struct host_ports own = named_ports(index, job->hosts[rank]);

        whole = own.count > whole.count ? own : whole;
    }
    placement.ports = NEW_ARRAY(uint64_t, job->n_hosts * placement.rails);
    for (size_t rank = 0; rank < job->n_hosts; rank++)
        place_host(job, rank, &ports[rank], named_ports(index, job->hosts[rank]), whole, placement);
    return placement;
}
