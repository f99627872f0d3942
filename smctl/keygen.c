#include "smctl/keygen.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include <openssl/rand.h>

#include "base/files.h"
#include "sync/keyring.h"

enum { KEY_TEXT_SIZE = 2 * STREAM_KEY_SIZE + 1 };

static bool make_key(char digits[KEY_TEXT_SIZE])
{
    uint8_t key[STREAM_KEY_SIZE];

    return RAND_priv_bytes(key, sizeof(key)) == 1 &&
           OPENSSL_buf2hexstr_ex(digits, KEY_TEXT_SIZE, NULL, key, sizeof(key), '\0');
}

bool keygen_write_file(const char *path, struct error *error)
{
    char digits[KEY_TEXT_SIZE];
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool good = (file >= 0 && make_key(digits) && dprintf(file, "%s\n", digits) > 0) ||
                fail(error, "cannot create %s: %s", path, strerror(errno));

    if (good)
        file_share_with_service(file);
    if (file >= 0)
        close(file);
    return good;
}

static int print_key(bool as_json)
{
    char digits[KEY_TEXT_SIZE];

    if (!make_key(digits))
        return complain("cannot make a key");
    return printf(as_json ? "{\"key\": \"%s\"}\n" : "%s\n", digits) < 0;
}

static bool holds_key(const char *path, struct error *error)
{
    struct keyring *keyring = keyring_load(path, error);
    bool good = keyring || fail_within(error, "the file exists, and is left as it is");

    keyring_free(keyring);
    return good;
}

/* A key that is there is kept, since another would cut this member off from its peers. */
int run_keygen(const struct invocation *invocation)
{
    struct error error;

    if (!invocation->word_count)
        return print_key(invocation->json);
    const char *path = invocation->words[0];
    bool exists = access(path, F_OK) == 0;
    if (exists ? !holds_key(path, &error) : !keygen_write_file(path, &error))
        return complain("%s", error.text);
    json_t *result = json_pack("{sb}", "changed", !exists);
    if (invocation->json)
        print_json(result);
    else if (exists)
        puts("No change: the file holds a key already.");
    json_decref(result);
    return 0;
}
