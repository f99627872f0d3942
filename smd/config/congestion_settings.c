#include "smd/config/congestion_settings.h"

#include <ctype.h>

#include "base/scan.h"

enum { MOST_SHIFT = 3, SHIFT_AT = 14, MOST_MULTIPLIER = (1 << SHIFT_AT) - 1 };

static bool read_port_mask(const char *text, uint8_t *mask, struct error *error)
{
    struct span digits = span_trim(span_of(text ? text : "0"));

    if (digits.length > 2 && strncasecmp(digits.at, "0x", 2) == 0)
        digits = (struct span){digits.at + 2, digits.length - 2};
    if (!digits.length || digits.length > 2UL * PORT_MASK_SIZE ||
        strspn(digits.at, "0123456789abcdefABCDEF") < digits.length)
        return fail(error, "'%.70s' is not a mask of up to 64 hex digits", text);
    for (size_t place = 0; place < digits.length; place++) {
        int digit = tolower((unsigned char)digits.at[digits.length - 1 - place]);

        mask[PORT_MASK_SIZE - 1 - place / 2] |= (isdigit(digit) ? digit - '0' : digit - 'a' + 10)
                                                << place % 2 * 4;
    }
    return true;
}

static bool read_number(struct span span, uint64_t most, uint64_t *number)
{
    char *text = span_copy(span_trim(span));
    bool good = text_to_number(text, number) && *number <= most;

    free(text);
    return good;
}

/* OpenSM puts a space between an SL and its value. */
static bool read_pair(struct span pair, uint64_t most_first, uint64_t most_second, uint64_t *values)
{
    struct span first = span_take(&pair, memchr(pair.at, ':', pair.length) ? ":" : " \t");

    return read_number(first, most_first, &values[0]) && read_number(pair, most_second, &values[1]);
}

static bool read_cct_entry(struct span text, uint16_t *entry, struct error *error)
{
    uint64_t values[2];

    if (!read_pair(span_trim(text), MOST_SHIFT, MOST_MULTIPLIER, values))
        return fail(error,
                    "'%.*s' is not SHIFT:MULTIPLIER, with a shift up to %d and a multiplier "
                    "up to %d",
                    SPAN(text), MOST_SHIFT, MOST_MULTIPLIER);
    *entry = htobe16((uint16_t)(values[0] << SHIFT_AT | values[1]));
    return true;
}

static bool read_cct(const char *text, struct congestion_table_block *table, struct error *error)
{
    unsigned count = 0;

    for (struct span rest = span_trim(span_of(text ? text : "")); rest.length; count++) {
        if (count == CCT_ENTRIES)
            return fail(error, "the table may have %d entries", CCT_ENTRIES);
        if (!read_cct_entry(span_take(&rest, ","),
                            &table[count / CCT_BLOCK_ENTRIES].entries[count % CCT_BLOCK_ENTRIES],
                            error))
            return false;
    }
    for (unsigned block = 0; count && block < CCT_BLOCKS; block++)
        table[block].limit = htobe16((uint16_t)(count - 1));
    return true;
}

struct by_sl {
    uint16_t values[CONGESTION_SLS];
};

static bool read_by_sl(const char *text, unsigned most, struct by_sl *by_sl, struct error *error)
{
    *by_sl = (struct by_sl){0};
    for (struct span rest = span_trim(span_of(text ? text : "")); rest.length;) {
        struct span pair = span_take(&rest, ",");
        uint64_t values[2];

        if (!read_pair(pair, CONGESTION_SLS - 1, most, values))
            return fail(error, "'%.*s' is not SL:VALUE, with an SL up to 15 and a value up to %u",
                        SPAN(pair), most);
        by_sl->values[values[0]] = (uint16_t)values[1];
    }
    return true;
}

bool check_port_mask(const char *text, struct error *error)
{
    return read_port_mask(text, (uint8_t[PORT_MASK_SIZE]){0}, error);
}

bool check_cct_entry(const char *text, struct error *error)
{
    return read_cct_entry(span_of(text), &(uint16_t){0}, error);
}

bool check_cct(const char *text, struct error *error)
{
    return read_cct(text, (struct congestion_table_block[CCT_BLOCKS]){0}, error);
}

bool check_sl_words(const char *text, struct error *error)
{
    return read_by_sl(text, UINT16_MAX, &(struct by_sl){0}, error);
}

bool check_sl_bytes(const char *text, struct error *error)
{
    return read_by_sl(text, UINT8_MAX, &(struct by_sl){0}, error);
}

static struct switch_congestion for_switches(const struct settings *settings)
{
    struct switch_congestion wanted = {
        .control_map = htobe32(settings->cc_switch_control_map),
        .threshold = (uint8_t)(settings->cc_threshold << 4),
        .packet_size = (uint8_t)settings->cc_packet_size,
        .starvation_threshold = (uint8_t)(settings->cc_starvation_threshold << 4),
        .marking_rate = htobe16((uint16_t)settings->cc_marking_rate)};
    struct error unused;

    read_port_mask(settings->cc_victim_mask, wanted.victim_mask, &unused);
    read_port_mask(settings->cc_credit_mask, wanted.credit_mask, &unused);
    if (settings->cc_starvation_delay)
        read_cct_entry(span_of(settings->cc_starvation_delay), &wanted.starvation_delay, &unused);
    return wanted;
}

static struct ca_congestion for_adapters(const struct settings *settings)
{
    struct ca_congestion wanted = {htobe16((uint16_t)settings->cc_port_control),
                                   htobe16((uint16_t)settings->cc_sl_map)};
    struct by_sl timer, increase, trigger, minimum;
    struct error unused;

    read_by_sl(settings->cc_ccti_timer, UINT16_MAX, &timer, &unused);
    read_by_sl(settings->cc_ccti_increase, UINT8_MAX, &increase, &unused);
    read_by_sl(settings->cc_trigger_threshold, UINT8_MAX, &trigger, &unused);
    read_by_sl(settings->cc_ccti_min, UINT8_MAX, &minimum, &unused);
    for (unsigned sl = 0; sl < CONGESTION_SLS; sl++) {
        wanted.sls[sl].timer = htobe16(timer.values[sl]);
        wanted.sls[sl].increase = (uint8_t)increase.values[sl];
        wanted.sls[sl].trigger = (uint8_t)trigger.values[sl];
        wanted.sls[sl].minimum = (uint8_t)minimum.values[sl];
    }
    return wanted;
}

struct congestion congestion_from_settings(const struct settings *settings)
{
    struct congestion wanted = {for_switches(settings), for_adapters(settings)};

    read_cct(settings->cc_table, wanted.table, &(struct error){""});
    return wanted;
}
