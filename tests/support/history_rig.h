/* A master that only keeps the history, in virtual time. Nothing reads its counters. */
#pragma once

#include "smd/telemetry/recorder.h"
#include "tests/support/virtual_loop.h"

struct history_rig {
    struct mad_port port;
    millis clock;
    struct loop *loop;
    struct store *store;
    struct replica *replica;
    struct state *state;
    struct settings settings;
    struct poller *poller;
    struct recorder *recorder;
};

/* Takes over a finished topology. */
struct history_rig *history_rig_new(struct topology *fabric, unsigned history_mb);
void history_rig_free(struct history_rig *rig);

/* In bytes. */
size_t history_size(const struct replica *replica);
