/* How the cables of a topology differ from a plan. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "fabric/cable_plan.h"

enum cable_verdict {
    CABLE_WRONG,   /* it is right `at` one end; the other is `found`, and not where `expected` */
    CABLE_MISSING, /* from `at` to `expected` */
    CABLE_EXTRA,   /* from `at` to `found` */
};

/* An end's `guid` is 0 if its node is not on the fabric. */
struct cable_fault {
    enum cable_verdict verdict;
    struct planned_end at, found, expected;
    uint32_t cabled; /* the index of the port `at`; NONE for a missing cable */
};

/* It borrows nothing. Release it with cable_check_clear. */
struct cable_check {
    VECTOR(struct cable_fault) faults;
    text_list notes; /* what the check assumed, or could not tell */
    size_t planned, correct;
    size_t conflicts; /* cables of the plan that lack a port, or need one that an earlier has */
};

/* Only cables at a node that the plan names can be extra, and only of a sort that the plan has:
 * those between switches, or those to hosts. */
struct cable_check cable_check(const struct cable_plan *plan, const struct topology *topology);
/* The same, for only the cables that are, or should be, at one node. */
struct cable_check cable_check_of(const struct cable_plan *plan, const struct topology *topology,
                                  uint64_t node_guid);
void cable_check_clear(struct cable_check *check);

size_t cable_check_count(const struct cable_check *check, enum cable_verdict verdict);
/* What is wrong, and what to do about it. */
struct error cable_fault_text(const struct cable_fault *fault);
struct error cable_fault_remedy(const struct cable_fault *fault);
/* The answer to "cables-check", which the caller owns. */
json_t *cable_check_json(const struct cable_check *check);
