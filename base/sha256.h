#pragma once

#include "base/blob.h"

/* The first 64 bits of the SHA-256 of `prefix` and then `blob`. Any thread may call it. */
uint64_t sha256_with_prefix(const void *prefix, size_t prefix_size, const struct blob *blob);
