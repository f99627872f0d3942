/* Telling sound records from damaged ones, in a store or a backup. */
#pragma once

#include "sync/records.h"

/* The first 64 bits of the SHA-256 of the key, a zero byte and the value. */
uint64_t record_checksum(const char *key, const struct blob *value);

struct loss {
    char *key;
    uint64_t checksum, found; /* as in the message Loss */
};

/* Empty when zeroed. */
struct losses {
    VECTOR(struct loss) named;
    bool unnamed; /* there are more than it is worth naming */
};

/* Takes the damaged out of `records`, and notes them and the missing in `losses`. Each value in
 * `checksums` is 8 bytes, big-endian, or NULL if an earlier release wrote the record. */
void checksums_sift(struct batch *records, const struct batch *checksums, struct losses *losses);
/* Adds the record "damage" to `records`, merged with any that they hold. */
void losses_record(const struct losses *losses, struct batch *records);
/* Such as "the record lid/0002c90300a1b2c4 and 2 more". */
void losses_describe(const struct losses *losses, char *text, size_t size);
void losses_clear(struct losses *losses);
