/* SA alone, as a master without standbys, on a subnet that the test writes. */
#pragma once

#include "smd/sa/sa.h"
#include "tests/support/sa_requests.h"

struct sent_mad {
    ib_mad_addr_t to;
    struct blob *bytes;
    unsigned timeout_ms;
};

struct sa_rig {
    struct mad_port port; /* h0's, unless the test gives another */
    millis clock;
    struct store *store;
    struct settings settings;
    struct sa_parts parts;
    struct sa *sa;
    struct topology *fabric; /* change it, and then call sa_rig_publish */
    struct routing_memo routing;
    unsigned replans;
    VECTOR(struct sent_mad) sent;
};

/* Takes over an addressed topology. It is routed and Active, with every port in the default
 * partition. Without a loop, it runs in virtual time. */
struct sa_rig *sa_rig_new(struct topology *fabric, const char *engine);
struct sa_rig *sa_rig_on(struct topology *fabric, const char *engine, struct loop *loop,
                         struct mad_port *port);
void sa_rig_free(struct sa_rig *rig);
void sa_rig_publish(struct sa_rig *rig);

struct port *sa_rig_host(const struct sa_rig *rig, unsigned number);
/* The keys end with 0. */
void sa_rig_set_pkeys(struct sa_rig *rig, const struct port *port, const uint16_t *pkeys);

/* From QP 1. Nothing runs yet. */
void sa_rig_post(struct sa_rig *rig, const struct port *from, const void *mad, size_t size);
void sa_rig_run(struct sa_rig *rig, millis duration);
void sa_rig_forget_sent(struct sa_rig *rig);

/* `records` is valid until the sent MADs are next forgotten. */
struct sa_answer {
    int status; /* -1 if no reply came */
    size_t count, stride;
    const uint8_t *records;
};

/* Forgets what was sent, asks, and runs until the reply. */
struct sa_answer sa_rig_ask(struct sa_rig *rig, const struct port *from, sa_packet request);
/* The reply among the sent MADs. */
struct sa_answer sa_rig_answer(const struct sa_rig *rig, const sa_packet *request);

uint64_t sa_rig_count(const struct sa_rig *rig, enum sa_counter counter);
/* How many events say this. */
unsigned sa_rig_events(const struct sa_rig *rig, const char *text);
