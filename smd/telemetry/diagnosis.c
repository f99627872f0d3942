#include "smd/telemetry/diagnosis.h"

#include <math.h>
#include <sys/param.h>

#include "smd/telemetry/link_sample.h"

const char *const symptom_names[SYMPTOMS] = {"down", "errors", "slow", "discards", "congested"};

/* A fault outweighs congestion, which it often causes. Within a class, more of it weighs more. */
enum {
    WEIGHT_HOST_CUT_OFF = 100,
    WEIGHT_FAULT = 80,
    WEIGHT_ONE_LOSS = 70,
    WEIGHT_DISCARDS = 60,
    WEIGHT_CONGESTION = 30,
    WEIGHT_MISSING_LINK = 20,
    WEIGHT_TRIFLE = 5,
};

/* Congestion for less than this share of the time explains little. */
#define BRIEF_SHARE 0.05

struct search {
    const struct inquiry *inquiry;
    struct diagnosis diagnosis;
    struct guid_map suspect_by_ends;

    /* These are by the links of one list. */
    millis list_time;
    struct link_set today, recorded;
    uint32_t *suspect_by_link; /* NONE unless it is in trouble in the sample at hand */
};

static void follow_list(struct search *search, const struct link_list *list)
{
    struct route_links *routes = route_links_new(list, search->inquiry->subnet->topology);

    link_set_free(&search->today);
    link_set_free(&search->recorded);
    search->list_time = list->time;
    search->today = link_set_new(list);
    search->recorded = link_set_new(list);
    search->suspect_by_link = xrealloc(search->suspect_by_link, list->count + 1, sizeof(uint32_t));
    route_links_find(routes, search->inquiry->ports, &search->today);
    route_links_free(routes);
}

static bool is_own(const struct inquiry *inquiry, const Smd__JobLinks *job)
{
    return inquiry->job && job->started_ms == inquiry->job->started_ms &&
           strcmp(job->name, inquiry->job->name) == 0;
}

static void add_links(struct link_set *set, const struct link_list *list, const uint32_t *links,
                      size_t count, enum bearing bearing)
{
    for (size_t i = 0; i < count; i++)
        if (links[i] < list->count)
            link_set_add(set, links[i], bearing);
}

/* A sample knows a job's routes as they were. For anything else, there are only today's. */
static const struct link_set *links_then(struct search *search, const Smd__LinkSample *sample,
                                         const struct link_list *list)
{
    link_set_empty(&search->recorded);
    for (size_t i = 0; i < sample->n_jobs; i++) {
        const Smd__JobLinks *job = sample->jobs[i];

        if (!is_own(search->inquiry, job))
            continue;
        add_links(&search->recorded, list, job->on_routes, job->n_on_routes, BEARS_ON);
        add_links(&search->recorded, list, job->beside_routes, job->n_beside_routes, BEARS_BESIDE);
        return &search->recorded;
    }
    if (search->inquiry->job && !sample->jobs_left_out)
        return &search->recorded;
    search->diagnosis.routes_differ |= sample->tables != search->inquiry->subnet->routing.tables;
    return &search->today;
}

/* Lists number their links differently, so a link is known by a digest of its ends. */
static uint64_t digest_of_ends(const struct link_list *list, uint32_t link)
{
    uint64_t digest = 0;

    for (int i = 0; i < 2; i++) {
        struct link_end end = link_end(list, link, i);

        digest = ((digest ^ end.node->guid) * 0x9e3779b97f4a7c15 + end.port) * 0x9e3779b97f4a7c15;
        digest ^= digest >> 32;
    }
    return digest | 1;
}

static uint32_t suspect_for(struct search *search, const struct link_list *list, uint32_t link)
{
    const struct topology *topology = search->inquiry->subnet->topology;
    uint64_t digest = digest_of_ends(list, link);

    if (guid_map_get(&search->suspect_by_ends, digest) == NONE) {
        struct suspect suspect = {.leads_to_host = list->record->host_ports[link],
                                  .is_down_now = !link_port(list, link, topology)};

        for (int i = 0; i < 2; i++) {
            struct link_end end = link_end(list, link, i);

            suspect.ends[i] =
                (struct suspect_end){end.node->guid, end.port, link_end_node_label(end, topology)};
        }
        guid_map_put(&search->suspect_by_ends, digest, (uint32_t)search->diagnosis.suspects.count);
        PUSH(search->diagnosis.suspects, suspect);
    }
    return guid_map_get(&search->suspect_by_ends, digest);
}

static millis overlap(const struct inquiry *inquiry, const Smd__LinkSample *sample)
{
    millis from = MAX(sample->from_ms, inquiry->since), to = MIN(sample->to_ms, inquiry->until);

    return to - MIN(from, to);
}

/* Leaves out of `state` what is known to lie outside the time, or cannot have touched the hosts. */
static unsigned find_symptoms(const struct inquiry *inquiry, const Smd__LinkSample *sample,
                              enum bearing bearing, struct link_state *state)
{
    /* A later sample is read only for what its counters took a round to show. */
    bool is_later = sample->from_ms > inquiry->until;
    bool fell_later = state->down_ms > inquiry->until && state->downs == 1;
    bool fell_earlier = state->down_ms && state->down_ms < inquiry->since;

    /* A link that goes down, as in any reboot, counts errors and discards on the way. */
    for (int end = 0; end < 2 && state->downs; end++)
        state->errors[end] = state->discards[end] = 0;
    if (fell_later || fell_earlier)
        state->downs = 0;
    bool is_down = state->downs || (!(state->flags & LINK_UP) && !fell_later && !is_later);
    /* Only of a job is it known that its routes did not take the link. */
    if (bearing == BEARS_BESIDE && inquiry->job)
        return (unsigned)is_down << SYMPTOM_DOWN;
    return (unsigned)is_down << SYMPTOM_DOWN |
           (unsigned)(state->errors[0] || state->errors[1]) << SYMPTOM_ERRORS |
           (unsigned)(state->flags & LINK_SLOW && !is_later) << SYMPTOM_SLOW |
           (unsigned)(state->discards[0] || state->discards[1]) << SYMPTOM_DISCARDS |
           (unsigned)(state->flags & LINK_CONGESTED && !is_later) << SYMPTOM_CONGESTED;
}

static void charge(struct suspect *suspect, unsigned symptoms, const struct link_state *state,
                   struct episode when)
{
    for (int symptom = 0; symptom < SYMPTOMS; symptom++) {
        struct episode *episode = &suspect->episodes[symptom];

        if (symptoms >> symptom & 1)
            *episode = (struct episode){episode->to ? episode->from : when.from, when.to,
                                        episode->length + when.length};
    }
    suspect->downs += state->downs;
    if (symptoms >> SYMPTOM_SLOW & 1)
        suspect->slow_rate = link_state_rate(state);
    for (int i = 0; i < 2; i++) {
        struct suspect_end *end = &suspect->ends[i];

        end->errors += symptoms >> SYMPTOM_ERRORS & 1 ? state->errors[i] : 0;
        end->discards += symptoms >> SYMPTOM_DISCARDS & 1 ? state->discards[i] : 0;
        if (symptoms >> SYMPTOM_CONGESTED & 1) {
            end->most_load = fmax(end->most_load, state->load[i]);
            end->most_waited = fmax(end->most_waited, state->waited[i]);
        }
    }
}

static void add_sharer(struct suspect *suspect, const char *name)
{
    EACH(sharer, suspect->sharers)
        if (strcmp(*sharer, name) == 0)
            return;
    if (suspect->sharers.count < SHARERS_NAMED)
        PUSH(suspect->sharers, xstrdup(name));
    else
        suspect->has_more_sharers = true;
}

static void add_sharers(struct search *search, const Smd__LinkSample *sample, uint32_t links)
{
    const struct inquiry *inquiry = search->inquiry;

    for (size_t i = 0; i < sample->n_jobs; i++) {
        const Smd__JobLinks *job = sample->jobs[i];

        if (is_own(inquiry, job) || job->started_ms > inquiry->until ||
            (job->ended_ms && job->ended_ms < inquiry->since))
            continue;
        for (const uint32_t *link = job->on_routes; link < job->on_routes + job->n_on_routes;
             link++)
            if (*link < links && search->suspect_by_link[*link] != NONE)
                add_sharer(&search->diagnosis.suspects.items[search->suspect_by_link[*link]],
                           job->name);
    }
}

static bool read_sample(void *context, const Smd__LinkSample *sample, const struct link_list *list)
{
    struct search *search = context;
    const struct inquiry *inquiry = search->inquiry;
    struct episode when = {sample->from_ms, sample->to_ms, overlap(inquiry, sample)};

    if (!search->today.bearings || search->list_time != list->time)
        follow_list(search, list);
    memset(search->suspect_by_link, 0xff, list->count * sizeof(uint32_t));
    search->diagnosis.covered += when.length;
    for (size_t i = 0; !search->diagnosis.has_counters && i < search->today.links.count; i++)
        search->diagnosis.has_counters =
            sample_link(sample, search->today.links.items[i]).load[0] >= 0;

    const struct link_set *set = links_then(search, sample, list);
    EACH(link, set->links) {
        struct link_state state = sample_link(sample, *link);
        unsigned symptoms = find_symptoms(inquiry, sample, set->bearings[*link], &state);

        if (!symptoms)
            continue;
        uint32_t index = search->suspect_by_link[*link] = suspect_for(search, list, *link);
        struct suspect *suspect = &search->diagnosis.suspects.items[index];
        suspect->was_on_routes |= set->bearings[*link] == BEARS_ON;
        charge(suspect, symptoms, &state, when);
    }
    add_sharers(search, sample, list->count);
    return true;
}

/* The limits are for an hour. A burst counts once it has a quarter of that. */
static double weigh_count(uint64_t count, const struct episode *episode, unsigned limit,
                          double if_over)
{
    double allowed = limit * fmax((double)episode->length / HOUR_MS, 0.25);
    double excess = (double)count / allowed;

    return excess >= 1 ? if_over + fmin(3 * log10(excess), 15) : WEIGHT_TRIFLE + excess;
}

static double weigh_down(const struct suspect *suspect, const struct settings *limits)
{
    if (suspect->leads_to_host)
        return WEIGHT_HOST_CUT_OFF + (suspect->downs > 0);
    if (!suspect->downs)
        return WEIGHT_MISSING_LINK;
    return suspect->downs >= limits->link_flap_limit ? WEIGHT_FAULT + MIN(suspect->downs, 15U)
                                                     : WEIGHT_ONE_LOSS;
}

static double weigh(const struct suspect *suspect, enum symptom symptom,
                    const struct settings *limits, millis covered)
{
    const struct suspect_end *ends = suspect->ends;
    const struct episode *episode = &suspect->episodes[symptom];
    double share = covered ? (double)episode->length / (double)covered : 1;

    switch (symptom) {
    case SYMPTOM_DOWN:
        return weigh_down(suspect, limits);
    case SYMPTOM_ERRORS:
        return weigh_count(ends[0].errors + ends[1].errors, episode, limits->link_error_limit,
                           WEIGHT_FAULT);
    case SYMPTOM_SLOW:
        return WEIGHT_FAULT + 10 * share;
    case SYMPTOM_DISCARDS:
        return weigh_count(ends[0].discards + ends[1].discards, episode, limits->link_discard_limit,
                           WEIGHT_DISCARDS);
    default:
        if (share < BRIEF_SHARE)
            return 2 * WEIGHT_TRIFLE + share;
        /* Congestion spreads backwards from a full link, to others that wait with little load. */
        return WEIGHT_CONGESTION + 12 * share + 12 * fmax(ends[0].most_load, ends[1].most_load) +
               (suspect->sharers.count ? 3 : 0) +
               log10(1 + fmax(ends[0].most_waited, ends[1].most_waited)) / 10;
    }
}

static int likeliest_first(const void *a, const void *b)
{
    const struct suspect *left = a, *right = b;
    int order = COMPARE(right->weight, left->weight);

    order = order ? order : COMPARE(left->ends[0].node_guid, right->ends[0].node_guid);
    return order ? order : COMPARE(left->ends[0].port, right->ends[0].port);
}

static void rank(struct diagnosis *diagnosis, const struct settings *limits)
{
    EACH(suspect, diagnosis->suspects)
        for (enum symptom symptom = 0; symptom < SYMPTOMS; symptom++) {
            double weight = weigh(suspect, symptom, limits, diagnosis->covered) *
                            (suspect->was_on_routes ? 1 : 0.75);

            if (suspect->episodes[symptom].to && weight > suspect->weight) {
                suspect->weight = weight;
                suspect->worst = symptom;
            }
        }
    SORT(diagnosis->suspects, likeliest_first);
}

struct diagnosis diagnosis_make(const struct inquiry *inquiry, struct link_history *history)
{
    struct search search = {inquiry};

    link_history_each(history, inquiry->since, inquiry->until, read_sample, &search);
    rank(&search.diagnosis, inquiry->limits);
    guid_map_clear(&search.suspect_by_ends);
    link_set_free(&search.today);
    link_set_free(&search.recorded);
    free(search.suspect_by_link);
    return search.diagnosis;
}

void diagnosis_clear(struct diagnosis *diagnosis)
{
    EACH(suspect, diagnosis->suspects)
        text_list_clear(&suspect->sharers);
    free(diagnosis->suspects.items);
    *diagnosis = (struct diagnosis){0};
}

bool suspect_is_likely(const struct suspect *suspect)
{
    return suspect->weight >= WEIGHT_CONGESTION;
}
