/* One entry at a time is given the equal way on which its flows cost least, round after round.
 *
 * A step is as slow as its busiest link, so a link's cost grows exponentially with its flows. Each
 * of the job's own steps is counted by itself. Other jobs may be at any step, so theirs enter as a
 * mean over the trials, and that mean is then simply a factor. Jobs that start later will fill the
 * room that is left on a link, so that room has a cost too: it makes a job keep to few links, and
 * leave whole ones to others. */
#include "routing/job_search.h"

#include <math.h>
#include <sys/param.h>

#include "fabric/directed.h"

enum { MOST_ROUNDS = 20, ROUNDS_TO_OVERDRAW = 4 };
enum { MOST_FLOWS_COUNTED = 128, MOST_ALL_TO_ALL_FLOWS = 140000 };

static const double GROWTH = 8;         /* of a link's cost, with each flow */
static const double LEAST_GAIN = 0.015; /* that is worth a write */
static const double COST_OF_ROOM = 4;   /* on an idle link of an idle fabric */
/* An engine's order suits packed jobs, and its neighbours to come as well. */
static const double LEAST_GAIN_IF_PACKED = 0.4;
static const double IMPORTANCE[COLLECTIVES] = {
    [COLLECTIVE_RING] = 1000, [COLLECTIVE_ALL_TO_ALL] = 1, [COLLECTIVE_BUTTERFLY] = 1.5};

struct step {
    enum collective collective;
    uint32_t number;
    uint64_t trials;
    double weight, cost;
    double part; /* of the steps of the all-to-all; 0 in another collective */
};

/* The cost of so many flows, on links of one speed. */
struct tariff {
    uint32_t mbps;
    double of[MOST_FLOWS_COUNTED + 1];
};

struct link_cost {
    const struct tariff *tariff;
    double others[COLLECTIVES];
    double busy;      /* the mean number of flows, when all jobs do an all-to-all */
    uint16_t flows[]; /* the job's own, by step */
};

/* The flows to the port in hand that have come to one switch: a list of steps, through `next`. */
struct arrivals {
    uint32_t first, last, count; /* only if `count` is not 0 */
};

struct search {
    struct traffic *traffic;
    const struct graph *graph;
    const struct job_traffic *job;
    struct equal_ways *ways;
    VECTOR(struct step) steps;
    bool is_sampled; /* the job is too large for every step of its all-to-all to be listed */
    uint32_t step_in[COLLECTIVES][TRIALS];
    VECTOR(struct tariff *) tariffs;
    struct link_cost **links;  /* by exit; NULL until it is looked at */
    struct arrivals *arrivals; /* by switch */
    uint32_t *next;            /* by step */
    VECTOR(uint32_t) reached;  /* the switches that have arrivals */
    uint32_t *in_hand;         /* the steps of the flows at one switch */
    double cost_of_room, least_gain;
    bool may_overdraw;
    size_t flows_in_hand, spent, moves;
};

typedef void switch_visitor(struct search *search, uint32_t at);

static void list_steps(struct search *search, enum collective collective)
{
    const struct job_traffic *job = search->job;
    uint32_t count = collective_steps(collective, job->ranks);

    for (uint32_t number = 0; number < count; number++) {
        struct step step = {collective, number};

        for (unsigned trial = 0; trial < collective_trials(collective); trial++)
            if (job->step[collective][trial] == number) {
                step.trials |= 1ULL << trial;
                search->step_in[collective][trial] = (uint32_t)search->steps.count;
            }
        if (collective == COLLECTIVE_ALL_TO_ALL)
            step.part = search->is_sampled ? (double)__builtin_popcountll(step.trials) / TRIALS
                                           : 1.0 / count;
        if (step.trials || !search->is_sampled)
            PUSH(search->steps, step);
    }
}

static const struct tariff *tariff_for(struct search *search, uint32_t mbps)
{
    EACH(known, search->tariffs)
        if ((*known)->mbps == mbps)
            return *known;
    struct tariff *tariff = NEW(struct tariff);
    tariff->mbps = mbps;
    for (unsigned flows = 0; flows <= MOST_FLOWS_COUNTED; flows++)
        tariff->of[flows] =
            pow(GROWTH, fmin((double)flows * search->job->mbps / mbps, MOST_FLOWS_COUNTED));
    PUSH(search->tariffs, tariff);
    return tariff;
}

static struct link_cost *link_at(struct search *search, uint32_t exit)
{
    if (!search->links[exit])
        search->links[exit] =
            xcalloc(1, sizeof(struct link_cost) + search->steps.count * sizeof(uint16_t));
    return search->links[exit];
}

static void price_link(struct search *search, uint32_t exit)
{
    const struct link_traffic *all = search->traffic->links[exit];
    struct link_cost *link = link_at(search, exit);

    link->tariff = tariff_for(search, search->graph->mbps[exit]);
    for (enum collective collective = 0; collective < COLLECTIVES; collective++) {
        unsigned trials = all && all->users.count ? collective_trials(collective) : 0;
        double sum = 0;

        for (unsigned trial = 0; trial < trials; trial++) {
            unsigned others =
                all->flows[collective][trial] - link->flows[search->step_in[collective][trial]];

            link->busy += collective == COLLECTIVE_ALL_TO_ALL ? (double)others / trials : 0;
            sum += link->tariff->of[MIN(others, MOST_FLOWS_COUNTED)];
        }
        link->others[collective] = trials ? sum / trials : 1;
    }
}

/* What the flows in hand add to the cost of a link, which `has_them` already or not. */
static double cost_on(struct search *search, uint32_t exit, bool has_them)
{
    if (!search->links[exit] || !search->links[exit]->tariff)
        price_link(search, exit);
    const struct link_cost *link = search->links[exit];
    double ring = 0, rest = 0, busy = link->busy;

    for (size_t i = 0; i < search->flows_in_hand; i++) {
        const struct step *step = &search->steps.items[search->in_hand[i]];
        unsigned flows = MIN(link->flows[search->in_hand[i]] - has_them, MOST_FLOWS_COUNTED - 1);
        double added = link->others[step->collective] *
                       (link->tariff->of[flows + 1] - link->tariff->of[flows]);

        /* A ring pays only for collisions, so that it leaves the rest of the choice to others. */
        if (step->collective == COLLECTIVE_RING)
            ring = IMPORTANCE[COLLECTIVE_RING] * MAX(added - (GROWTH - 1), 0);
        else
            rest += step->weight * added;
        busy -= has_them * step->part;
    }
    search->spent += search->flows_in_hand + 2;
    return ring + rest * (1 + search->cost_of_room * MAX(1 - busy, 0));
}

static void count_flows(struct search *search, uint32_t exit, int each)
{
    struct link_cost *link = link_at(search, exit);

    for (size_t i = 0; i < search->flows_in_hand; i++) {
        const struct step *step = &search->steps.items[search->in_hand[i]];

        link->flows[search->in_hand[i]] += each;
        link->busy += each * step->part;
    }
}

static void count_entry(struct search *search, uint32_t at)
{
    count_flows(search, equal_ways_exit(search->ways, at), 1);
}

static void weigh_entry(struct search *search, uint32_t at)
{
    uint32_t exit = equal_ways_exit(search->ways, at);

    if (!search->links[exit]->tariff)
        price_link(search, exit);
    const struct link_cost *link = search->links[exit];
    for (size_t i = 0; i < search->flows_in_hand; i++) {
        struct step *step = &search->steps.items[search->in_hand[i]];
        unsigned flows = link->flows[search->in_hand[i]];

        step->cost += link->others[step->collective] *
                      link->tariff->of[MIN(flows, MOST_FLOWS_COUNTED)] / flows;
    }
}

static void follow(const struct search *search, uint32_t exit, size_t hops, uint32_t *path)
{
    path[0] = exit;
    for (size_t hop = 1; hop < hops; hop++)
        path[hop] = equal_ways_exit(search->ways, search->graph->beyond[path[hop - 1]]);
}

/* Gives up once the cost reaches `bound`. */
static double cost_by(struct search *search, uint32_t exit, const uint32_t *in_use, size_t hops,
                      double bound)
{
    double cost = cost_on(search, exit, exit == in_use[0]);

    for (size_t hop = 1; hop < hops && cost < bound; hop++) {
        exit = equal_ways_exit(search->ways, search->graph->beyond[exit]);
        cost += cost_on(search, exit, exit == in_use[hop]);
    }
    return cost;
}

static bool try_port(struct search *search, uint32_t at, unsigned port, const uint32_t *in_use,
                     size_t hops)
{
    uint32_t path[MAX_HOPS];
    struct traffic_move move = {in_use, path, hops, .may_overdraw = search->may_overdraw};

    follow(search, graph_exit(search->graph, at, port), hops, path);
    for (size_t i = 0; i < search->flows_in_hand; i++) {
        const struct step *step = &search->steps.items[search->in_hand[i]];

        move.trials[step->collective] |= step->trials;
    }
    if (!traffic_move(search->traffic, &move))
        return false;
    for (size_t hop = 0; hop < hops; hop++) {
        count_flows(search, in_use[hop], -1);
        count_flows(search, path[hop], 1);
    }
    table_set(&search->traffic->tables[at], search->ways->destination->lid, port);
    search->moves++;
    return true;
}

static bool has_in_hand(const struct search *search, enum collective collective)
{
    for (size_t i = 0; i < search->flows_in_hand; i++)
        if (search->steps.items[search->in_hand[i]].collective == collective)
            return true;
    return false;
}

/* A move for a sample of an all-to-all would help only the sample. */
static bool is_worth_moving(const struct search *search)
{
    return !search->is_sampled || has_in_hand(search, COLLECTIVE_RING) ||
           has_in_hand(search, COLLECTIVE_BUTTERFLY);
}

static void improve_entry(struct search *search, uint32_t at)
{
    uint8_t ports[UINT8_MAX];
    double costs[UINT8_MAX];
    uint32_t in_use[MAX_HOPS];
    size_t hops = equal_ways_hops(search->ways, at);
    size_t count =
        hops <= MAX_HOPS && is_worth_moving(search) ? equal_ways_list(search->ways, at, ports) : 0;

    if (!count)
        return;
    /* These miss the cache, so they are fetched side by side before any is needed. */
    for (size_t i = 0; i < count; i++) {
        uint32_t exit = graph_exit(search->graph, at, ports[i]);

        __builtin_prefetch(search->links[exit]);
        if (hops > 1)
            __builtin_prefetch(
                search->links[equal_ways_exit(search->ways, search->graph->beyond[exit])]);
    }
    follow(search, equal_ways_exit(search->ways, at), hops, in_use);
    double bound = cost_by(search, in_use[0], in_use, hops, INFINITY) * (1 - search->least_gain);
    for (size_t i = 0; i < count; i++)
        costs[i] = cost_by(search, graph_exit(search->graph, at, ports[i]), in_use, hops, bound);
    for (;;) {
        size_t best = 0;

        for (size_t i = 1; i < count; i++)
            best = costs[i] < costs[best] ? i : best;
        if (costs[best] >= bound || try_port(search, at, ports[best], in_use, hops))
            return;
        costs[best] = INFINITY;
    }
}

static bool ring_collides(struct search *search, uint32_t at)
{
    uint32_t in_use[MAX_HOPS];
    size_t hops = equal_ways_hops(search->ways, at);

    if (hops > MAX_HOPS || !has_in_hand(search, COLLECTIVE_RING))
        return false;
    follow(search, equal_ways_exit(search->ways, at), hops, in_use);
    return cost_by(search, in_use[0], in_use, hops, INFINITY) >= IMPORTANCE[COLLECTIVE_RING];
}

static void clear_ring(struct search *search, uint32_t at)
{
    if (ring_collides(search, at))
        improve_entry(search, at);
}

/* One collision halves a ring, and on a busy fabric each way round it may delay somebody a little.
 */
static void clear_ring_on_credit(struct search *search, uint32_t at)
{
    size_t moves = search->moves;

    clear_ring(search, at);
    search->may_overdraw = search->moves == moves;
    if (search->may_overdraw)
        clear_ring(search, at);
    search->may_overdraw = false;
}

static void arrive(struct search *search, uint32_t at, struct arrivals more)
{
    struct arrivals *arrivals = &search->arrivals[at];

    if (at == search->ways->destination->home)
        return;
    if (arrivals->count) {
        search->next[more.last] = arrivals->first;
        more.last = arrivals->last;
        more.count += arrivals->count;
    } else {
        PUSH(search->reached, at);
        __builtin_prefetch(&search->ways->tables[at]->bytes[search->ways->destination->lid]);
    }
    *arrivals = more;
}

static void pass_through(struct search *search, uint32_t at, switch_visitor *visit)
{
    struct arrivals arrivals = search->arrivals[at];

    search->arrivals[at].count = 0;
    search->flows_in_hand = arrivals.count;
    for (uint32_t i = 0, step = arrivals.first; i < arrivals.count; i++, step = search->next[step])
        search->in_hand[i] = step;
    visit(search, at);
    arrive(search, search->graph->beyond[equal_ways_exit(search->ways, at)], arrivals);
}

/* Visits each switch that flows to the port pass, the farthest first, with those flows in hand. */
static void visit_routes_to(struct search *search, size_t index, switch_visitor *visit)
{
    const struct job_traffic *job = search->job;
    uint32_t rank = (uint32_t)(index % job->ranks);
    const struct destination **rail = job->ports + index - rank;
    unsigned farthest = 0;

    search->ways->destination = rail[rank];
    search->reached.count = 0;
    for (uint32_t i = 0; i < search->steps.count; i++) {
        const struct step *step = &search->steps.items[i];
        uint32_t sender = collective_sender(step->collective, job->ranks, step->number, rank);

        if (sender != NONE && rail[sender])
            arrive(search, rail[sender]->home, (struct arrivals){i, i, 1});
    }
    EACH(at, search->reached)
        farthest = MAX(farthest, equal_ways_hops(search->ways, *at));
    for (size_t hops = farthest, fetched = 0; hops; hops--) {
        for (; fetched < search->reached.count; fetched++)
            __builtin_prefetch(
                search->links[equal_ways_exit(search->ways, search->reached.items[fetched])]);
        for (size_t i = 0; i < fetched; i++)
            if (equal_ways_hops(search->ways, search->reached.items[i]) == hops)
                pass_through(search, search->reached.items[i], visit);
    }
    search->spent += search->steps.count * farthest;
}

/* `left_out` is by LID, and may be NULL. */
static void visit_all_routes(struct search *search, const bool *left_out, switch_visitor *visit)
{
    const struct job_traffic *job = search->job;

    for (size_t i = 0; i < job->rails * job->ranks; i++)
        if (job->ports[i] && !(left_out && left_out[job->ports[i]->lid]))
            visit_routes_to(search, i, visit);
}

/* A step's time goes with the logarithm of its cost, so what counts is the relative change. */
static void weigh_steps(struct search *search)
{
    size_t steps[COLLECTIVES] = {0};

    EACH(step, search->steps) {
        step->cost = 0;
        steps[step->collective]++;
    }
    visit_all_routes(search, NULL, weigh_entry);
    EACH(step, search->steps)
        step->weight =
            IMPORTANCE[step->collective] / (double)steps[step->collective] / MAX(step->cost, 1);
}

static void raise_price(void *context, uint32_t exit, enum collective collective)
{
    struct search *search = context;

    if (search->links[exit])
        search->links[exit]->others[collective] *= 2;
}

/* Returns whether protected jobs are no slower at the end. */
static bool run_rounds(struct search *search, const bool *pinned, size_t effort, bool has_credit)
{
    bool is_fair = true;

    for (unsigned round = 0; round < MOST_ROUNDS && search->spent < effort; round++) {
        size_t moves = search->moves;

        weigh_steps(search);
        visit_all_routes(search, pinned,
                         has_credit && round < ROUNDS_TO_OVERDRAW ? clear_ring_on_credit
                                                                  : clear_ring);
        visit_all_routes(search, pinned, improve_entry);
        search->spent += traffic_refresh(search->traffic);
        is_fair = !traffic_find_debts(search->traffic, raise_price, search);
        if (is_fair && search->moves == moves)
            break;
    }
    return is_fair || traffic_debts_are_slight(search->traffic);
}

static double idle_part(const struct traffic *traffic)
{
    double busy = 0;

    EACH(job, traffic->jobs)
        busy += (double)(job->ranks * job->rails);
    return MAX(1 - busy / traffic->graph->hosts, 0);
}

/* Whether the job fills the switches that it is on, but for the two at the ends of each rail. */
static bool is_packed(const struct graph *graph, const struct job_traffic *job)
{
    unsigned *held = NEW_ARRAY(unsigned, graph->switches.count);
    size_t shared = 0;

    for (size_t i = 0; i < job->rails * job->ranks; i++)
        if (job->ports[i])
            held[job->ports[i]->home]++;
    for (size_t at = 0; at < graph->switches.count; at++)
        shared += held[at] && held[at] < graph->switches.items[at].hosts;
    free(held);
    return shared <= 2 * job->rails;
}

bool job_search(struct traffic *traffic, struct equal_ways *ways, const bool *pinned, size_t effort,
                bool has_credit)
{
    const struct graph *graph = traffic->graph;
    struct job_traffic *job = &traffic->jobs.items[traffic->jobs.count - 1];
    bool keeps_order =
        is_packed(graph, job) && traffic_shares(traffic, job).of[COLLECTIVE_RING] == 1;
    struct search search = {
        traffic,
        graph,
        job,
        ways,
        .is_sampled = job->ranks * job->ranks * job->rails > MOST_ALL_TO_ALL_FLOWS,
        .links = NEW_ARRAY(struct link_cost *, graph->exits),
        .arrivals = NEW_ARRAY(struct arrivals, graph->switches.count),
        .least_gain = keeps_order ? LEAST_GAIN_IF_PACKED : LEAST_GAIN,
        .cost_of_room = keeps_order ? 0 : COST_OF_ROOM * sqrt(idle_part(traffic)),
    };

    for (enum collective collective = 0; collective < COLLECTIVES; collective++)
        list_steps(&search, collective);
    search.next = NEW_ARRAY(uint32_t, search.steps.count);
    search.in_hand = NEW_ARRAY(uint32_t, search.steps.count);
    visit_all_routes(&search, NULL, count_entry);
    traffic_set_limits(traffic);
    bool is_fair = run_rounds(&search, pinned, effort, has_credit);
    for (size_t exit = 0; exit < graph->exits; exit++)
        free(search.links[exit]);
    EACH(tariff, search.tariffs)
        free(*tariff);
    free(search.tariffs.items);
    free(search.links);
    free(search.steps.items);
    free(search.arrivals);
    free(search.next);
    free(search.reached.items);
    free(search.in_hand);
    return is_fair;
}
