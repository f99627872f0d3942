/* A quick digest, to tell whether something has changed. It is no defence against an adversary.
 * Digests are replicated, so they are the same on every machine and in every release. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t digest_mix(uint64_t digest, uint64_t word)
{
    digest = (digest ^ word) * 0x9e3779b97f4a7c15U;
    return digest ^ digest >> 32;
}

static inline uint64_t digest_bytes(const void *bytes, size_t size)
{
    uint64_t digest = 1;

    for (size_t at = 0; at < size; at++)
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): it loses track of a word's bytes
        digest = digest_mix(digest, ((const uint8_t *)bytes)[at]);
    return digest;
}
