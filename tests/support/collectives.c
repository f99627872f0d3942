#include "tests/support/collectives.h"

#include <sys/param.h>

#include "routing/avoid.h"
#include "tests/support/fabrics.h"

enum { RUN = 4, SMALLEST_JOB = 8, STEPS_SAMPLED = 100 };

typedef VECTOR(uint32_t) index_list;

static int by_index(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static index_list list_hosts(const struct topology *fabric, bool scattered, uint64_t *dice)
{
    index_list hosts = {0};

    EACH_PORT(port, fabric)
        if (!node_is_switch(port_node(fabric, port)) && port->lid && port_peer(fabric, port))
            PUSH(hosts, port_index(fabric, port));
    for (size_t run = 1; scattered && run < hosts.count / RUN; run++) {
        size_t other = test_random(dice, (unsigned)run + 1);

        for (size_t i = 0; i < RUN; i++) {
            uint32_t moved = hosts.items[run * RUN + i];

            hosts.items[run * RUN + i] = hosts.items[other * RUN + i];
            hosts.items[other * RUN + i] = moved;
        }
    }
    return hosts;
}

routed_jobs test_jobs(const struct topology *fabric, bool scattered, size_t size, uint64_t seed)
{
    index_list hosts = list_hosts(fabric, scattered, &seed);
    routed_jobs jobs = {0};

    for (size_t at = 0, ranks; hosts.count - at >= (size ?: SMALLEST_JOB); at += ranks) {
        unsigned sizes = 1;

        while ((size_t)SMALLEST_JOB << sizes <= MIN(hosts.count / 4, hosts.count - at))
            sizes++;
        ranks = size ?: (size_t)SMALLEST_JOB << test_random(&seed, sizes);
        struct job_ports job = {jobs.count + 1, ranks, 1, NEW_ARRAY(uint64_t, ranks)};
        qsort(hosts.items + at, ranks, sizeof(uint32_t), by_index);
        for (size_t rank = 0; rank < ranks; rank++)
            job.guids[rank] = fabric->ports.items[hosts.items[at + rank]].guid;
        PUSH(jobs, (struct routed_job){job, JOB_WAITING});
    }
    free(hosts.items);
    return jobs;
}

static size_t partner(enum collective collective, size_t ranks, size_t rank, unsigned step)
{
    unsigned bits = 1;

    while (1U << bits < ranks)
        bits++;
    if (collective == COLLECTIVE_BUTTERFLY)
        return rank ^ 1U << step % bits;
    return (rank + 1 + (collective == COLLECTIVE_RING ? 0 : step % (ranks - 1))) % ranks;
}

/* Appends the ports by which the job's flows leave one switch for another. */
static void send_step(const struct topology *fabric, const struct job_ports *job,
                      enum collective collective, unsigned step, index_list *exits)
{
    for (size_t i = 0; i < job->rails * job->ranks; i++) {
        size_t rank = i % job->ranks, other = partner(collective, job->ranks, rank, step);
        const struct port *at = topology_find_port(fabric, job->guids[i]);
        const struct port *to =
            other < job->ranks ? topology_find_port(fabric, job->guids[i - rank + other]) : NULL;

        while (at && to && port_peer(fabric, at) != to) {
            const struct node *node = port_node(fabric, port_peer(fabric, at));

            at = node_port(fabric, node, lft_lookup(node->lft, to->lid));
            if (port_joins_switches(fabric, at))
                PUSH(*exits, port_index(fabric, at));
        }
    }
}

static double share_of(const struct topology *fabric, const routed_jobs *jobs,
                       enum collective collective)
{
    size_t *ends = NEW_ARRAY(size_t, jobs->count), *times = NEW_ARRAY(size_t, jobs->count);
    double sum = 0, ports = 0;
    index_list exits = {0};
    uint64_t dice = 1;

    for (unsigned sample = 0; sample < STEPS_SAMPLED; sample++) {
        size_t *flows = NEW_ARRAY(size_t, fabric->ports.count);

        exits.count = 0;
        for (size_t i = 0; i < jobs->count; i++) {
            send_step(fabric, &jobs->items[i].ports, collective, test_random(&dice, 1 << 20),
                      &exits);
            ends[i] = exits.count;
        }
        EACH(exit, exits)
            flows[*exit]++;
        for (size_t i = 0, at = 0; i < jobs->count; i++) {
            size_t worst = 1;

            for (; at < ends[i]; at++)
                worst = MAX(worst, flows[exits.items[at]]);
            times[i] += worst;
        }
        free(flows);
    }
    EACH(job, *jobs) {
        double weight = (double)(job->ports.ranks * job->ports.rails);

        sum += weight * STEPS_SAMPLED / (double)times[job - jobs->items];
        ports += weight;
    }
    free(exits.items);
    free(times);
    free(ends);
    return sum / ports;
}

struct job_shares test_shares(const struct topology *fabric, const routed_jobs *jobs)
{
    struct job_shares shares;

    for (enum collective collective = 0; collective < COLLECTIVES; collective++)
        shares.of[collective] = share_of(fabric, jobs, collective);
    return shares;
}

struct topology *test_cut_cables(struct topology *fabric, unsigned percent, uint64_t seed)
{
    index_list cables = {0};

    EACH_PORT(port, fabric)
        if (port_joins_switches(fabric, port) && port < port_peer(fabric, port))
            PUSH(cables, port_index(fabric, port));
    for (size_t left = (cables.count * percent + 50) / 100; left; left--) {
        uint32_t *cable = &cables.items[test_random(&seed, (unsigned)cables.count)];

        topology_disconnect(fabric, &fabric->ports.items[*cable]);
        *cable = cables.items[--cables.count];
    }
    free(cables.items);
    return fabric;
}
