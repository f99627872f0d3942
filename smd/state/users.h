/* The records of users and tokens, as far as more than their commands need them. */
#pragma once

#include "proto/access.pb-c.h"
#include "smd/state/records.h"

enum { TOKEN_DIGEST_SIZE = 32 };

/* Accepts NULL, which holds nothing. */
bool ranges_cover(const Smd__Ranges *ranges, uint64_t first, uint64_t last);

/* Sets `is_given[pkey]` for each key that a tenant has been given. */
void users_mark_keys(const struct replica *replica, bool *is_given);

/* Gives the token's ID. */
uint64_t token_digest(const char *token, uint8_t digest[TOKEN_DIGEST_SIZE]);
