#include "tests/support/ipoib_hosts.h"

#include <sys/param.h>

#include "tests/support/fabrics.h"
#include "tests/support/flood.h"
#include "tests/support/sa_requests.h"

enum { RETRY_MS = 100, BROADCAST_MLID = 0xc000 };

static void on_reply(void *context, const struct port *port, const struct mad *mad)
{
    const struct umad_hdr *header = mad->bytes;

    EACH(host, *(ipoib_hosts *)context)
        host->joined |= host->port == port && host->tid == header->tid && !header->status;
}

void ipoib_hosts_add(ipoib_hosts *hosts, struct world *world, const char *node)
{
    PUSH(*hosts, (struct ipoib_host){test_port(world->hardware.fabric, node, 1)});
    world->host_receives = on_reply;
    world->host_context = hosts;
}

bool ipoib_hosts_all_joined(ipoib_hosts *hosts, struct world *world)
{
    bool all = true;

    EACH(host, *hosts) {
        const struct hardware_port *port =
            &world->hardware.ports[port_index(world->hardware.fabric, host->port)];

        if (host->events != port->reregisters + port->activations)
            *host = (struct ipoib_host){host->port, port->reregisters + port->activations};
        all &= host->joined;
    }
    return all;
}

void ipoib_hosts_run(ipoib_hosts *hosts, struct world *world, millis duration)
{
    for (millis end = world->now + duration; world->now < end;
         world_run(world, MIN(RETRY_MS, end - world->now))) {
        if (ipoib_hosts_all_joined(hosts, world))
            continue;
        EACH(host, *hosts) {
            sa_packet join =
                member_request(SET, BROADCAST_JOIN, BROADCAST_MGID, host->port->guid, JOIN_FULL);

            if (host->joined || host->port->state != PORT_ACTIVE)
                continue;
            join.mad_hdr.tid = host->tid = htobe64(host->events);
            world_ask_sa(world, host->port, &join, sizeof(join));
        }
    }
}

bool ipoib_hosts_hear_each_other(const ipoib_hosts *hosts, const struct world *world,
                                 struct error *why)
{
    const struct topology *fabric = world->hardware.fabric;
    bool good = true;

    EACH(sender, *hosts) {
        unsigned *copies = NEW_ARRAY(unsigned, fabric->ports.count);

        good = good && (flood_from(fabric, sender->port, BROADCAST_MLID, copies) ||
                        fail(why, "a broadcast loops"));
        EACH(host, *hosts)
            if (good && host != sender && copies[port_index(fabric, host->port)] != 1)
                good = fail(why, "%s hears %s %u times", port_label(fabric, host->port).text,
                            port_label(fabric, sender->port).text,
                            copies[port_index(fabric, host->port)]);
        free(copies);
    }
    return good;
}
