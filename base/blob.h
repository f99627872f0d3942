/* Reference-counted bytes. A blob that is shared never changes, so any thread may read it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct blob {
    atomic_size_t references;
    size_t size;
    uint8_t bytes[];
};

/* Each returns one reference, which the caller owns. */
struct blob *blob_unfilled(size_t size);
struct blob *blob_filled(size_t size, uint8_t fill);
struct blob *blob_copy(const void *bytes, size_t size);
struct blob *blob_ref(struct blob *blob);

/* These accept NULL. */
void blob_unref(struct blob *blob);
bool blob_equal(const struct blob *a, const struct blob *b);

/* Drops the reference in `slot` and moves the caller's reference to `value` there. */
void blob_replace(struct blob **slot, struct blob *value);

/* Makes `*slot` private and `size` long, padding with `fill`, and returns its bytes to change. */
uint8_t *blob_edit(struct blob **slot, size_t size, uint8_t fill);
