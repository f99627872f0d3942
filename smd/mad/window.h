/* How many SMPs may be in flight over the whole fabric: `smp_window`, or fewer after an overflow.
 *
 * Every directed SMP passes the first switch, which drops what it has no room for. Each drop holds
 * a sweep up for a whole timeout, so the window settles near what the fabric carries. A poor cable
 * loses SMPs too, but one at a time, and a narrower window would not help there.
 *
 * SMPs are numbered from 1, in the order in which they are sent. */
#pragma once

#include "base/loop.h"
#include "smd/config/settings.h"

/* Wide open when zeroed. */
struct window {
    unsigned limit;   /* 0 while only the setting limits it */
    unsigned answers; /* since it last changed */
    millis changed_at;
    uint64_t narrowed_after; /* the last SMP that was sent before it narrowed */
    uint64_t last_lost;      /* 0 if none has been since then */
};

unsigned window_size(const struct window *window, const struct settings *settings);
/* SMP number `lost` got no answer, though its node is alive. */
void window_note_loss(struct window *window, const struct settings *settings, uint64_t lost,
                      uint64_t last_sent, millis now);
/* An SMP was answered at its first try. */
void window_note_answer(struct window *window, const struct settings *settings, millis now);
