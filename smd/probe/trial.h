/* One check of checks.def, on one device. Private to probe/.
 *
 * Each step of a trial ends with exactly one call: a Get, which names the next step, or a verdict.
 * Every reply goes into the report as it came, so a trial must not read a key. */
#pragma once

#include "smd/mad/smp.h"

enum { TRIAL_NOTES = 256 };

struct trial {
    const struct topology *topology; /* as published, with the LFTs and tables that smd knows */
    const struct node *node;
    const struct port *port;    /* an end port */
    uint8_t notes[TRIAL_NOTES]; /* the check's own, zero at first */
};

typedef bool trial_filter(const struct topology *topology, const struct port *end);
typedef void trial_start(struct trial *trial);
/* It is called for a refusal and for silence too. */
typedef void trial_step(struct trial *trial, const struct smp_reply *reply);

void trial_get(struct trial *trial, uint16_t attribute, uint32_t modifier, trial_step *next);

/* UNKNOWN is for a device that lacks the feature, or whose state cannot settle the question. */
enum verdict { VERDICT_HOLDS, VERDICT_FAILS, VERDICT_UNKNOWN, VERDICTS };

/* The text says what came and, after a failure, what was expected. */
void trial_end(struct trial *trial, enum verdict verdict, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* If the Get was refused or not answered, ends the trial with that verdict and returns true. */
bool trial_ends_without(struct trial *trial, const struct smp_reply *reply, enum verdict verdict);

#define PROBE_CHECK(name, applies, start, expectation)                                             \
    trial_filter applies;                                                                          \
    trial_start start;
#include "smd/probe/checks.def"
#undef PROBE_CHECK
