/* Commands that read the whole fabric. Each runs on a worker, over a snapshot. */
#pragma once

#include "smd/control/query_sources.h"
#include "smd/state/last_seen.h"
#include "smd/telemetry/findings.h"
#include "smd/telemetry/link_history.h"

/* One query under way. All of it is borrowed, and is the worker's alone. */
struct question {
    struct snapshot *snapshot; /* NULL without a subnet, if the query can do without */
    json_t *arguments;
    json_t *answers; /* of the commands that the query needs, by name */
    enum outcome outcome;
    struct error error;
    seen_leaves last_seen;    /* with NEEDS_LAST_SEEN */
    bool has_broadcast_group; /* with NEEDS_BROADCAST_GROUP: some partition has one */
    /* Each is NULL unless the query needs it. */
    struct link_history *history;
    struct job_history *jobs;
    struct event_history *events;
};

enum query_need {
    NEEDS_SUBNET = 1, /* without one the call is refused */
    NEEDS_STATUS = 2,
    NEEDS_SA_STATS = 4, /* which only the master has */
    NEEDS_LAST_SEEN = 8,
    NEEDS_JOBS = 16,
    NEEDS_RUNNING_JOBS = 32,
    NEEDS_EVENTS = 64,
    NEEDS_HISTORY = 128,
    NEEDS_BROADCAST_GROUP = 256,
};

/* Returns the result, or what `refuse` returns. */
typedef json_t *query_answerer(struct question *question);
/* Ends the call. */
void query_start(const struct query_sources *sources, struct call *call, query_answerer *answer,
                 unsigned needs);

/* For queries. */

/* Returns NULL. */
json_t *refuse(struct question *question, enum outcome outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The place among `choices` of an argument that is a CHOICE of those, and by default 0. */
int question_choice(struct question *question, const char *name, const char *const *choices);
/* The argument "pkey" without bit 15, or 0 if it is missing. Refuses one that is no P_Key. */
bool question_pkey(struct question *question, uint16_t *pkey);
/* Narrows a span of time to the arguments "since_ms" and "until_ms". Refuses to leave it empty. */
bool question_span(struct question *question, millis *since, millis *until);

/* {"name", "node_guid", "port", "lid"} */
json_t *json_port_end(const struct topology *topology, const struct port *port);
json_t *json_finding(const struct topology *topology, const struct finding *finding);
/* The kinds of those found at either end of the port's link. `found` is in order of port. */
json_t *json_link_findings(const struct topology *topology, const findings *found,
                           const struct port *port);
/* Closes a stream from open_memstream, and gives {"text"}. Frees the text. */
json_t *json_stream_text(FILE *stream, char **text, size_t *size);

query_answerer answer_metrics;

extern const char *const severity_names[];
