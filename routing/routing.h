/* Unicast routing: a topology in, verified forwarding tables out. Nothing here does I/O, and equal
 * inputs give equal tables. */
#pragma once

#include "base/error.h"
#include "fabric/subnet.h"

struct routing_request {
    const struct topology *topology;     /* finished, with LIDs; its `lft`s are what is installed */
    const char *chain;                   /* engines to try, with commas; `auto` always follows */
    const struct routing_memo *previous; /* how the installed tables were made, or NULL */
};

struct routing_result {
    struct blob **tables; /* by node; NULL for all but switches */
    size_t count;
    struct routing_memo memo;
};

/* Where `previous` came from the same chain, installed entries that still work are kept. On success
 * the caller clears `result`. */
bool routing_plan(const struct routing_request *request, struct routing_result *result,
                  struct error *error);
void routing_result_clear(struct routing_result *result);

/* Checks the tables that are installed in a finished topology, as if all traffic shared one VL. */
bool routing_verify_installed(const struct topology *topology, struct error *error);

/* Checks that a chain names only known engines. */
bool routing_check_chain(const char *chain, struct error *error);
