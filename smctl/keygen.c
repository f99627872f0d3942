#include "smctl/keygen.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include <openssl/rand.h>

#include "base/files.h"
#include "sync/keyring.h"

static bool write_key(int descriptor)
{
    uint8_t key[STREAM_KEY_SIZE];
    char digits[2 * STREAM_KEY_SIZE + 1];

    return RAND_priv_bytes(key, sizeof(key)) == 1 &&
           OPENSSL_buf2hexstr_ex(digits, sizeof(digits), NULL, key, sizeof(key), '\0') &&
           dprintf(descriptor, "%s\n", digits) > 0;
}

bool keygen_write_file(const char *path, struct error *error)
{
    int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool good = (file >= 0 && write_key(file)) ||
                fail(error, "cannot create %s: %s", path, strerror(errno));

    if (good)
        file_share_with_service(file);
    if (file >= 0)
        close(file);
    return good;
}

int run_keygen(const struct invocation *invocation)
{
    struct error error;

    if (!invocation->word_count)
        return write_key(STDOUT_FILENO) ? 0 : complain("cannot write the key");
    return keygen_write_file(invocation->words[0], &error) ? 0 : complain("%s", error.text);
}
