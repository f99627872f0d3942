#include "tests/support/delays.h"

#include <sys/param.h>

#include <utlist.h>

#include "tests/support/fabrics.h"
#include "tests/support/world_internal.h"

enum { MICROS_PER_MILLI = 1000 };

struct agent {
    micros free_at;
    unsigned held;
};

/* An SMP on its way out, or its reply on the way back. */
struct journey {
    struct packet packet;
    unsigned hop;        /* how many links it is from the requester */
    struct agent *agent; /* that holds it; NULL before the first */
    micros due;          /* when that one has done with it */
    struct journey *prev, *next;
};

struct delays {
    struct delay_set set;
    struct agent *agents;     /* by node */
    struct journey *journeys; /* soonest first */
    micros now;
    struct delay_counts counts;
};

static const struct umad_smp *smp_of(const struct journey *journey)
{
    return (const struct umad_smp *)journey->packet.bytes->bytes;
}

static bool is_reply(const struct journey *journey)
{
    return smp_of(journey)->method == UMAD_METHOD_GET_RESP;
}

static int goes_first(const struct journey *queued, const struct journey *added)
{
    return queued->due <= added->due ? -1 : 1;
}

static void end_journey(struct journey *journey)
{
    blob_unref(journey->packet.bytes);
    free(journey);
}

/* NULL if a cable on the way is out. */
static struct agent *agent_at(struct world *world, const struct journey *journey)
{
    struct umad_smp route = *smp_of(journey);

    route.hop_ptr = 0;
    route.hop_cnt = (uint8_t)journey->hop;
    const struct port *entry = hardware_follow(&world->hardware, journey->packet.port, &route);
    return entry ? &world->delays->agents[entry->node] : NULL;
}

static void visit_agent(struct world *world, struct journey *journey)
{
    struct delays *delays = world->delays;
    struct agent *agent = agent_at(world, journey);
    bool answers = !is_reply(journey) && journey->hop == smp_of(journey)->hop_cnt;

    if (!agent || agent->held >= delays->set.room) {
        delays->counts.dropped += agent != NULL;
        end_journey(journey);
        return;
    }
    agent->held++;
    agent->free_at = MAX(agent->free_at, delays->now + delays->set.hop) +
                     (answers ? delays->set.answer : delays->set.pass);
    journey->agent = agent;
    journey->due = agent->free_at;
    DL_INSERT_INORDER(delays->journeys, journey, goes_first);
}

static void count_set(struct delays *delays, const struct umad_smp *smp)
{
    if (smp->method != UMAD_METHOD_SET)
        return;
    delays->counts.last_set = delays->now;
    if (be16toh(smp->attr_id) == UMAD_SM_ATTR_LINEAR_FT)
        delays->counts.last_block = delays->now;
}

static void move_on(struct world *world, struct journey *journey)
{
    if (is_reply(journey) ? journey->hop > 1 : journey->hop < smp_of(journey)->hop_cnt) {
        journey->hop = is_reply(journey) ? journey->hop - 1 : journey->hop + 1;
        visit_agent(world, journey);
        return;
    }
    count_set(world->delays, smp_of(journey));
    journey->packet.arrive(world, &journey->packet);
    end_journey(journey);
}

static void post(struct world *world, struct packet packet)
{
    struct delays *delays = world->delays;
    struct journey *journey = NEW(struct journey);

    delays->now = MAX(delays->now, world->now * MICROS_PER_MILLI);
    journey->packet = packet;
    if (delays->set.loss && smp_of(journey)->hop_cnt &&
        !test_random(&world->dice, delays->set.loss)) {
        delays->counts.dropped++;
        end_journey(journey);
    } else if (is_reply(journey)) {
        journey->hop = smp_of(journey)->hop_cnt;
        journey->due = delays->now + delays->set.hop;
        DL_INSERT_INORDER(delays->journeys, journey, goes_first);
    } else {
        journey->hop = MIN(smp_of(journey)->hop_cnt, 1);
        visit_agent(world, journey);
    }
}

/* The world's clock stands still meanwhile, and a member acts on each reply as it comes. */
static void finish_this_millisecond(struct world *world)
{
    struct delays *delays = world->delays;
    struct journey *journey;

    while ((journey = delays->journeys) && journey->due / MICROS_PER_MILLI <= world->now) {
        DL_DELETE(delays->journeys, journey);
        delays->now = journey->due;
        if (journey->agent)
            journey->agent->held--;
        const struct packet *last = world->packets ? world->packets->prev : NULL;
        move_on(world, journey);
        if (world->packets && world->packets->prev != last)
            world_run(world, 0);
    }
}

void delays_run(struct world *world, millis duration)
{
    for (world_run(world, 0); duration; duration--) {
        finish_this_millisecond(world);
        world_run(world, 1);
    }
}

struct delay_counts *delays_counts(struct world *world)
{
    return &world->delays->counts;
}

void delays_attach(struct world *world, const struct delay_set *set)
{
    world->delays = NEW(struct delays);
    world->delays->set = *set;
    world->delays->agents = NEW_ARRAY(struct agent, world->hardware.fabric->nodes.count);
    world->post_directed = post;
}

void delays_detach(struct world *world)
{
    struct journey *journey, *next;

    DL_FOREACH_SAFE(world->delays->journeys, journey, next)
        end_journey(journey);
    free(world->delays->agents);
    free(world->delays);
    world->delays = NULL;
    world->post_directed = world_post;
}
