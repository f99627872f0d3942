#include "smd/sa/selector.h"

#include <stdio.h>

#include <infiniband/umad_sa.h>

#include "fabric/attributes.h"

struct selector selector_read(enum quantity quantity, uint8_t byte, uint64_t mask,
                              unsigned component)
{
    bool named = (mask >> component & 3) == 3;

    return (struct selector){
        quantity, named ? byte >> UMAD_SA_SELECTOR_SHIFT : UMAD_SA_SELECTOR_LARGEST_AVAIL,
        umad_sa_get_rate_mtu_or_life(byte)};
}

static unsigned size_of(struct selector selector, unsigned code)
{
    return selector.quantity == QUANTITY_RATE ? rate_code_to_mbps(code) : code;
}

bool selector_accepts(struct selector selector, unsigned code)
{
    unsigned asked = size_of(selector, selector.code), offered = size_of(selector, code);

    switch (selector.relation) {
    case UMAD_SA_SELECTOR_GREATER_THAN:
        /* A rate code that we do not know is a later one, and so a faster one. */
        return offered > asked && (asked || selector.code < 2);
    case UMAD_SA_SELECTOR_LESS_THAN:
        return offered < asked;
    case UMAD_SA_SELECTOR_EXACTLY:
        return offered == asked;
    default:
        return true;
    }
}

bool selector_lower(struct selector selector, uint8_t *code)
{
    unsigned asked = size_of(selector, selector.code);

    if (selector_accepts(selector, *code))
        return true;
    if (!asked || asked > size_of(selector, *code))
        return false;
    if (selector.relation == UMAD_SA_SELECTOR_EXACTLY)
        *code = selector.code;
    else if (selector.relation == UMAD_SA_SELECTOR_LESS_THAN)
        *code = selector.quantity == QUANTITY_RATE ? rate_code_from_mbps(asked - 1) : asked - 1;
    return selector_accepts(selector, *code) && (*code || selector.quantity == QUANTITY_LIFETIME);
}

uint8_t selector_exactly(unsigned code)
{
    return umad_sa_set_rate_mtu_or_life(UMAD_SA_SELECTOR_EXACTLY, (uint8_t)code);
}

struct quantity_text quantity_text(enum quantity quantity, unsigned code)
{
    struct quantity_text text;

    if (quantity == QUANTITY_MTU && mtu_code_to_bytes(code))
        snprintf(text.text, sizeof(text.text), "%u", mtu_code_to_bytes(code));
    else if (quantity == QUANTITY_RATE && rate_code_to_mbps(code))
        snprintf(text.text, sizeof(text.text), "%g Gb/s", rate_code_to_mbps(code) / 1000.0);
    else
        snprintf(text.text, sizeof(text.text), "code %u", code);
    return text;
}

struct quantity_text selector_text(struct selector selector)
{
    static const char *const relations[] = {"more than ", "less than ", "", "any but "};
    struct quantity_text text;

    snprintf(text.text, sizeof(text.text), "%s%s", relations[selector.relation],
             quantity_text(selector.quantity, selector.code).text);
    return text;
}
