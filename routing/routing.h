/* Unicast routing: a topology in, verified forwarding tables out. Nothing here does I/O, and equal
 * inputs give equal tables. */
#pragma once

#include "base/error.h"
#include "fabric/subnet.h"

struct adaptive_wishes {
    unsigned sls, transports; /* masks of those that are to be routed adaptively */
    bool assume_capable;      /* for a topology from a file, which does not say what switches can */
};

struct baseline;

/* All borrowed. Only the first two members need be set. */
struct routing_request {
    const struct topology *topology;     /* finished, with LIDs; its `lft`s are what is installed */
    const char *chain;                   /* engines to try, with commas; `auto` always follows */
    const struct routing_memo *previous; /* how the installed tables were made, or NULL */

    const uint64_t *roots; /* for updn and ftree */
    size_t root_count;
    struct blob *lfts_file;    /* for file, from lfts_file.h; may be NULL */
    struct error lfts_problem; /* why it is, if it could not be read */
    unsigned max_vls;          /* that an idle link will get; 0 for no limit */
    bool allow_loops;
    struct adaptive_wishes adaptive;
    bool keep_found; /* as if the chain began with `keep`, unless it is adaptive */

    const struct baseline *baseline; /* may be NULL; it saves work, and changes no table */
    bool defers_digest;              /* leave the memo's `tables` 0, for routing_result_digest */

    bool rebalance;   /* pay no heed to the installed tables */
    bool on_hold;     /* repair even if the chain or the roots have changed */
    bool links_added; /* since the installed tables were made */
    bool read_back;   /* the installed tables were found on the fabric, and may be another SM's */
};

struct routing_result {
    struct blob **tables; /* by node; NULL for all but switches */
    size_t count;
    struct routing_memo memo;
    struct blob *waits;     /* of the tables, for planned.h; NULL if they are not known */
    bool is_fresh;          /* the engine had a free hand: this is no repair */
    size_t routes_followed; /* each from one switch to one LID, to find damage and to verify */
};

/* Where `previous` came from the same inputs, installed entries that still work are kept. On
 * success the caller clears `result`. */
bool routing_plan(const struct routing_request *request, struct routing_result *result,
                  struct error *error);
/* Fills in the memo's `tables`. It reads every table, which a repair need not wait for. */
void routing_result_digest(struct routing_result *result);
/* Replaces the result's tables, if it has any, by references to `tables`, which are by node. */
void routing_result_amend(struct routing_result *result, const struct topology *topology,
                          struct blob *const *tables);
void routing_result_clear(struct routing_result *result);

/* The digest that a memo would have in `inputs`. */
uint64_t routing_inputs(const struct routing_request *request);

/* Checks the tables and groups that are installed in a finished topology, as if all traffic shared
 * one VL. */
bool routing_verify_installed(const struct topology *topology, struct error *error);

/* Checks that a chain names only known engines. */
bool routing_check_chain(const char *chain, struct error *error);
bool routing_chain_has(const char *chain, const char *engine);
/* Whether groups are laid over that engine's tables (adaptive.h); or over some engine's of a chain.
 */
bool routing_engine_is_adaptive(const char *engine);
bool routing_chain_is_adaptive(const char *chain);
