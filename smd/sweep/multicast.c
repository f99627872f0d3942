/* Multicast forwarding tables: what to read of them, and what they should hold.
 *
 * Every block up to the highest MLID in use is kept known on every switch. Beyond that,
 * MulticastFDBTop shuts off what an earlier SM left; a switch without one is read, and cleared. */
#include <sys/param.h>

#include "routing/multicast.h"
#include "smd/sweep/vports.h"

struct multicast_job {
    uint64_t revision;
    unsigned blocks;
    bool stands;
    struct error loop; /* that the trees hold */
    size_t count;
    struct tree_member members[];
};

static const uint8_t empty_block[BLOCK_SIZE];

static unsigned blocks_in_use(const struct pass *pass)
{
    return howmany(registry_mlid_span(pass->parts->registry), MLIDS_PER_BLOCK);
}

static bool offers_top(const struct pass *pass, const struct node *node)
{
    return port_capabilities(pass->topology, node_port(pass->topology, node, 0)) &
           CAP_MULTICAST_TOP;
}

/* Some switches set the capability bit and then answer the Set with status 0x1C, which is why
 * OpenSM has use_mfttop (mcast_mgr_set_mfttop). */
static bool has_top(const struct pass *pass, const struct node *node)
{
    return offers_top(pass, node) && pass->settings.use_mfttop &&
           !port_has_refused(pass->topology, node_port(pass->topology, node, 0),
                             MULTICAST_TOP_NAME);
}

/* The top goes to the end of its block, so that it need not be rewritten for each new group. Even
 * without use_mfttop, one that was set earlier must not shut off groups that are in use. */
bool multicast_wanted_top(const struct pass *pass, const struct node *node, unsigned *top)
{
    unsigned held = field(node->switch_info, IB_SW_MCAST_FDB_TOP_F);

    *top = FIRST_MLID - 1 +
           MIN(pass->multicast->blocks * MLIDS_PER_BLOCK,
               MIN(field(node->switch_info, IB_SW_MCAST_FDB_CAP_F), MLID_COUNT));
    return offers_top(pass, node) &&
           (pass->settings.use_mfttop || (held >= FIRST_MLID && held < *top));
}

void multicast_doubt_beyond_top(struct node *node)
{
    node_forget_block(node, mft_key(0, 0));
}

uint64_t multicast_revision(const struct pass *pass)
{
    return pass->multicast->revision;
}

/* A table that is in use is read, so that its trees can stay. Any other is simply rewritten. */
static struct block_range unread(const struct pass *pass, const struct port *port)
{
    const struct node *node = port_node(pass->topology, port);

    if (pass->round || node_block(node, mft_key(0, 0)) ||
        !node_has_active_link(pass->topology, node))
        return (struct block_range){0};
    return (struct block_range){0,
                                has_top(pass, node)
                                    ? MIN(MAX(blocks_in_use(pass), 1U), mft_blocks(node))
                                    : mft_blocks(node),
                                mft_positions(node)};
}

static bool is_worth_keeping(const struct pass *pass, struct block_key key, const uint8_t *data)
{
    return mft_key_block(key) < MAX(blocks_in_use(pass), 1U) ||
           memcmp(data, empty_block, BLOCK_SIZE) != 0;
}

static void want(void *context, const struct node *node, struct block_key key, const uint8_t *data)
{
    struct pass *pass = context;

    table_want(pass, node_port(pass->topology, node, 0), key, data);
}

static void route(void *context)
{
    struct pass *pass = context;
    struct multicast_job *job = pass->multicast;
    struct block_key key;

    multicast_route(&(struct multicast_request){pass->topology, &pass->routing, job->members,
                                                job->count, job->blocks, pass->orders.verify},
                    want, pass, &job->loop);
    EACH_NODE(node, pass->topology)
        EACH_BLOCK(index, key, node, UMAD_SM_ATTR_MCAST_FT)
    if (mft_key_block(key) >= job->blocks)
        want(pass, node, key, empty_block);
}

static bool is_unchanged(const struct port *port, const struct port *old)
{
    return port->mbps == old->mbps && !((port->flags ^ old->flags) & PORT_AVOIDED);
}

static bool trees_stand(const struct pass *pass, uint64_t revision)
{
    const struct topology *before = pass->before ? pass->before->topology : NULL;

    if (pass->parts->memory->multicast_revision != revision || !before || pass->routing.tables ||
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

static uint64_t physical_guid(const struct pass *pass, uint64_t guid)
{
    const struct port *vport = vports_find(pass_vports(pass), guid);

    return vport ? port_physical(pass->topology, vport)->guid : guid;
}

static bool plan(struct pass *pass)
{
    const struct registrations *registrations = registry_read(pass->parts->registry);
    bool stand = !pass->orders.verify && trees_stand(pass, registrations->revision);
    size_t count = 0;

    EACH_ENTRY(group, stand ? NULL : registrations->groups)
        count += group->members.count;
    struct multicast_job *job = xcalloc(1, sizeof(*job) + count * sizeof(struct tree_member));
    *job = (struct multicast_job){registrations->revision, blocks_in_use(pass)};
    pass->multicast = job;
    job->stands = stand;
    if (stand)
        return false;
    EACH_ENTRY(group, registrations->groups)
        EACH(member, group->members)
            job->members[job->count++] =
                (struct tree_member){physical_guid(pass, member->port), group->mlid,
                                     member->state & JOIN_RECEIVES, group->parameters.sl};
    pass_offload(pass, route);
    return true;
}

void multicast_announce(struct pass *pass)
{
    const struct multicast_job *job = pass->multicast;
    bool *was_said = &pass->parts->memory->multicast_loops;

    if (job->loop.text[0] && !*was_said)
        events_add(pass->parts->events, LEVEL_WARNING, "routing",
                   "smd found no multicast tree that is safe beside the routes of %s, so heavy "
                   "multicast can stall in a %s",
                   pass->routing.memo.engine, job->loop.text);
    if (!job->stands)
        *was_said = job->loop.text[0];
}

const struct table_plan mft_plan = {unread, is_worth_keeping, .plan = plan};
