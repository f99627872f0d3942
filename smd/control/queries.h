/* Commands that read the whole fabric. Each runs on a worker, one at a time and over a snapshot, so
 * that no number of readers can hold the loop or keep routing from the workers. */
#pragma once

#include "smd/control/control.h"
#include "smd/state/state.h"
#include "smd/telemetry/findings.h"

/* One query under way. All of it is borrowed, and is the worker's alone. */
struct question {
    struct snapshot *snapshot; /* NULL without a subnet, if the query can do without */
    json_t *arguments;
    json_t *answers; /* of the query's `needs`, by name; one that failed is missing */
    enum outcome outcome;
    struct error error;
};

struct query {
    /* Returns the result, or what `refuse` returns. */
    json_t *(*answer)(struct question *question);
    const char *takes; /* as in a command */
    bool without_subnet;
    const char *needs[2]; /* commands to run first, where this member can answer them itself */
};

extern const struct query nodes_query, node_query, links_query, map_query, holders_query,
    topology_query, why_query, health_query, metrics_query;

struct queries;

/* Borrows all five, and adds the commands to `control`. */
struct queries *queries_new(struct loop *loop, struct control *control, struct replica *replica,
                            struct state *state, const struct settings *settings);
/* Fails the calls that are waiting. */
void queries_free(struct queries *queries);

/* For queries. */

/* Returns NULL. */
json_t *refuse(struct question *question, enum outcome outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* One of `choices`, which end with NULL, and by default the first. Otherwise refuses, with -1. */
int question_choice(struct question *question, const char *name, const char *const *choices);
/* The argument "pkey" without bit 15, or 0 if it is missing. Refuses one that is no P_Key. */
bool question_pkey(struct question *question, uint16_t *pkey);

/* {"name", "node_guid", "port", "lid"} */
json_t *json_port_end(const struct topology *topology, const struct port *port);
json_t *json_finding(const struct topology *topology, const struct finding *finding);
/* The kinds of those found at either end of the port's link. `found` is in order of port. */
json_t *json_link_findings(const struct topology *topology, const findings *found,
                           const struct port *port);
/* Closes a stream from open_memstream, and gives {"text"}. Frees the text. */
json_t *json_stream_text(FILE *stream, char **text, size_t *size);

extern const char *const severity_names[];
