/* Subnet Administration. It answers from the published subnet and the registry, and only while it
 * is serving. */
#pragma once

#include "smd/config/settings.h"
#include "smd/mad/port.h"
#include "smd/state/policy_state.h"
#include "smd/state/registry.h"

/* An SM, for SMInfoRecord. */
struct sa_manager {
    uint64_t guid;
    uint32_t activity;
    uint8_t priority, state;
};

typedef VECTOR(struct sa_manager) sa_managers;

/* All borrowed. */
struct sa_parts {
    struct loop *loop;
    struct mad_port *port;
    struct replica *replica;
    struct state *state;
    struct events *events;
    struct policy_state *policy;
    struct registry *registry;
    const struct settings *settings;
    /* The fabric's tables no longer match the registry. */
    callback *replan;
    /* Appends every SM that answers. */
    void (*list_managers)(void *context, sa_managers *managers);
    void *context;
    /* The end port is to get ClientReregister. May be NULL. */
    void (*reregister)(void *context, uint64_t port_guid);
};

struct sa;

/* Watchers of the state and the policy point at it: neither may change after it is freed. */
struct sa *sa_new(const struct sa_parts *parts);
void sa_free(struct sa *sa);

void sa_serve(struct sa *sa, bool serving);
/* For how long it has had work, and finished none. */
millis sa_waiting(const struct sa *sa);
/* Passes a trap's Notice on to its subscribers. */
void sa_forward_trap(struct sa *sa, const uint8_t *notice);

/* For the operator. */

enum sa_counter {
    SA_RECEIVED,
    SA_ANSWERED,
    SA_PATHS,
    SA_JOINS,
    SA_LEAVES,
    SA_REFUSED,
    SA_JOINS_TO_NOTHING,
    SA_MALFORMED,
    SA_WRONG_KEY,
    SA_UNKNOWN_SENDER,
    SA_OVERLOAD,
    SA_UNREAD, /* by the port: too long, or behind a full queue */
    SA_UNDELIVERED,
    SA_REPORTS,
    SA_REPORTS_LOST,
    SA_COUNTERS
};

extern const char *const sa_counter_names[SA_COUNTERS];

struct sa_requester {
    uint16_t lid;
    uint64_t requests, dropped;
};

struct sa_refusal {
    millis time; /* since 1970 */
    char text[256];
};

/* Counts run from the start of the process. The caller frees both `items`. */
struct sa_statistics {
    uint64_t counts[SA_COUNTERS];
    size_t queued;
    VECTOR(struct sa_requester) requesters; /* busiest first */
    VECTOR(struct sa_refusal) refusals;     /* the latest, oldest first */
};

struct sa_statistics sa_statistics(const struct sa *sa);

struct sa_path {
    uint16_t pkey;
    uint8_t sl, mtu, rate, lifetime; /* SA's codes */
};

/* What `from` is told when it asks for a reversible path to `to`, both of the published subnet.
 * P_Key 0 takes any. */
bool sa_describe_path(struct sa *sa, const struct port *from, const struct port *to, uint16_t pkey,
                      struct sa_path *path, struct error *why);
