#include "routing/job_traffic.h"

#include <sys/param.h>

#include "base/digest.h"
#include "fabric/directed.h"

enum { LINE_RATE_TIME = 256 };
enum { LANES = 8, FLOWS_EACH_CACHE_LINE = 32, LINKS_AHEAD = 6 };

/* The steps of a large job's all-to-all differ little in time, so a few stand for them all. */
enum { MANY_STEPS = 500, STEPS_FOR_MANY = 16 };

#define EACH_COLLECTIVE(each) for (enum collective each = 0; each < COLLECTIVES; each++)
#define EACH_TRIAL(each, mask)                                                                     \
    for (uint64_t left_ = (mask), each; left_ && (each = (uint64_t)__builtin_ctzll(left_), true);  \
         left_ &= left_ - 1)

uint32_t collective_steps(enum collective collective, size_t ranks)
{
    if (collective == COLLECTIVE_RING || ranks < 3)
        return 1;
    if (collective == COLLECTIVE_ALL_TO_ALL)
        return (uint32_t)ranks - 1;
    return 64 - (uint32_t)__builtin_clzll(ranks - 1);
}

uint32_t collective_sender(enum collective collective, size_t ranks, uint32_t step, uint32_t rank)
{
    if (collective != COLLECTIVE_BUTTERFLY)
        return rank > step ? rank - step - 1 : rank + (uint32_t)ranks - step - 1;
    return (rank ^ 1U << step) < ranks ? rank ^ 1U << step : NONE;
}

struct traffic traffic_new(const struct graph *graph, struct blob **tables)
{
    return (struct traffic){graph, tables, .links = NEW_ARRAY(struct link_traffic *, graph->exits),
                            NEW_ARRAY(uint32_t, graph->exits)};
}

void traffic_clear(struct traffic *traffic)
{
    EACH(job, traffic->jobs) {
        free(job->ports);
        free(job->uses.items);
    }
    for (size_t exit = 0; exit < traffic->graph->exits; exit++) {
        if (traffic->links[exit])
            free(traffic->links[exit]->users.items);
        free(traffic->links[exit]);
    }
    free(traffic->jobs.items);
    free(traffic->links);
    free(traffic->place);
}

const struct destination *traffic_find_port(const struct graph *graph, uint64_t guid)
{
    const struct port *port = guid ? topology_find_port(graph->topology, guid) : NULL;
    const struct destination *found =
        port && port->lid < graph->table_size ? graph->by_lid[port->lid] : NULL;

    return found && found->is_host ? found : NULL;
}

static struct link_traffic *link_at(struct traffic *traffic, uint32_t exit)
{
    if (!traffic->links[exit])
        traffic->links[exit] = NEW(struct link_traffic);
    return traffic->links[exit];
}

/* All ones if that trial is in the set. With it a loop over LANES trials needs no branch, and the
 * compiler takes them all at once. */
static inline uint16_t lane_mask(uint64_t trials, size_t lane)
{
    static const uint16_t bits[LANES] = {1, 2, 4, 8, 16, 32, 64, 128};

    return (uint16_t) - ((uint16_t)((uint16_t)trials & bits[lane]) == bits[lane]);
}

static void add_flows(struct link_traffic *link, enum collective collective, uint64_t trials,
                      int each)
{
    for (uint16_t *flows = link->flows[collective]; trials; flows += LANES, trials >>= LANES)
        for (size_t lane = 0; lane < LANES; lane++)
            flows[lane] += (uint16_t)each & lane_mask(trials, lane);
}

/* GCC would drop a call that does nothing but prefetch. */
__attribute__((always_inline)) static inline void prefetch_trials(const uint16_t *flows)
{
    for (size_t trial = 0; trial < TRIALS; trial += FLOWS_EACH_CACHE_LINE)
        __builtin_prefetch(&flows[trial]);
}

static void mark_stale(struct traffic *traffic, const struct link_traffic *link)
{
    EACH(user, link->users)
        traffic->jobs.items[user->job].is_stale = true;
}

static uint32_t time_each_flow(const struct traffic *traffic, const struct job_traffic *job,
                               uint32_t exit)
{
    return (uint32_t)MIN((uint64_t)LINE_RATE_TIME * job->mbps / traffic->graph->mbps[exit],
                         UINT16_MAX);
}

/* More flows can only raise a time, so the users' other links need not be looked at. */
static void slow_users(struct traffic *traffic, const struct link_use *added)
{
    const struct link_traffic *link = traffic->links[added->exit];

    EACH(user, link->users) {
        struct job_traffic *job = &traffic->jobs.items[user->job];

        if (job->is_stale)
            continue;
        uint32_t each = time_each_flow(traffic, job, added->exit);
        EACH_COLLECTIVE(collective)
        EACH_TRIAL(trial, user->trials[collective] & added->trials[collective])
        {
            uint32_t *time = &job->time[collective][trial];
            uint32_t slowed = MAX(*time, each * link->flows[collective][trial]);

            job->total[collective] += slowed - *time;
            *time = slowed;
        }
    }
}

/* The trials share the steps out evenly, in an order that is the job's own. */
static void draw_steps(struct job_traffic *job, uint64_t id)
{
    uint64_t seed = digest_mix(1, id);
    unsigned short dice[3] = {(uint16_t)seed, (uint16_t)(seed >> 16), (uint16_t)(seed >> 32)};

    EACH_COLLECTIVE(collective)
    {
        uint32_t steps = collective_steps(collective, job->ranks), *step = job->step[collective];

        for (uint32_t trial = 0, drawn = 0; trial < collective_trials(collective); trial++) {
            uint32_t other = (uint32_t)nrand48(dice) % (trial + 1);

            step[trial] = step[other];
            if (steps < MANY_STEPS || trial % (TRIALS / STEPS_FOR_MANY) == 0)
                drawn = (trial * steps + (uint32_t)nrand48(dice) % steps) / TRIALS;
            step[other] = drawn;
        }
    }
}

struct sample {
    enum collective collective;
    uint32_t step;
    uint64_t trials;
};

static size_t list_samples(const struct job_traffic *job, struct sample *samples)
{
    size_t count = 0;

    EACH_COLLECTIVE(collective)
    for (size_t trial = 0, first = count; trial < collective_trials(collective); trial++) {
        size_t at = first;

        while (at < count && samples[at].step != job->step[collective][trial])
            at++;
        if (at == count)
            samples[count++] = (struct sample){collective, job->step[collective][trial]};
        samples[at].trials |= 1ULL << trial;
    }
    return count;
}

/* A flow on its way to the port that is being traced. */
struct traced_flow {
    const struct sample *sample;
    uint32_t at, exit;
};

static void note_flow(struct traffic *traffic, const struct traced_flow *flow, int each)
{
    uint32_t index = (uint32_t)traffic->jobs.count - 1, *place = &traffic->place[flow->exit];
    link_uses *uses = &traffic->jobs.items[index].uses;
    const struct sample *sample = flow->sample;

    if (!*place) {
        PUSH(*uses, (struct link_use){flow->exit, index});
        *place = (uint32_t)uses->count;
    }
    uses->items[*place - 1].trials[sample->collective] |= sample->trials;
    if (each)
        add_flows(link_at(traffic, flow->exit), sample->collective, sample->trials, each);
}

/* All take each hop together, so that their misses of the cache overlap. */
static void trace_flows(struct traffic *traffic, struct traced_flow *flows, size_t count,
                        const struct destination *to, int each)
{
    const struct graph *graph = traffic->graph;
    const link_uses *uses = &traffic->jobs.items[traffic->jobs.count - 1].uses;

    for (unsigned hop = 0; count && hop < MAX_HOPS; hop++) {
        size_t going = 0;

        for (size_t i = 0; i < count; i++)
            flows[i].exit =
                graph_exit(graph, flows[i].at, traffic->tables[flows[i].at]->bytes[to->lid]);
        for (size_t i = 0; i < count; i++) {
            const struct link_traffic *link = traffic->links[flows[i].exit];
            uint32_t place = traffic->place[flows[i].exit];

            if (link && each)
                prefetch_trials(link->flows[flows[i].sample->collective]);
            if (place)
                __builtin_prefetch(&uses->items[place - 1]);
        }
        for (size_t i = 0; i < count; i++) {
            uint32_t next = graph->beyond[flows[i].exit];

            if (next == NO_SWITCH)
                continue;
            note_flow(traffic, &flows[i], each);
            if (next != to->home)
                flows[going++] = (struct traced_flow){flows[i].sample, next};
        }
        count = going;
    }
}

void traffic_retrace(struct traffic *traffic, int each)
{
    struct job_traffic *job = &traffic->jobs.items[traffic->jobs.count - 1];
    struct sample samples[COLLECTIVES * TRIALS];
    size_t count = list_samples(job, samples);

    job->uses.count = 0;
    for (size_t i = 0; i < job->rails * job->ranks; i++) {
        uint32_t rank = (uint32_t)(i % job->ranks);
        const struct destination **rail = job->ports + i - rank;
        struct traced_flow flows[COLLECTIVES * TRIALS];
        size_t senders = 0;

        for (const struct sample *sample = samples; rail[rank] && sample < samples + count;
             sample++) {
            uint32_t sender = collective_sender(sample->collective, job->ranks, sample->step, rank);

            if (sender != NONE && rail[sender] && rail[sender]->home != rail[rank]->home)
                flows[senders++] = (struct traced_flow){sample, rail[sender]->home};
        }
        trace_flows(traffic, flows, senders, rail[rank], each);
    }
    EACH(use, job->uses) {
        traffic->place[use->exit] = 0;
        if (each > 0)
            slow_users(traffic, use);
        else if (each < 0)
            mark_stale(traffic, traffic->links[use->exit]);
    }
}

struct job_traffic *traffic_add(struct traffic *traffic, const struct job_ports *ports)
{
    const struct graph *graph = traffic->graph;
    size_t count = ports->ranks * ports->rails;
    struct job_traffic job = {ports->ranks, ports->rails,
                              NEW_ARRAY(const struct destination *, count), UINT32_MAX};

    for (size_t i = 0; i < count; i++) {
        const struct destination *port = job.ports[i] = traffic_find_port(graph, ports->guids[i]);

        if (port)
            job.mbps = MIN(job.mbps, graph->mbps[graph_exit(graph, port->home, port->port)]);
    }
    draw_steps(&job, ports->id);
    PUSH(traffic->jobs, job);
    traffic_retrace(traffic, 1);
    return &traffic->jobs.items[traffic->jobs.count - 1];
}

void traffic_protect(struct traffic *traffic)
{
    struct job_traffic *job = &traffic->jobs.items[traffic->jobs.count - 1];

    job->is_protected = job->is_stale = true;
    EACH(use, job->uses)
        PUSH(traffic->links[use->exit]->users, *use);
}

static void note_most(uint16_t *restrict most, const uint16_t *restrict flows, uint64_t trials)
{
    for (size_t first = 0; first < TRIALS; first += LANES, trials >>= LANES)
        for (size_t lane = 0; lane < LANES; lane++) {
            uint16_t met = flows[first + lane] & lane_mask(trials, lane);

            most[first + lane] = MAX(most[first + lane], met);
        }
}

/* Takes the uses from `first` on that have its speed, and returns the one after them. */
static const struct link_use *measure_one_speed(const struct traffic *traffic,
                                                struct job_traffic *job,
                                                const struct link_use *first)
{
    const struct link_use *use = first, *end = job->uses.items + job->uses.count;
    const uint32_t *mbps = traffic->graph->mbps;
    uint32_t each = time_each_flow(traffic, job, first->exit);
    uint16_t most[COLLECTIVES][TRIALS] = {0};

    for (; use < end && mbps[use->exit] == mbps[first->exit]; use++) {
        if (end - use > LINKS_AHEAD) {
            const struct link_traffic *ahead = traffic->links[use[LINKS_AHEAD].exit];

            prefetch_trials(ahead->flows[COLLECTIVE_ALL_TO_ALL]);
            prefetch_trials(ahead->flows[COLLECTIVE_BUTTERFLY]);
        }
        EACH_COLLECTIVE(collective)
        if (use->trials[collective])
            note_most(most[collective], traffic->links[use->exit]->flows[collective],
                      use->trials[collective]);
    }
    EACH_COLLECTIVE(collective)
    for (unsigned trial = 0; trial < collective_trials(collective); trial++)
        job->time[collective][trial] =
            MAX(job->time[collective][trial], each * most[collective][trial]);
    return use;
}

static void measure(const struct traffic *traffic, struct job_traffic *job)
{
    memset(job->time, 0, sizeof(job->time));
    for (size_t done = 0; done < job->uses.count;)
        done = (size_t)(measure_one_speed(traffic, job, job->uses.items + done) - job->uses.items);
    EACH_COLLECTIVE(collective)
    {
        job->total[collective] = 0;
        for (unsigned trial = 0; trial < collective_trials(collective); trial++) {
            job->time[collective][trial] = MAX(job->time[collective][trial], LINE_RATE_TIME);
            job->total[collective] += job->time[collective][trial];
        }
    }
    job->is_stale = false;
}

struct job_shares traffic_shares(const struct traffic *traffic, struct job_traffic *job)
{
    struct job_shares shares;

    measure(traffic, job);
    EACH_COLLECTIVE(collective)
    shares.of[collective] =
        (double)LINE_RATE_TIME * collective_trials(collective) / (double)job->total[collective];
    return shares;
}

size_t traffic_refresh(struct traffic *traffic)
{
    size_t steps = 0;

    EACH(job, traffic->jobs)
        if (job->is_stale) {
            measure(traffic, job);
            steps += job->ranks * job->rails * COLLECTIVES * TRIALS;
        }
    return steps;
}

void traffic_set_limits(struct traffic *traffic)
{
    traffic_refresh(traffic);
    EACH(job, traffic->jobs)
        memcpy(job->limit, job->total, sizeof(job->limit));
}

static void visit_bottlenecks(const struct traffic *traffic, const struct job_traffic *job,
                              enum collective collective, debt_visitor *visit, void *context)
{
    EACH(use, job->uses) {
        const uint16_t *flows = traffic->links[use->exit]->flows[collective];
        uint32_t each = time_each_flow(traffic, job, use->exit);
        bool is_worst = false;

        EACH_TRIAL(trial, use->trials[collective])
        is_worst |= flows[trial] > 1 && each * flows[trial] == job->time[collective][trial];
        if (is_worst)
            visit(context, use->exit, collective);
    }
}

bool traffic_find_debts(const struct traffic *traffic, debt_visitor *visit, void *context)
{
    bool any = false;

    EACH(job, traffic->jobs)
        EACH_COLLECTIVE(collective)
    if (job->is_protected && job->total[collective] > job->limit[collective]) {
        visit_bottlenecks(traffic, job, collective, visit, context);
        any = true;
    }
    return any;
}

bool traffic_debts_are_slight(const struct traffic *traffic)
{
    EACH(job, traffic->jobs)
        EACH_COLLECTIVE(collective)
    if (job->is_protected &&
        job->total[collective] > job->limit[collective] + job->limit[collective] / TRIALS)
        return false;
    return true;
}

struct delay {
    struct job_traffic *job;
    enum collective collective;
    uint32_t *time, old;
};

typedef VECTOR(struct delay) delays;

/* Counts what one more flow on the link costs each of its users. False once one passes its limit.
 */
static bool delay_users(struct traffic *traffic, uint32_t exit, const struct traffic_move *move,
                        delays *made)
{
    const struct link_traffic *link = link_at(traffic, exit);

    EACH(user, link->users) {
        struct job_traffic *job = &traffic->jobs.items[user->job];
        uint32_t each = time_each_flow(traffic, job, exit);

        EACH_COLLECTIVE(collective)
        {
            EACH_TRIAL(trial, user->trials[collective] & move->trials[collective])
            {
                uint32_t *time = &job->time[collective][trial];
                uint32_t slowed = each * (link->flows[collective][trial] + 1U);

                if (slowed <= *time)
                    continue;
                PUSH(*made, (struct delay){job, collective, time, *time});
                job->total[collective] += slowed - *time;
                *time = slowed;
                if (job->total[collective] > job->limit[collective] &&
                    (collective == COLLECTIVE_RING || !move->may_overdraw))
                    return false;
            }
        }
    }
    return true;
}

/* A user gains from a flow that leaves only in a trial in which this link holds it back. */
static void relieve_users(struct traffic *traffic, uint32_t exit, const struct traffic_move *move)
{
    const struct link_traffic *link = link_at(traffic, exit);

    EACH(user, link->users) {
        struct job_traffic *job = &traffic->jobs.items[user->job];

        if (job->is_stale)
            continue;
        uint32_t each = time_each_flow(traffic, job, exit);
        EACH_COLLECTIVE(collective)
        EACH_TRIAL(trial, user->trials[collective] & move->trials[collective])
        job->is_stale |= each * link->flows[collective][trial] >= job->time[collective][trial];
    }
}

bool traffic_move(struct traffic *traffic, const struct traffic_move *move)
{
    delays made = {0};
    bool is_allowed = true;

    for (size_t hop = 0; is_allowed && hop < move->hops; hop++)
        is_allowed =
            move->from[hop] == move->to[hop] || delay_users(traffic, move->to[hop], move, &made);
    while (!is_allowed && made.count) {
        const struct delay *delay = &made.items[--made.count];

        delay->job->total[delay->collective] -= *delay->time - delay->old;
        *delay->time = delay->old;
    }
    free(made.items);
    for (size_t hop = 0; is_allowed && hop < move->hops; hop++) {
        struct link_traffic *from = link_at(traffic, move->from[hop]);

        if (move->from[hop] == move->to[hop])
            continue;
        relieve_users(traffic, move->from[hop], move);
        EACH_COLLECTIVE(collective)
        {
            add_flows(from, collective, move->trials[collective], -1);
            add_flows(traffic->links[move->to[hop]], collective, move->trials[collective], 1);
        }
    }
    return is_allowed;
}
