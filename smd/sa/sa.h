/* Subnet Administration. It answers from the published subnet, and only while it is serving. */
#pragma once

#include "base/setting.h"
#include "smd/mad/port.h"
#include "smd/state/events.h"
#include "smd/state/state.h"

struct sa_settings {
    uint64_t key;
};

extern const struct setting sa_setting_table[];

/* All borrowed. */
struct sa_parts {
    struct loop *loop;
    struct mad_port *port;
    struct replica *replica;
    struct state *state;
    struct events *events;
    const struct sa_settings *settings;
};

struct sa;

struct sa *sa_new(const struct sa_parts *parts);
void sa_free(struct sa *sa);

void sa_serve(struct sa *sa, bool serving);
