#include "smd/mad/window.h"

#include <sys/param.h>

/* A loss shows only after a timeout, so a window that grew faster would overshoot blindly. */
enum { TIMEOUTS_TO_WIDEN = 5 };

unsigned window_size(const struct window *window, const struct settings *settings)
{
    return window->limit ? MIN(window->limit, settings->smp_window) : settings->smp_window;
}

void window_note_loss(struct window *window, const struct settings *settings, uint64_t lost,
                      uint64_t last_sent, millis now)
{
    unsigned size = window_size(window, settings);
    uint64_t before = window->last_lost;

    /* What was sent before the window last narrowed says nothing about its present size. */
    if (lost <= window->narrowed_after)
        return;
    window->last_lost = lost;
    /* An overflow takes several of the SMPs that are in flight together. */
    if (before && MAX(lost, before) - MIN(lost, before) < size)
        *window = (struct window){MAX(size * 3 / 4, (settings->smp_window + 3) / 4),
                                  .changed_at = now, .narrowed_after = last_sent};
}

void window_note_answer(struct window *window, const struct settings *settings, millis now)
{
    if (!window->limit || ++window->answers < window->limit ||
        now < window->changed_at + (millis)TIMEOUTS_TO_WIDEN * settings->smp_timeout_ms)
        return;
    window->limit = window->limit + 1 < settings->smp_window ? window->limit + 1 : 0;
    window->answers = 0;
    window->changed_at = now;
}
