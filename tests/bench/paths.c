/* PathRecord queries between random hosts of a three-level fat tree, from their arrival at SA to
 * the send of the reply, which is checked. `paths RADIX...` chooses other sizes. */
#include <stdio.h>
#include <time.h>

#include "tests/support/fabrics.h"
#include "tests/support/sa_rig.h"
#include "tests/support/virtual_loop.h"

enum { QUERIES = 3000000, BURST = 512 };

struct host {
    uint64_t guid;
    uint16_t lid;
};

static size_t right;

/* The TID carries the LID that the reply must name. */
static bool check_reply(struct mad_port *port, const ib_mad_addr_t *to, const void *bytes,
                        size_t size, unsigned timeout_ms, unsigned retries)
{
    const sa_packet *reply = bytes;

    right += !reply->mad_hdr.status && wire_get(reply->data + AT_DLID, 2) == reply->mad_hdr.tid;
    return true;
}

static struct topology *three_level_tree(unsigned radix)
{
    struct topology *tree = topology_new();
    unsigned half = radix / 2, cores = half * half, hosts = 0;
    char name[32];

    for (unsigned i = 0; i < cores + radix * radix; i++)
        test_add_switch(tree, "switch", radix);
    for (unsigned pod = 0; pod < radix; pod++)
        for (unsigned i = 0, first = cores + pod * radix; i < half; i++)
            for (unsigned j = 0; j < half; j++) {
                snprintf(name, sizeof(name), "h%u", hosts++);
                test_cable(tree, test_add_host(tree, name, 1), first + i);
                test_cable(tree, first + i, first + half + j);
                test_cable(tree, first + half + i, i * half + j);
            }
    test_address(tree, 0);
    return tree;
}

static double cpu_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool measure(unsigned radix)
{
    static const struct mad_port_ops ops = {check_reply};
    struct sa_rig *rig = sa_rig_new(three_level_tree(radix), "auto");
    sa_packet request = path_request(sa_rig_host(rig, 0), sa_rig_host(rig, 0));
    VECTOR(struct host) hosts = {0};
    uint64_t dice = 1;

    EACH_PORT(port, rig->fabric)
        if (port->lid && port->number)
            PUSH(hosts, (struct host){port->guid, port->lid});
    if (!hosts.count)
        abort();
    rig->port.ops = &ops;
    sa_rig_run(rig, 100);
    right = 0;
    double began = cpu_seconds();
    for (size_t done = 1; done <= QUERIES; done++) {
        struct host from = hosts.items[test_random(&dice, (unsigned)hosts.count)];
        struct host to = hosts.items[test_random(&dice, (unsigned)hosts.count)];

        gid_write(request.data + AT_SGID, link_local(from.guid));
        gid_write(request.data + AT_DGID, link_local(to.guid));
        request.mad_hdr.tid = to.lid;
        mad_port_deliver(&rig->port,
                         &(struct mad){{.lid = htobe16(from.lid)}, 0, MAD_SIZE, &request});
        if (done % BURST == 0 || done == QUERIES)
            virtual_loop_turn(rig->parts.loop);
    }
    printf("%6zu hosts: %.0f paths a second, %zu wrong\n", hosts.count,
           QUERIES / (cpu_seconds() - began), QUERIES - right);
    free(hosts.items);
    sa_rig_free(rig);
    return right == QUERIES;
}

int main(int argc, char **argv)
{
    bool ok = argc > 1 || (measure(20) && measure(36));

    for (int i = 1; ok && i < argc; i++)
        ok = measure((unsigned)strtoul(argv[i], NULL, 10));
    return !ok;
}
