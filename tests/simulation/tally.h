/* How often each kind of fault, change and check was exercised. */
#pragma once

#include <stdbool.h>

enum tally {
#define TALLY(name, text) name,
#include "tests/simulation/tally.def"
#undef TALLY
    TALLIES
};

/* Call it first. Processes that are forked afterwards share the counts. */
void tally_open(void);
void tally_count(enum tally what);
const char *tally_text(enum tally what);
/* False if any count is zero. */
bool tally_is_complete(void);
void tally_print(void);
