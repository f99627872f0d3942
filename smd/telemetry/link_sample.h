/* What a sample of the history says about one link, and the six bytes that hold it. */
#pragma once

#include "fabric/topology.h"
#include "proto/history.pb-c.h"

/* These values are stored. */
enum link_flag {
    LINK_UP = 1,
    LINK_SLOW = 2, /* narrower or slower than it should be */
    LINK_CONGESTED = 4,
    LINK_AVOIDED = 8, /* drained, or in quarantine */
    LINK_FDR10 = 16,  /* which passes for QDR */
};

/* This layout is stored. Each array has an entry for each end. */
struct packed_link {
    uint8_t flags;
    uint8_t rate; /* the lanes times 16, plus the place in lane_speeds */
    uint8_t load[2], waited[2];
};

/* Loads and waits are below 0 where the port was not read. */
struct link_state {
    unsigned flags, lanes, speed;
    double load[2];   /* the share of the link's rate that was sent */
    double waited[2]; /* ticks a second */
    uint64_t errors[2], discards[2];
    unsigned downs;
    uint64_t down_ms;
};

/* A load is kept to within 0.4% of the link's rate, and a wait to within 6%. The counts do not fit,
 * and go into a LinkCounts. */
struct packed_link link_state_pack(const struct link_state *state);
bool link_has_counts(const struct link_state *state);
bool link_is_in_trouble(const struct link_state *state);

/* `link` must be in the sample. */
struct link_state sample_link(const Smd__LinkSample *sample, uint32_t link);

double link_bytes_a_second(const struct link_state *state);
/* Such as "4x HDR". */
struct label link_state_rate(const struct link_state *state);
/* "up", "down" or "avoided". */
const char *link_state_name(const struct link_state *state);
