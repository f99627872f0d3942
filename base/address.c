#include "base/address.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/text.h"

bool address_parse(const char *text, struct address *address, struct error *error)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;

    if (!colon || !text_to_number(colon + 1, &port) || port < 1 || port > UINT16_MAX)
        return fail(error, "'%s' is not HOST:PORT with a port from 1 to 65535", text);
    size_t bracket = text[0] == '[' && colon[-1] == ']';
    size_t length = (size_t)(colon - text) - 2 * bracket;
    if (!length || length >= sizeof(address->host) || (!bracket && memchr(text, ':', length)))
        return fail(error, "'%s' is not HOST:PORT; write an IPv6 address as [::1]:PORT", text);
    snprintf(address->host, sizeof(address->host), "%.*s", (int)length, text + bracket);
    snprintf(address->port, sizeof(address->port), "%u", (uint16_t)port);
    return true;
}

bool address_check(const char *text, struct error *error)
{
    return address_parse(text, &(struct address){0}, error);
}

bool address_resolve(const char *text, struct sockaddr_storage *resolved, struct error *error)
{
    struct address address;
    struct addrinfo *found;

    if (!address_parse(text, &address, error))
        return false;
    int status = getaddrinfo(address.host, address.port,
                             &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status)
        return fail(error, "cannot resolve %s: %s", address.host, gai_strerror(status));
    memcpy(resolved, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

int address_connect_local(const char *path)
{
    struct sockaddr_un address = {AF_UNIX};

    if (strlen(path) >= sizeof(address.sun_path)) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address.sun_path, path, strlen(path));
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0 || connect(descriptor, (struct sockaddr *)&address, sizeof(address)) == 0)
        return descriptor;
    int cause = errno;
    close(descriptor);
    errno = cause;
    return -1;
}
