#include "sync/keyring.h"

#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/text.h"

struct key {
    uint8_t secret[STREAM_KEY_SIZE];
    char identity[24]; /* a short hash: it travels in the clear */
};

struct keyring {
    SSL_CTX *tls;
    struct key keys[MAX_STREAM_KEYS];
    size_t count;
};

static bool add_key(struct keyring *keyring, const char *digits)
{
    struct key *key = &keyring->keys[keyring->count];
    uint8_t hash[EVP_MAX_MD_SIZE];
    size_t size;

    if (!OPENSSL_hexstr2buf_ex(key->secret, sizeof(key->secret), &size, digits, '\0') ||
        size != sizeof(key->secret))
        return false;
    EVP_Digest(key->secret, size, hash, NULL, EVP_sha256(), NULL);
    OPENSSL_buf2hexstr_ex(key->identity, sizeof(key->identity), NULL, hash, 8, '\0');
    keyring->count++;
    return true;
}

static bool parse(struct keyring *keyring, char *text, const char *path, struct error *error)
{
    unsigned number = 0;

    for (char *line; (line = strsep(&text, "\n"));) {
        char *rest = NULL;
        const char *digits = strtok_r(strsep(&line, "#"), " \t", &rest);

        number++;
        if (digits && keyring->count == MAX_STREAM_KEYS)
            return fail(error, "%s:%u: a key file holds at most %d keys", path, number,
                        MAX_STREAM_KEYS);
        if (digits && (strtok_r(NULL, " \t", &rest) || !add_key(keyring, digits)))
            return fail(error, "%s:%u: a key is 64 hex digits; `smctl keygen` makes one", path,
                        number);
    }
    return keyring->count || fail(error, "%s holds no key; `smctl keygen` makes one", path);
}

static const struct keyring *keyring_of(SSL *session)
{
    return SSL_CTX_get_app_data(SSL_get_SSL_CTX(session));
}

static unsigned offer_key(SSL *session, const char *hint, char *identity, unsigned identity_room,
                          unsigned char *secret, unsigned secret_room)
{
    const struct key *key = &keyring_of(session)->keys[0];

    snprintf(identity, identity_room, "%s", key->identity);
    memcpy(secret, key->secret, sizeof(key->secret));
    return sizeof(key->secret);
}

static unsigned find_key(SSL *session, const char *identity, unsigned char *secret,
                         unsigned secret_room)
{
    const struct keyring *keyring = keyring_of(session);

    for (const struct key *key = keyring->keys; key < keyring->keys + keyring->count; key++)
        if (identity && strcmp(identity, key->identity) == 0) {
            memcpy(secret, key->secret, sizeof(key->secret));
            return sizeof(key->secret);
        }
    return 0;
}

static void set_up_tls(struct keyring *keyring)
{
    keyring->tls = SSL_CTX_new(TLS_method());
    if (!keyring->tls)
        abort();
    SSL_CTX_set_app_data(keyring->tls, keyring);
    SSL_CTX_set_min_proto_version(keyring->tls, TLS1_3_VERSION);
    /* Keys given by these callbacks go only with SHA-256. */
    SSL_CTX_set_ciphersuites(keyring->tls, "TLS_AES_128_GCM_SHA256:TLS_CHACHA20_POLY1305_SHA256");
    SSL_CTX_set_psk_client_callback(keyring->tls, offer_key);
    SSL_CTX_set_psk_server_callback(keyring->tls, find_key);
    SSL_CTX_set_num_tickets(keyring->tls, 0);
}

struct keyring *keyring_load(const char *path, struct error *error)
{
    char *text = text_read_file(path, 16 << 10, error);
    struct stat status;

    if (!text)
        return NULL;
    struct keyring *keyring = NEW(struct keyring);
    size_t length = strlen(text);
    bool good = parse(keyring, text, path, error);
    OPENSSL_cleanse(text, length);
    free(text);
    if (!good) {
        keyring_free(keyring);
        return NULL;
    }
    if (stat(path, &status) == 0 && status.st_mode & S_IRWXO)
        log_warning("any user can read the key in %s; run chmod o= on it", path);
    set_up_tls(keyring);
    return keyring;
}

void keyring_free(struct keyring *keyring)
{
    if (!keyring)
        return;
    SSL_CTX_free(keyring->tls);
    OPENSSL_cleanse(keyring, sizeof(*keyring));
    free(keyring);
}

SSL *keyring_session(struct keyring *keyring, bool dialling)
{
    SSL *session = SSL_new(keyring->tls);

    if (!session)
        abort();
    SSL_set_bio(session, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    if (dialling) {
        /* No certificate is trusted, so a listener that shows one instead of the key fails. */
        SSL_set_verify(session, SSL_VERIFY_PEER, NULL);
        SSL_set_connect_state(session);
    } else {
        /* It has no certificate, so it can finish no handshake without the key. */
        SSL_set_accept_state(session);
    }
    return session;
}
