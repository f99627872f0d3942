/* Text as a time. */
#include "base/times.h"

#include <stdint.h>

#include "base/alloc.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *text = memcpy(xcalloc(1, size + 1), bytes, size);

    time_from_text(text, 1896098400, &(time_t){0});
    free(text);
    return 0;
}
