/* Playing a scenario's steps on a lab. docs/drills.md describes them. */
#pragma once

#include "smctl/drill/lab.h"

/* Zero it but for `lab`. */
struct play {
    struct lab *lab;
    uint64_t began_at, acted_at;
    bool unchecked; /* something has been done since the fabric was last checked */
    bool lids_may_move;
    json_t *lids;                /* every port's, as last seen */
    json_t *seen, *seen_earlier; /* the last two checks: what the probe found, and "election" */
    char *output;                /* of the last command */
    VECTOR(const struct port *) unplugged;
};

void play_clear(struct play *play);
/* Adds a line to the timeline. */
void play_say(const struct play *play, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Each takes one line, of which '#' starts a comment. */
bool step_check(const char *line, struct error *error);
bool step_play(struct play *play, const char *line, struct error *error);

/* A step gets the words after its verb, ended by NULL. */
typedef bool step_action(struct play *play, char **words, struct error *error);
/* NULL unless the word names a member for which the fabric has a host. */
struct lab_member *play_member(struct play *play, const char *word, struct error *error);
/* The caller frees it. */
char *words_join(char *const *words);

/* member_steps.c */
step_action step_start, step_opensm, step_kill, step_stop, step_freeze, step_thaw, step_isolate,
    step_rejoin, step_wipe, step_corrupt, step_fill_disk, step_ctl, step_ctl_refused, step_begin,
    step_show, step_run, step_write, step_crash_at, step_crashed;
/* fabric_steps.c */
step_action step_unplug, step_cut, step_split, step_heal, step_reboot, step_lose, step_console;
/* checks.c */
step_action step_settle, step_same_tables, step_no_election, step_status_has, step_log_has,
    step_output_has;
