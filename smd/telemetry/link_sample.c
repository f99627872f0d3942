#include "smd/telemetry/link_sample.h"

#include <math.h>
#include <stdio.h>
#include <sys/param.h>

#include "fabric/speeds.h"

enum { NOT_READ = 255, LARGEST_CODE = 254, STEPS_IN_A_DOUBLING = 6, SPEED_CODES = 16 };

static uint8_t code_for(double value, double scaled)
{
    return value < 0 ? NOT_READ : (uint8_t)lround(fmin(scaled, LARGEST_CODE));
}

struct packed_link link_state_pack(const struct link_state *state)
{
    struct packed_link packed = {(uint8_t)state->flags,
                                 (uint8_t)(state->lanes * SPEED_CODES + state->speed)};

    /* By its square root, so that light traffic does not show as none. */
    for (int end = 0; end < 2; end++) {
        packed.load[end] = code_for(state->load[end], LARGEST_CODE * sqrt(fabs(state->load[end])));
        packed.waited[end] =
            code_for(state->waited[end], STEPS_IN_A_DOUBLING * log2(1 + fabs(state->waited[end])));
    }
    return packed;
}

bool link_has_counts(const struct link_state *state)
{
    return state->errors[0] || state->errors[1] || state->discards[0] || state->discards[1] ||
           state->downs;
}

bool link_is_in_trouble(const struct link_state *state)
{
    return (state->flags & ~(LINK_AVOIDED | LINK_FDR10)) != LINK_UP || link_has_counts(state);
}

static void read_counts(const Smd__LinkSample *sample, uint32_t link, struct link_state *state)
{
    VECTOR(Smd__LinkCounts *) all = {sample->counts, sample->n_counts};
    size_t at = FIRST_NOT(each, all, (*each)->link < link);

    if (at == all.count || all.items[at]->link != link)
        return;
    const Smd__LinkCounts *counts = all.items[at];
    for (size_t end = 0; end < 2; end++) {
        state->errors[end] = end < counts->n_errors ? counts->errors[end] : 0;
        state->discards[end] = end < counts->n_discards ? counts->discards[end] : 0;
    }
    state->downs = counts->downs;
    state->down_ms = counts->down_ms;
}

struct link_state sample_link(const Smd__LinkSample *sample, uint32_t link)
{
    const struct packed_link *packed = (const struct packed_link *)sample->links.data + link;
    struct link_state state = {packed->flags, packed->rate / SPEED_CODES,
                               MIN(packed->rate % SPEED_CODES, LANE_SPEEDS - 1)};

    for (int end = 0; end < 2; end++) {
        double root = (double)packed->load[end] / LARGEST_CODE;

        state.load[end] = packed->load[end] == NOT_READ ? -1 : root * root;
        state.waited[end] = packed->waited[end] == NOT_READ
                                ? -1
                                : exp2((double)packed->waited[end] / STEPS_IN_A_DOUBLING) - 1;
    }
    read_counts(sample, link, &state);
    return state;
}

double link_bytes_a_second(const struct link_state *state)
{
    /* Up to QDR, a rate counts the ten bits that carry eight. */
    bool is_8b10b = state->speed <= QDR && !(state->flags & LINK_FDR10);

    return 1e6 * state->lanes * lane_speeds[state->speed].mbps / (is_8b10b ? 10 : 8);
}

struct label link_state_rate(const struct link_state *state)
{
    struct label label;

    snprintf(label.text, sizeof(label.text), "%ux %s", state->lanes,
             state->flags & LINK_FDR10 ? "FDR10" : lane_speeds[state->speed].name);
    return label;
}

const char *link_state_name(const struct link_state *state)
{
    return !(state->flags & LINK_UP) ? "down" : state->flags & LINK_AVOIDED ? "avoided" : "up";
}
