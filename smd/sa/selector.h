/* What a request asks of an MTU, a rate or a packet lifetime. Private to sa/. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum quantity { QUANTITY_MTU, QUANTITY_RATE, QUANTITY_LIFETIME };

struct selector {
    uint8_t quantity, relation, code;
};

/* `component` is the selector's bit in `mask`, and the value's is the next. Without both, anything
 * will do. */
struct selector selector_read(enum quantity quantity, uint8_t byte, uint64_t mask,
                              unsigned component);
bool selector_accepts(struct selector selector, unsigned code);
/* The same, after lowering `*code` where that would satisfy it. */
bool selector_lower(struct selector selector, uint8_t *code);

/* The byte that a reply carries. */
uint8_t selector_exactly(unsigned code);

/* For messages: "2048", "2.5 Gb/s"; and "less than 2048". */
struct quantity_text {
    char text[40];
};
struct quantity_text quantity_text(enum quantity quantity, unsigned code);
struct quantity_text selector_text(struct selector selector);
