#include "smd/telemetry/tally.h"

#include <math.h>
#include <stdio.h>

#include "fabric/attributes.h"

#define FIELDS(name) IB_PC_##name##_F, IB_PC_EXT_##name##_F

const struct counter_kind counter_kinds[COUNTERS] = {
    {"symbol_errors", "Minor errors on the lanes", 16, FIELDS(ERR_SYM)},
    {"link_recoveries", "Times that the link retrained and stayed up", 8, FIELDS(LINK_RECOVERS)},
    {"link_downs", "Times that the link went down", 8, FIELDS(LINK_DOWNED)},
    {"receive_errors", "Damaged packets received", 16, FIELDS(ERR_RCV)},
    {"remote_physical_errors", "Packets received that were marked bad upstream", 16,
     FIELDS(ERR_PHYSRCV)},
    {"relay_errors", "Packets received that could not be forwarded", 16, FIELDS(ERR_SWITCH_REL)},
    {"transmit_discards", "Packets dropped since the port was down or congested", 16,
     FIELDS(XMT_DISCARDS)},
    {"transmit_constraint_errors", "Packets not sent because of partition enforcement", 8,
     FIELDS(ERR_XMTCONSTR)},
    {"receive_constraint_errors", "Packets refused by partition enforcement", 8,
     FIELDS(ERR_RCVCONSTR)},
    {"integrity_errors", "Times that physical errors passed the port's own threshold", 4,
     FIELDS(ERR_LOCALINTEG)},
    {"buffer_overruns", "Times that overruns passed the port's own threshold", 4,
     FIELDS(ERR_EXCESS_OVR)},
    {"vl15_drops", "Management packets dropped", 16, FIELDS(VL15_DROPPED)},
    {"transmit_bytes", "Data sent", 32, FIELDS(XMT_BYTES)},
    {"receive_bytes", "Data received", 32, FIELDS(RCV_BYTES)},
    {"transmit_packets", "Packets sent", 32, FIELDS(XMT_PKTS)},
    {"receive_packets", "Packets received", 32, FIELDS(RCV_PKTS)},
    {"transmit_wait_ticks", "Ticks in which the port had data and could not send it", 32,
     FIELDS(XMT_WAIT)},
};

/* Ports count data in words. */
enum { WORD_BYTES = 4 };

/* Errors come at random, so a rise must be steady, and the steeper the fewer errors show it. */
enum { BATCH_ERRORS = 5, CLIMB_FACTOR = 4, CLIMB_DOUBT = 200 };
#define CLIMB_STEP 1.25F

void reading_take_narrow(struct reading *reading, const uint8_t *attribute, uint32_t wanted)
{
    for (int i = 0; i < COUNTERS; i++)
        if (wanted >> i & 1)
            reading->values[i] = field(attribute, counter_kinds[i].narrow);
    reading->narrow |= wanted;
}

void reading_take_wide(struct reading *reading, const uint8_t *attribute, uint32_t wanted)
{
    for (int i = 0; i < COUNTERS; i++)
        if (wanted >> i & 1)
            reading->values[i] = field64(attribute, counter_kinds[i].wide);
    reading->narrow &= ~wanted;
}

static uint32_t fuller_than(const struct reading *reading, unsigned quarters)
{
    uint32_t found = 0;

    for (int i = 0; i < COUNTERS; i++)
        if (reading->values[i] >= ((1ULL << counter_kinds[i].bits) - 1) * quarters / 4)
            found |= 1U << i;
    return found & reading->narrow;
}

uint32_t reading_nearly_full(const struct reading *reading)
{
    return fuller_than(reading, 3);
}

float faded(float count, millis then, millis now)
{
    float left = now > then ? count * expf(-(float)(now - then) / HOUR_MS) : count;

    return left < 0.01F ? 0 : left;
}

/* It holds until half the limit, so that a value near the limit raises one event. */
static unsigned judge(const struct tally *tally, enum condition condition, float value,
                      unsigned limit)
{
    return roundf(value) >= (float)limit ||
                   (tally->conditions & condition && value >= (float)limit / 2)
               ? condition
               : 0;
}

/* Returns whether these errors complete a batch that shows a climb. */
static bool note_errors(struct tally *tally, uint64_t count, millis now)
{
    float *rates = tally->error_rates, batch = (float)(tally->unbatched += count);

    if (batch < BATCH_ERRORS || now <= tally->error_time)
        return false;
    memmove(rates, rates + 1, sizeof(*rates) * (ERROR_RATES - 1));
    rates[ERROR_RATES - 1] = batch * HOUR_MS / (float)(now - tally->error_time);
    tally->error_time = now;
    tally->unbatched = 0;
    for (int i = 1; i < ERROR_RATES; i++)
        if (rates[i] < CLIMB_STEP * rates[i - 1])
            return false;
    return rates[0] > 0 &&
           rates[ERROR_RATES - 1] >= (CLIMB_FACTOR + CLIMB_DOUBT / batch) * rates[0];
}

uint64_t physical_errors(const uint64_t counts[COUNTERS])
{
    return counts[SYMBOL_ERRORS] + counts[LINK_RECOVERIES] + counts[RECEIVE_ERRORS] +
           counts[INTEGRITY_ERRORS] + counts[BUFFER_OVERRUNS];
}

static void weigh(struct tally *tally, const uint64_t *added, millis now,
                  const struct settings *limits)
{
    /* A link that goes down, as in any reboot, counts errors and discards on the way. */
    bool stayed_up = !added[LINK_DOWNS];
    uint64_t errors = stayed_up * physical_errors(added);

    tally->errors = faded(tally->errors, tally->time, now) + (float)errors;
    tally->discards =
        faded(tally->discards, tally->time, now) + (float)(stayed_up * added[TRANSMIT_DISCARDS]);
    tally->downs = faded(tally->downs, tally->time, now) + (float)added[LINK_DOWNS];
    bool climbs = note_errors(tally, errors, now) ||
                  (tally->conditions & CONDITION_CLIMBING && now <= tally->error_time + HOUR_MS);
    if (now > tally->time) {
        float seconds = (float)(now - tally->time) / 1000;

        tally->sent = (float)added[TRANSMIT_BYTES] / seconds;
        tally->received = (float)added[RECEIVE_BYTES] / seconds;
        tally->waited = (float)added[TRANSMIT_WAIT] / seconds;
    }
    tally->conditions =
        judge(tally, CONDITION_ERRORS, tally->errors, limits->link_error_limit) |
        judge(tally, CONDITION_DISCARDS, tally->discards, limits->link_discard_limit) |
        judge(tally, CONDITION_FLAPPING, tally->downs, limits->link_flap_limit) |
        judge(tally, CONDITION_CONGESTED, tally->waited, limits->link_wait_limit) |
        (climbs ? CONDITION_CLIMBING : 0);
}

void tally_add(struct tally *tally, const struct reading *reading, millis now,
               const struct settings *limits)
{
    uint64_t added[COUNTERS];

    for (int i = 0; i < COUNTERS; i++) {
        uint64_t value = reading->values[i];

        /* Counters do not wrap, so one that has fallen was cleared. */
        added[i] = value >= tally->last[i] ? value - tally->last[i] : value;
        added[i] *= i == TRANSMIT_BYTES || i == RECEIVE_BYTES ? WORD_BYTES : 1;
        tally->totals[i] += added[i];
        tally->last[i] = value;
    }
    tally->saturated = fuller_than(reading, 4);
    if (tally->time)
        weigh(tally, added, now, limits);
    else
        tally->error_time = now;
    tally->time = now;
}

bool tally_has_one_reading(const struct tally *tally)
{
    return tally->error_time == tally->time && tally->error_rates[ERROR_RATES - 1] == 0;
}

void tally_note_cleared(struct tally *tally, uint32_t cleared)
{
    for (int i = 0; i < COUNTERS; i++)
        if (cleared >> i & 1)
            tally->last[i] = 0;
    tally->saturated &= ~cleared;
}

void tally_explain(const struct tally *tally, enum condition condition, char *text, size_t size)
{
    switch (condition) {
    case CONDITION_ERRORS:
        snprintf(text, size, "has counted about %.0f physical errors in the last hour",
                 tally->errors);
        break;
    case CONDITION_CLIMBING:
        snprintf(text, size, "has a climbing error rate, lately %.0f an hour, and may fail",
                 tally->error_rates[ERROR_RATES - 1]);
        break;
    case CONDITION_DISCARDS:
        snprintf(text, size, "has discarded about %.0f packets in the last hour", tally->discards);
        break;
    case CONDITION_FLAPPING:
        snprintf(text, size, "is flapping: down about %.0f times in the last hour", tally->downs);
        break;
    case CONDITION_CONGESTED:
        snprintf(text, size, "is congested: it waits to send for %.0f ticks a second",
                 tally->waited);
        break;
    }
}
