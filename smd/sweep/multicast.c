/* Multicast forwarding tables: reading those that are unknown, planning, and writing what differs.
 *
 * Every block up to the highest MLID in use is kept known on every switch. Beyond that,
 * MulticastFDBTop shuts off what an earlier SM left; a switch without one is read, and cleared. */
#include <sys/param.h>

#include "routing/multicast.h"
#include "smd/sweep/pass.h"

struct multicast_job {
    uint64_t revision;
    unsigned blocks;
    size_t count;
    struct tree_member members[];
};

static const uint8_t empty_block[BLOCK_SIZE];

static unsigned blocks_in_use(const struct pass *pass)
{
    return howmany(registry_mlid_span(pass->parts->registry), MLIDS_PER_BLOCK);
}

static bool has_top(const struct pass *pass, const struct node *node)
{
    return port_capabilities(pass->topology, node_port(pass->topology, node, 0)) &
           CAP_MULTICAST_TOP;
}

/* `detail` carries the number of blocks to read. */
static void read_next(struct pass *pass, const struct port *port, unsigned blocks)
{
    const struct node *node = port_node(pass->topology, port);
    unsigned next = (unsigned)pass->progress[port->node]++, positions = mft_positions(node);

    if (next < blocks * positions)
        pass_send(
            pass, port,
            (struct smp_query){UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_MCAST_FT,
                               .modifier = mft_key(next / positions, next % positions).modifier,
                               .detail = blocks});
}

/* A table that is in use is read, so that its trees can stay. Any other is simply rewritten. A
 * switch whose unicast table is in doubt, as in an audit, has this one checked too. */
void multicast_read(struct pass *pass)
{
    unsigned in_use = MAX(blocks_in_use(pass), 1U);

    EACH_NODE(node, pass->topology) {
        if (!node_is_switch(node))
            continue;
        bool is_known = node_block(node, mft_key(0, 0));
        if ((is_known && !(node->doubts & DOUBT_LFT)) ||
            !node_has_active_link(pass->topology, node))
            continue;
        if (!is_known)
            pass->parts->memory->multicast_revision = 0;
        for (unsigned slot = 0; slot < pass->parts->settings->smp_node_window; slot++)
            read_next(pass, node_port(pass->topology, node, 0),
                      is_known || has_top(pass, node) ? MIN(in_use, mft_blocks(node))
                                                      : mft_blocks(node));
    }
}

void multicast_on_read(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    struct block_key key = {UMAD_SM_ATTR_MCAST_FT, 0, reply->query->modifier};

    if (reply->outcome != SMP_OK)
        return;
    if (mft_key_block(key) < MAX(blocks_in_use(pass), 1U) ||
        memcmp(reply->data, empty_block, BLOCK_SIZE) != 0)
        node_store_block(port_node(pass->topology, port), key, reply->data);
    read_next(pass, port, reply->query->detail);
}

/* pass_want_block is for the loop: this leaves the doubts to multicast_announce. */
static void want(void *context, const struct node *node, struct block_key key, const uint8_t *data)
{
    struct pass *pass = context;
    const uint8_t *installed = node_block(node, key);
    struct block_write write = {STAGE_MULTICAST, node->first_port, key};

    if (installed && memcmp(installed, data, BLOCK_SIZE) == 0)
        return;
    memcpy(write.data, data, BLOCK_SIZE);
    PUSH(pass->block_writes, write);
}

static void route(void *context)
{
    struct pass *pass = context;
    struct multicast_job *job = pass->multicast;

    multicast_route(pass->topology, job->members, job->count, job->blocks, want, pass);
    EACH_NODE(node, pass->topology)
        for (size_t index = 0; node_is_switch(node) && index < node_block_count(node); index++) {
            struct block_key key;

            node_block_at(node, index, &key);
            if (key.attribute == UMAD_SM_ATTR_MCAST_FT && mft_key_block(key) >= job->blocks)
                want(pass, node, key, empty_block);
        }
}

static bool is_unchanged(const struct port *port, const struct port *old)
{
    return port->mbps == old->mbps && !((port->flags ^ old->flags) & PORT_AVOIDED);
}

static bool trees_stand(const struct pass *pass, uint64_t revision)
{
    const struct topology *before = pass->before ? pass->before->topology : NULL;

    if (pass->parts->memory->multicast_revision != revision || !before ||
        !topology_same_cabling(before, pass->topology))
        return false;
    EACH_PORT(port, pass->topology)
        if (!is_unchanged(port, &before->ports.items[port_index(pass->topology, port)]))
            return false;
    EACH_NODE(node, pass->topology)
        if (node_is_switch(node) &&
            !blob_equal(node->blocks, before->nodes.items[node_index(pass->topology, node)].blocks))
            return false;
    return true;
}

void multicast_plan(struct pass *pass)
{
    const struct registrations *registrations = registry_read(pass->parts->registry);
    bool stand = trees_stand(pass, registrations->revision);
    size_t count = 0;

    EACH_ENTRY(group, stand ? NULL : registrations->groups)
        count += group->members.count;
    struct multicast_job *job = xcalloc(1, sizeof(*job) + count * sizeof(struct tree_member));
    *job = (struct multicast_job){registrations->revision, blocks_in_use(pass)};
    pass->multicast = job;
    if (stand)
        return;
    EACH_ENTRY(group, registrations->groups)
        EACH(member, group->members)
            job->members[job->count++] =
                (struct tree_member){member->port, group->mlid, member->state & JOIN_RECEIVES};
    pass_offload(pass, route);
}

static const struct node *switch_of(const struct pass *pass, const struct block_write *write)
{
    return write->key.attribute == UMAD_SM_ATTR_MCAST_FT
               ? port_node(pass->topology, &pass->topology->ports.items[write->port])
               : NULL;
}

void multicast_announce(struct pass *pass)
{
    EACH(write, pass->block_writes) {
        const struct node *node = switch_of(pass, write);

        if (node && !pass->progress[node_index(pass->topology, node)]++)
            pass_doubt(pass, node, DOUBT_BLOCKS);
    }
}

/* Parts of an old tree and of a new one could close a loop, and multicast has no hop limit. So
 * every branch that goes is cut before any is added. */
void multicast_prune(struct pass *pass)
{
    EACH(write, pass->block_writes) {
        const struct node *node = switch_of(pass, write);
        const uint8_t *installed = node ? node_block(node, write->key) : NULL;
        struct smp_query query = {UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_MCAST_FT,
                                  .modifier = write->key.modifier};

        for (size_t at = 0; installed && at < BLOCK_SIZE; at++)
            query.data[at] = installed[at] & write->data[at];
        if (installed && memcmp(query.data, installed, BLOCK_SIZE) != 0)
            pass_send(pass, node_port(pass->topology, node, 0), query);
    }
}

void multicast_write(struct pass *pass)
{
    pass_write_blocks(pass, STAGE_MULTICAST);
}

/* The top goes to the end of its block, so that it need not be rewritten for each new group. */
void multicast_set_top(struct pass *pass)
{
    pass->parts->memory->multicast_revision = pass->failures ? 0 : pass->multicast->revision;
    EACH_NODE(node, pass->topology) {
        if (!node_is_switch(node) || !has_top(pass, node))
            continue;
        struct smp_query query = {UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_SWITCH_INFO};
        unsigned mlids = MIN(pass->multicast->blocks * MLIDS_PER_BLOCK,
                             MIN(field(node->switch_info, IB_SW_MCAST_FDB_CAP_F), MLID_COUNT));
        memcpy(query.data, node->switch_info, SWITCH_INFO_SIZE);
        set_field(query.data, IB_SW_MCAST_FDB_TOP_F, FIRST_MLID + mlids - 1);
        if (memcmp(query.data, node->switch_info, SWITCH_INFO_SIZE) != 0)
            pass_send(pass, node_port(pass->topology, node, 0), query);
    }
}
