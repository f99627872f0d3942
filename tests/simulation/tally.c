#include "tests/simulation/tally.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

static atomic_ulong *counts;

void tally_open(void)
{
    counts = mmap(NULL, TALLIES * sizeof(*counts), PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (counts == MAP_FAILED)
        abort();
}

void tally_count(enum tally what)
{
    counts[what]++;
}

const char *tally_text(enum tally what)
{
    static const char *const texts[] = {
#define TALLY(name, text) text,
#include "tests/simulation/tally.def"
#undef TALLY
    };

    return texts[what];
}

bool tally_is_complete(void)
{
    for (enum tally what = 0; what < TALLIES; what++)
        if (!counts[what])
            return false;
    return true;
}

void tally_print(void)
{
    for (enum tally what = 0; what < TALLIES; what++)
        printf("%10lu  %s\n", (unsigned long)counts[what], tally_text(what));
}
