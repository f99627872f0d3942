/* The processes of a drill. Each dies with smctl, and none sees the terminal's Ctrl-C. */
#pragma once

#include <sys/types.h>

#include "base/text.h"

/* From now on SIGINT, SIGTERM and SIGHUP only make `pause_ms` false, so that the drill cleans up.
 */
void process_catch_signals(void);
bool pause_ms(unsigned ms);
uint64_t now_ms(void);

void words_add(text_list *words, const char *format, ...) __attribute__((format(printf, 2, 3)));
void words_clear(text_list *words);

/* Like fork, but the child is tied to this process. */
pid_t process_fork(void);

struct launch {
    const char *folder;
    const char *output; /* a file in the folder, which is appended to */
    const char *input;  /* or NULL */
    text_list command;  /* emptied by the launch */
};

pid_t process_start(struct launch *launch);
/* Returns its exit status, or -1 if it was killed, by this after `limit_ms` or by anything else. */
int process_wait(pid_t *pid, unsigned limit_ms);
/* Sets `*pid` to 0 if it has ended. */
bool process_is_running(pid_t *pid);
