/* PathRecord queries between random hosts of a three-level fat tree, from their arrival at SA to
 * the send of the reply, which is checked. The time includes what SA has its workers do. Each tree
 * is measured whole, and with some cables out and some slow. `paths RADIX...` chooses other sizes.
 */
#include <stdio.h>

#include "tests/bench/cpu_time.h"
#include "tests/support/fabrics.h"
#include "tests/support/sa_rig.h"

enum { QUERIES = 3000000, BURST = 512, ONE_CABLE_IN = 100 };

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

/* Of the cables between switches, one in a hundred is out, and as many run at half their speed. */
static struct topology *damage(struct topology *tree)
{
    uint64_t dice = 1;

    EACH_PORT(port, tree) {
        struct port *peer = port_peer(tree, port);

        if (!peer || peer < port || port_is_end(port) || port_is_end(peer))
            continue;
        unsigned roll = test_random(&dice, ONE_CABLE_IN);
        if (roll == 0)
            topology_disconnect(tree, port);
        else if (roll == 1)
            peer->mbps = port->mbps /= 2;
    }
    return tree;
}

static bool measure(struct topology *tree, const char *condition)
{
    static const struct mad_port_ops ops = {check_reply};
    struct sa_rig *rig = sa_rig_new(tree, "auto");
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
    double began = cpu_ms();
    for (size_t done = 1; done <= QUERIES; done++) {
        struct host from = hosts.items[test_random(&dice, (unsigned)hosts.count)];
        struct host to = hosts.items[test_random(&dice, (unsigned)hosts.count)];

        gid_write(request.data + AT_SGID, link_local(from.guid));
        gid_write(request.data + AT_DGID, link_local(to.guid));
        request.mad_hdr.tid = to.lid;
        mad_port_deliver(&rig->port,
                         &(struct mad){{.lid = htobe16(from.lid)}, 0, MAD_SIZE, &request});
        if (done % BURST == 0 || done == QUERIES)
            sa_rig_run(rig, 1);
    }
    printf("%6zu hosts, %s: %.0f paths a second, %zu wrong\n", hosts.count, condition,
           1e3 * QUERIES / (cpu_ms() - began), QUERIES - right);
    free(hosts.items);
    sa_rig_free(rig);
    return right == QUERIES;
}

static bool measure_size(unsigned radix)
{
    return measure(three_level_tree(radix), "whole") &&
           measure(damage(three_level_tree(radix)), "damaged");
}

int main(int argc, char **argv)
{
    bool ok = argc > 1 || (measure_size(20) && measure_size(36));

    for (int i = 1; ok && i < argc; i++)
        ok = measure_size((unsigned)strtoul(argv[i], NULL, 10));
    return !ok;
}
