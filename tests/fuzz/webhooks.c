/* The file of webhooks. */
#include "smd/config/webhooks_file.h"

#include <stdint.h>

#include "base/alloc.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *text = memcpy(xcalloc(1, size + 1), bytes, size);

    blob_unref(webhooks_parse(text, &(struct error){0}));
    free(text);
    return 0;
}
