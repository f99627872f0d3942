#include "base/blob.h"

#include <sys/param.h>

#include "base/alloc.h"

struct blob *blob_unfilled(size_t size)
{
    struct blob *blob = xrealloc(NULL, 1, sizeof(*blob) + size);

    atomic_init(&blob->references, 1);
    blob->size = size;
    return blob;
}

struct blob *blob_filled(size_t size, uint8_t fill)
{
    struct blob *blob = blob_unfilled(size);

    memset(blob->bytes, fill, size);
    return blob;
}

struct blob *blob_copy(const void *bytes, size_t size)
{
    struct blob *blob = blob_unfilled(size);

    if (size)
        memcpy(blob->bytes, bytes, size);
    return blob;
}

struct blob *blob_ref(struct blob *blob)
{
    if (blob)
        atomic_fetch_add(&blob->references, 1);
    return blob;
}

void blob_unref(struct blob *blob)
{
    if (blob && atomic_fetch_sub(&blob->references, 1) == 1)
        free(blob);
}

bool blob_equal(const struct blob *a, const struct blob *b)
{
    return a == b || (a && b && a->size == b->size && memcmp(a->bytes, b->bytes, a->size) == 0);
}

void blob_replace(struct blob **slot, struct blob *value)
{
    blob_unref(*slot);
    *slot = value;
}

uint8_t *blob_edit(struct blob **slot, size_t size, uint8_t fill)
{
    struct blob *old = *slot;

    if (old && old->size == size && atomic_load(&old->references) == 1)
        return old->bytes;
    struct blob *copy = blob_unfilled(size);
    size_t kept = old ? MIN(size, old->size) : 0;
    if (kept)
        memcpy(copy->bytes, old->bytes, kept);
    memset(copy->bytes + kept, fill, size - kept);
    blob_replace(slot, copy);
    return copy->bytes;
}
