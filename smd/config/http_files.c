#include "smd/config/http_files.h"

#include <ctype.h>

#include <openssl/sha.h>

#include "base/framing.h"
#include "proto/settings.pb-c.h"
#include "smd/config/passwords.h"

enum { FILE_LIMIT = 1 << 20 };

const char *const socket_role_names[] = {"administrator", "operator", "scheduler",
                                         "reader",        "none",     NULL};

void user_digest(const char *name, const char *password, uint8_t digest[USER_DIGEST_SIZE])
{
    char *both = xasprintf("%s:%s", name, password);

    SHA256((const uint8_t *)both, strlen(both), digest);
    free(both);
}

static char *trim(char *text)
{
    size_t length = strlen(text += strspn(text, " \t"));

    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

typedef VECTOR(Smd__HttpUsers__User *) user_list;

/* A message never quotes the line, which may hold a password. */
static bool read_user(user_list *users, char *line, struct error *error)
{
    Smd__HttpUsers__User user = SMD__HTTP_USERS__USER__INIT;
    char *password = strchr(line, ':');
    uint8_t digest[USER_DIGEST_SIZE];

    if (!*line || *line == '#')
        return true;
    if (password)
        *password++ = '\0';
    if (!password || !*(password = trim(password)) || !*trim(line) ||
        strlen(line) >= USER_NAME_SIZE)
        return fail(error, "expected NAME:PASSWORD, with a name of at most 63 bytes");
    bool is_hash = password_is_hash(password);
    if (!is_hash && (strncmp(password, "$apr1$", 6) == 0 || strncmp(password, "$2y$", 4) == 0))
        return fail(error, "smd cannot check that hash; make one with mkpasswd or htpasswd -B");
    user_digest(line, password, digest);
    user.name = line;
    if (is_hash)
        user.hash = password;
    else
        user.digest = bytes_field(digest, sizeof(digest));
    PUSH(*users, message_copy(&user.base));
    return true;
}

struct blob *users_read(const char *path, struct error *error)
{
    char *text = text_read_file(path, FILE_LIMIT, error), *rest = text;
    Smd__HttpUsers file = SMD__HTTP_USERS__INIT;
    user_list users = {0};
    bool good = text;

    for (unsigned number = 1; good && rest; number++)
        good = read_user(&users, trim(strsep(&rest, "\n")), error) ||
               fail_within(error, "%s, line %u", path, number);
    file.users = users.items;
    file.n_users = users.count;
    struct blob *packed = good ? message_pack(&file.base) : NULL;
    EACH(user, users)
        message_free(*user);
    free(users.items);
    free(text);
    return packed;
}

static struct blob *read_pem(const char *path, const char *kind, struct error *error)
{
    char *text = text_read_file(path, FILE_LIMIT, error);
    bool good = text && (strstr(text, kind) || fail(error, "%s holds no %s in PEM", path, kind));
    struct blob *pem = good ? blob_copy(text, strlen(text) + 1) : NULL;

    free(text);
    return pem;
}

struct blob *certificate_read(const char *path, struct error *error)
{
    return read_pem(path, "CERTIFICATE", error);
}

struct blob *private_key_read(const char *path, struct error *error)
{
    return read_pem(path, "PRIVATE KEY", error);
}

bool serves_http(const struct settings *settings)
{
    return settings->http;
}
