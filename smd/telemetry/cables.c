#include "smd/telemetry/cables.h"

#include <math.h>

#include "smd/state/drains.h"
#include "smd/state/records.h"
#include "smd/telemetry/tally.h"

enum { KEPT_MS = 24 * HOUR_MS };

static millis oldest_kept(millis now)
{
    return now > KEPT_MS ? now - KEPT_MS : 0;
}

struct gathering {
    cable_list cables;
    millis since;
};

static void gather(void *context, const char *key, const struct blob *value)
{
    struct gathering *gathering = context;
    Smd__CableRecord *cable = record_unpack(RECORD_CABLE, value);

    if (cable && cable->n_ends == 2 && cable->down_ms >= gathering->since)
        PUSH(gathering->cables, cable);
    else
        message_free(cable);
}

static int latest_first(const void *a, const void *b)
{
    const Smd__CableRecord *left = *(Smd__CableRecord *const *)a;
    const Smd__CableRecord *right = *(Smd__CableRecord *const *)b;
    int order = COMPARE(right->down_ms, left->down_ms);

    order = order ? order : COMPARE(left->ends[0]->node_guid, right->ends[0]->node_guid);
    return order ? order : COMPARE(left->ends[0]->port, right->ends[0]->port);
}

cable_list cables_read(const struct replica *replica, millis now)
{
    struct gathering gathering = {.since = oldest_kept(now)};

    record_each_packed(replica, RECORD_CABLE, gather, &gathering);
    SORT(gathering.cables, latest_first);
    return gathering.cables;
}

void cables_clear(cable_list *cables)
{
    EACH(cable, *cables)
        message_free(*cable);
    free(cables->items);
    *cables = (cable_list){0};
}

const struct port *cable_end_port(const struct topology *topology, const Smd__CableEnd *end)
{
    const struct node *node = topology_find_node(topology, end->node_guid);

    return node && end->port <= node->last_port ? node_port(topology, node, end->port) : NULL;
}

bool cable_is_down(const struct topology *topology, const Smd__CableRecord *cable)
{
    for (int i = 0; i < 2; i++) {
        const struct port *port = cable_end_port(topology, cable->ends[i]);

        if (port && port->peer != NONE)
            return false;
    }
    return true;
}

static const struct port *first_end(const struct topology *topology, const struct port *port)
{
    const struct port *peer = port_peer(topology, port);
    int order = COMPARE(node_is_switch(port_node(topology, port)),
                        node_is_switch(port_node(topology, peer)));

    return order > 0 || (order == 0 && port < peer) ? port : peer;
}

static struct record_key key_of(const struct topology *topology, const struct port *port)
{
    return record_named(RECORD_CABLE, "%016" PRIx64 ".%u", port_node(topology, port)->guid,
                        port->number);
}

float cable_downs(const struct replica *replica, const struct topology *topology,
                  const struct port *port, millis now)
{
    Smd__CableRecord *cable = record_read(replica, key_of(topology, first_end(topology, port)));
    float downs = cable ? faded(cable->downs, cable->down_ms, now) : 0;

    message_free(cable);
    return downs;
}

static void note_loss(const struct cable_parts *parts, const struct topology *topology,
                      const struct port *port, bool is_drained, millis now)
{
    const struct port *ports[2] = {port, port_peer(topology, port)};
    Smd__CableRecord cable = SMD__CABLE_RECORD__INIT;
    Smd__CableEnd ends[2];
    struct label names[2];

    for (int i = 0; i < 2; i++) {
        const struct node *node = port_node(topology, ports[i]);

        smd__cable_end__init(&ends[i]);
        names[i] = node_label(node);
        ends[i].node_guid = node->guid;
        ends[i].port = ports[i]->number;
        ends[i].port_guid = port_end(topology, ports[i])->guid;
        ends[i].lid = port_end(topology, ports[i])->lid;
        ends[i].name = names[i].text;
        ends[i].on_switch = node_is_switch(node);
    }
    cable.n_ends = 2;
    cable.ends = (Smd__CableEnd *[]){&ends[0], &ends[1]};
    cable.down_ms = now;
    /* Work on a drained cable is not flapping. */
    cable.downs = cable_downs(parts->replica, topology, port, now) + (is_drained ? 0 : 1);
    record_put(parts->replica, key_of(topology, port), &cable.base);
    if (!is_drained && lroundf(cable.downs) == parts->settings->link_flap_limit)
        events_add(parts->events, LEVEL_WARNING, "health",
                   "%s - %s is flapping: down about %.0f times in the last hour",
                   port_label(topology, port).text, port_label(topology, ports[1]).text,
                   cable.downs);
}

void cables_note_losses(const struct cable_parts *parts, const struct topology *before,
                        const struct topology *after, millis now)
{
    if (topology_same_cabling(before, after))
        return;
    size_t kept = cables_forget(parts->replica, oldest_kept(now));
    drain_list drains = drains_read(parts->replica);

    /* Those with an end still in sight come first: they are why the others have gone. */
    for (int in_sight = 1; in_sight >= 0; in_sight--)
        EACH_PORT(port, before) {
            if (port->peer == NONE || first_end(before, port) != port)
                continue;
            const struct port *near = port_counterpart(before, port, after);
            const struct port *far = port_counterpart(before, port_peer(before, port), after);
            bool survives = near && far && port_peer(after, near) == far;

            if (survives || (near || far) != in_sight)
                continue;
            if (record_packed(parts->replica, key_of(before, port)) || kept++ < CABLES_KEPT)
                note_loss(parts, before, port, drains_cover_port(&drains, before, port), now);
        }
    drains_clear(&drains);
}

struct forgetting {
    struct replica *replica;
    millis time;
    size_t left;
};

static void forget_one(void *context, const char *key, const struct blob *value)
{
    struct forgetting *forgetting = context;
    Smd__CableRecord *cable = record_unpack(RECORD_CABLE, value);

    if (cable && cable->down_ms >= forgetting->time)
        forgetting->left++;
    else
        replica_delete(forgetting->replica, key);
    message_free(cable);
}

size_t cables_forget(struct replica *replica, millis time)
{
    struct forgetting forgetting = {replica, time};

    record_each_packed(replica, RECORD_CABLE, forget_one, &forgetting);
    return forgetting.left;
}
