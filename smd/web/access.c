#include "smd/web/access.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <unistd.h>

#include "base/address.h"
#include "base/blob.h"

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
    return xasprintf("http%s://%s%s%s:%s", settings->http_key.path ? "s" : "", bracket ? "[" : "",
                     address.host, bracket ? "]" : "", address.port);
}

static char *text_of(const struct setting_file *file)
{
    return file->content ? xstrdup((const char *)file->content->bytes) : NULL;
}

static bool load(struct access *access, const struct settings *settings, struct error *error)
{
    if (!address_resolve(settings->http, &access->address, error))
        return false;
    access->certificate = text_of(&settings->http_certificate);
    access->key = text_of(&settings->http_key);
    access->is_loopback = is_loopback(&access->address);
    access->url = make_url(settings);
    return true;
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
    free(access);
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
