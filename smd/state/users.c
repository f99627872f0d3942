#include "smd/state/users.h"

#include <endian.h>

#include <openssl/sha.h>

#include "fabric/pkeys.h"

bool ranges_cover(const Smd__Ranges *ranges, uint64_t first, uint64_t last)
{
    if (!ranges || ranges->n_firsts != ranges->n_lasts)
        return false;
    VECTOR(uint64_t) lasts = {ranges->lasts, ranges->n_lasts};
    size_t at = FIRST_NOT(end, lasts, *end < last);
    return at < lasts.count && ranges->firsts[at] <= first;
}

static void mark_keys(void *context, const char *key, const void *message)
{
    const Smd__Ranges *keys = message;
    bool *is_given = context;

    for (size_t i = 0; i < keys->n_firsts && i < keys->n_lasts; i++)
        for (uint64_t pkey = keys->firsts[i]; pkey <= keys->lasts[i] && pkey < PKEY_DEFAULT; pkey++)
            is_given[pkey] = true;
}

void users_mark_keys(const struct replica *replica, bool *is_given)
{
    record_each(replica, RECORD_USER_KEYS, mark_keys, is_given);
}

uint64_t token_digest(const char *token, uint8_t digest[TOKEN_DIGEST_SIZE])
{
    uint64_t id;

    SHA256((const uint8_t *)token, strlen(token), digest);
    memcpy(&id, digest, sizeof(id));
    return be64toh(id);
}
