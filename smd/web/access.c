#include "smd/web/access.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include "base/address.h"
#include "base/text.h"

enum { FILE_LIMIT = 1 << 20 };

static void digest(const char *name, const char *password, uint8_t *result)
{
    char *both = xasprintf("%s:%s", name, password);

    SHA256((const uint8_t *)both, strlen(both), result);
    free(both);
}

static char *trim(char *text)
{
    size_t length = strlen(text += strspn(text, " \t"));

    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

/* A message never quotes the line, which may hold a password. */
static bool read_user(struct access *access, char *line, enum right right, struct error *error)
{
    struct user user = {.right = right};
    char *password = strchr(line, ':');

    if (!*line || *line == '#')
        return true;
    if (password)
        *password++ = '\0';
    if (!password || !*(password = trim(password)) || !*trim(line) ||
        strlen(line) >= sizeof(user.name))
        return fail(error, "expected NAME:PASSWORD, with a name of at most 63 bytes");
    if (strncmp(password, "$apr1$", 6) == 0 || strncmp(password, "$2y$", 4) == 0)
        return fail(error, "that is a hash from htpasswd; smd takes the password itself");
    text_copy(user.name, sizeof(user.name), line);
    digest(line, password, user.digest);
    PUSH(access->users, user);
    access->has_changers |= right == RIGHT_CHANGE;
    return true;
}

static bool read_users(struct access *access, const char *path, enum right right,
                       struct error *error)
{
    char *text = path ? text_read_file(path, FILE_LIMIT, error) : NULL, *rest = text;
    bool good = text || !path;

    for (unsigned number = 1; good && rest; number++)
        good = read_user(access, trim(strsep(&rest, "\n")), right, error) ||
               fail_within(error, "%s, line %u", path, number);
    free(text);
    return good;
}

static bool is_loopback(const struct sockaddr_storage *address)
{
    if (address->ss_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)address)->sin6_addr);
    return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

static char *make_url(const struct settings *settings)
{
    struct address address;

    if (settings->http_url)
        return xasprintf("%.*s",
                         (int)strlen(settings->http_url) -
                             (strrchr(settings->http_url, '\0')[-1] == '/'),
                         settings->http_url);
    address_parse(settings->http, &address, &(struct error){0});
    if (strcmp(address.host, "0.0.0.0") == 0 || strcmp(address.host, "::") == 0)
        gethostname(address.host, sizeof(address.host) - 1);
    bool bracket = strchr(address.host, ':');
    return xasprintf("http%s://%s%s%s:%s", settings->http_key ? "s" : "", bracket ? "[" : "",
                     address.host, bracket ? "]" : "", address.port);
}

static bool read_pem(const char *path, const char *kind, char **text, struct error *error)
{
    return !path || ((*text = text_read_file(path, FILE_LIMIT, error)) &&
                     (strstr(*text, kind) || fail(error, "%s holds no %s in PEM", path, kind)));
}

static bool load(struct access *access, const struct settings *settings, struct error *error)
{
    if (!address_resolve(settings->http, &access->address, error) ||
        !read_users(access, settings->http_users, RIGHT_CHANGE, error) ||
        !read_users(access, settings->http_readers, RIGHT_READ, error) ||
        !read_pem(settings->http_certificate, "CERTIFICATE", &access->certificate, error) ||
        !read_pem(settings->http_key, "PRIVATE KEY", &access->key, error))
        return false;
    access->is_loopback = is_loopback(&access->address);
    access->url = make_url(settings);
    return access->is_loopback || access->users.count ||
           fail(error,
                "%s is not a loopback address, so even reading needs a credential: put "
                "NAME:PASSWORD in a file, and set http_users or http_readers",
                settings->http);
}

struct access *access_new(const struct settings *settings, struct error *error)
{
    struct access *access = NEW(struct access);

    if (load(access, settings, error))
        return access;
    access_free(access);
    return NULL;
}

void access_free(struct access *access)
{
    if (!access)
        return;
    free(access->url);
    free(access->certificate);
    free(access->key);
    free(access->users.items);
    free(access);
}

const struct user *access_find_user(const struct access *access, const char *name,
                                    const char *password)
{
    const struct user *found = NULL;
    uint8_t given[SHA256_DIGEST_LENGTH];

    digest(name, password, given);
    EACH(user, access->users)
        if (CRYPTO_memcmp(user->digest, given, sizeof(given)) == 0 && !found)
            found = user;
    return found;
}

/* The host and port of a Host header, or of what follows "://". */
static bool split_host(const char *text, const char *usual_port, struct address *address)
{
    char *with_port = xasprintf("%s:%s", text, usual_port);
    struct error ignored;
    bool good =
        address_parse(text, address, &ignored) || address_parse(with_port, address, &ignored);

    free(with_port);
    if (good && strcasecmp(address->host, "localhost") == 0)
        snprintf(address->host, sizeof(address->host), "127.0.0.1");
    return good;
}

static bool split_url(const char *url, struct address *address)
{
    const char *host = strstr(url, "://");

    return host && split_host(host + 3, strncmp(url, "https:", 6) == 0 ? "443" : "80", address);
}

bool access_is_open(const struct access *access, const char *host)
{
    struct address asked;
    struct in6_addr number;

    if (!access->is_loopback || !host)
        return access->is_loopback;
    return split_host(host, "80", &asked) && (inet_pton(AF_INET, asked.host, &number) == 1 ||
                                              inet_pton(AF_INET6, asked.host, &number) == 1);
}

bool same_origin(const char *a, const char *b)
{
    struct address left, right;

    return split_url(a, &left) && split_url(b, &right) && strncmp(a, b, strcspn(a, ":") + 1) == 0 &&
           strcasecmp(left.host, right.host) == 0 && strcmp(left.port, right.port) == 0;
}
