#include "smd/config/passwords.h"

#include <crypt.h>

#include <openssl/crypto.h>

#include "base/alloc.h"

bool password_is_hash(const char *text)
{
    static const struct {
        const char *prefix;
        size_t tail; /* the characters after the last $ */
    } methods[] = {{"$y$", 43}, {"$2a$", 53}, {"$2b$", 53}, {"$2y$", 53}, {"$5$", 43}, {"$6$", 86}};

    for (size_t i = 0; i < COUNT_OF(methods); i++)
        if (strncmp(text, methods[i].prefix, strlen(methods[i].prefix)) == 0)
            return strlen(text) < CRYPT_OUTPUT_SIZE &&
                   strlen(strrchr(text, '$') + 1) == methods[i].tail &&
                   crypt_checksalt(text) != CRYPT_SALT_INVALID;
    return false;
}

static char *hash_with(const char *password, const char *setting)
{
    struct crypt_data *room = NEW(struct crypt_data);
    const char *hash = setting ? crypt_rn(password, setting, room, sizeof(*room)) : NULL;
    char *copy = hash ? xstrdup(hash) : NULL;

    free(room);
    return copy;
}

char *password_hash(const char *password)
{
    char setting[CRYPT_GENSALT_OUTPUT_SIZE];

    return hash_with(password, crypt_gensalt_rn(NULL, 0, NULL, 0, setting, sizeof(setting)));
}

bool password_matches(const char *password, const char *hash)
{
    char *again = hash_with(password, hash);
    bool matches =
        again && strlen(again) == strlen(hash) && CRYPTO_memcmp(again, hash, strlen(hash)) == 0;

    free(again);
    return matches;
}
