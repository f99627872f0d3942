#include "base/sha256.h"

#include <endian.h>
#include <pthread.h>
#include <stdlib.h>

#include <openssl/evp.h>

static EVP_MD *sha256;

/* OpenSSL 3 would otherwise look the algorithm up for each digest, under a lock. */
static void fetch_sha256(void)
{
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
}

uint64_t sha256_with_prefix(const void *prefix, size_t prefix_size, const struct blob *blob)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint64_t digest[EVP_MAX_MD_SIZE / sizeof(uint64_t)];
    EVP_MD_CTX *hash = EVP_MD_CTX_new();

    pthread_once(&once, fetch_sha256);
    if (!hash || !EVP_DigestInit_ex2(hash, sha256, NULL) ||
        !EVP_DigestUpdate(hash, prefix, prefix_size) ||
        !EVP_DigestUpdate(hash, blob->bytes, blob->size) ||
        !EVP_DigestFinal_ex(hash, (uint8_t *)digest, NULL))
        abort();
    EVP_MD_CTX_free(hash);
    return be64toh(digest[0]);
}
