/* Publishing what a pass has made. Workers copy, encode and free; the loop only writes records. */
#include "smd/state/doubts.h"
#include "smd/sweep/vports.h"

/* Takes over the topology. The caller owns the result. */
static struct subnet *make_subnet(const struct pass *pass, struct topology *topology)
{
    struct subnet *subnet = subnet_new(topology, &pass->routing.memo);

    subnet->sm_guid = pass->own->guid;
    subnet->prefix = pass->policy->subnet_prefix;
    subnet->timeout = (uint8_t)pass->settings.subnet_timeout;
    return subnet;
}

/* A takeover clears PORT_CONFIGURED at every end port, as the next one will. To publish that would
 * rewrite every node's record while the hosts wait. */
static void prepare_copy(void *context)
{
    struct pass *pass = context;
    struct topology *copy = topology_copy(pass->topology);

    EACH_PORT(port, copy) {
        const struct port *old = port_is_end(port) && pass->before
                                     ? topology_find_port(pass->before->topology, port->guid)
                                     : NULL;

        if (old)
            port->flags |= old->flags & PORT_CONFIGURED;
    }
    publication_prepare(pass->publication, make_subnet(pass, copy));
}

/* A host asks SA as soon as its port is Active or is told to reregister. */
void publish_prepare_for_new_ports(struct pass *pass)
{
    if (!ports_have_work(pass) && !vports_are_rising(pass))
        return;
    pass->publication = publication_new(pass->parts->state);
    pass_offload(pass, prepare_copy);
}

static void prepare_result(void *context)
{
    struct pass *pass = context;
    struct subnet *subnet = make_subnet(pass, pass->topology);

    pass->result = subnet_ref(subnet);
    publication_prepare(pass->publication, subnet);
}

void publish_prepare_result(struct pass *pass)
{
    pass->publication = publication_new(pass->parts->state);
    pass_offload(pass, prepare_result);
}

static void note_what_stands(struct pass *pass)
{
    struct sweep_memory *memory = pass->parts->memory;
    bool is_complete = !pass->failures && !pass->plan_again;

    memory->planned_policy = is_complete ? pass->policy->serial + 1 : 0;
    settings_clear(&memory->planned_settings);
    settings_copy(&memory->planned_settings, &pass->settings);
    memory->multicast_revision = is_complete ? multicast_revision(pass) : 0;
}

/* The sweeper's copy is made only once the last subnet has gone, so that there are never three. */
static void clear_up(void *context)
{
    struct pass *pass = context;

    publication_free(pass->publication);
    pass->publication = NULL;
    if (!pass->result)
        return;
    subnet_unref(pass->before);
    pass->before = NULL;
    pass->copy_of_result = topology_copy(pass->result->topology);
}

void publish_prepared(struct pass *pass)
{
    if (!pass->publication)
        return;
    if (!pass->round)
        unicast_remember(pass);
    if (!pass->round && pass->result)
        note_what_stands(pass);
    pass->repeat = !state_publish_piece(pass->parts->state, pass->publication);
}

/* What the watchers record belongs to this sweep, and is there when it ends. */
void publish_clear_up(struct pass *pass)
{
    pass->repeat = pass->publication && state_is_telling(pass->parts->state);
    if (pass->publication && !pass->repeat)
        pass_offload(pass, clear_up);
}

void publish_release(struct pass *pass)
{
    publication_free(pass->publication);
    if (!pass->result)
        return;
    pass->own = NULL;
    pass->topology = pass->copy_of_result;
    subnet_unref(pass->result);
    pass->result = NULL;
}

void publish_conclude(struct pass *pass)
{
    publish_release(pass);
    doubts_withdraw_all(pass->parts->replica);
}
