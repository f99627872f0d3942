/* What one port's counters add up to. The port's own stop when they are full, and anyone may clear
 * them; these totals only grow. Nothing here does I/O. */
#pragma once

#include <infiniband/mad.h>

#include "base/loop.h"
#include "smd/config/settings.h"

/* In the order of the bits of CounterSelect and then CounterSelect2. These values are mirrored. */
enum counter {
    SYMBOL_ERRORS,
    LINK_RECOVERIES,
    LINK_DOWNS,
    RECEIVE_ERRORS,
    REMOTE_PHYSICAL_ERRORS,
    RELAY_ERRORS,
    TRANSMIT_DISCARDS,
    TRANSMIT_CONSTRAINT_ERRORS,
    RECEIVE_CONSTRAINT_ERRORS,
    INTEGRITY_ERRORS,
    BUFFER_OVERRUNS,
    VL15_DROPS,
    TRANSMIT_BYTES,
    RECEIVE_BYTES,
    TRANSMIT_PACKETS,
    RECEIVE_PACKETS,
    TRANSMIT_WAIT,
    COUNTERS
};

struct counter_kind {
    const char *name, *meaning;
    unsigned bits; /* in PortCounters */
    enum MAD_FIELDS narrow, wide;
};

extern const struct counter_kind counter_kinds[COUNTERS];

/* These values are mirrored. */
enum condition {
    CONDITION_ERRORS = 1,
    CONDITION_CLIMBING = 2,
    CONDITION_DISCARDS = 4,
    CONDITION_FLAPPING = 8,
    CONDITION_CONGESTED = 16,
};

enum { ERROR_RATES = 4, HOUR_MS = 3600000 };

struct tally {
    millis time; /* of the last reading, since 1970; 0 before the first */
    uint64_t totals[COUNTERS], last[COUNTERS];
    uint32_t saturated; /* a bit for each counter that was full at the last reading */
    unsigned conditions;
    float errors, discards, downs; /* in about the last hour */
    float sent, received, waited;  /* bytes, bytes and ticks a second, between the last readings */
    /* Errors are gathered in batches of a handful or more, to tell how fast they come. */
    uint64_t unbatched;
    millis error_time;              /* when the last batch ended */
    float error_rates[ERROR_RATES]; /* an hour, in each of the last batches; the newest is last */
};

struct reading {
    uint64_t values[COUNTERS];
    uint32_t narrow; /* a bit for each that came from PortCounters */
};

/* Each takes the counters that have a bit in `wanted`, from PortCounters or PortCountersExtended.
 */
void reading_take_narrow(struct reading *reading, const uint8_t *attribute, uint32_t wanted);
void reading_take_wide(struct reading *reading, const uint8_t *attribute, uint32_t wanted);
/* A bit for each counter that should be cleared before it fills. */
uint32_t reading_nearly_full(const struct reading *reading);

/* What the port had counted before its first reading goes into the totals, and raises nothing. */
void tally_add(struct tally *tally, const struct reading *reading, millis now,
               const struct settings *limits);
/* Then it has no rates yet. */
bool tally_has_one_reading(const struct tally *tally);
/* The port has cleared the counters that have a bit in `cleared`. */
void tally_note_cleared(struct tally *tally, uint32_t cleared);

/* The sum of those among `counts` that a bad cable raises. */
uint64_t physical_errors(const uint64_t counts[COUNTERS]);

/* What is left of a count that fades over an hour. Steady events hold it at their hourly rate. */
float faded(float count, millis then, millis now);

/* One condition, in words that follow a port's name. */
void tally_explain(const struct tally *tally, enum condition condition, char *text, size_t size);
