#include "tests/support/scratch.h"

#include <ftw.h>
#include <stdio.h>

#include "base/alloc.h"

char *scratch_new(void)
{
    char *folder = xstrdup("/dev/shm/smd-test-XXXXXX");

    if (!mkdtemp(folder))
        abort();
    return folder;
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

void scratch_free(char *folder)
{
    nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    free(folder);
}
