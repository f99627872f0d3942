#include "smd/config/setting_checks.h"

#include <ctype.h>
#include <unistd.h>

#include "election/timers.h"

bool check_name(const char *text, struct error *error)
{
    size_t length =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");

    return (!text[length] && length < 64) ||
           fail(error, "a name is up to 63 letters, digits, dots, dashes and underscores");
}

bool check_script(const char *path, struct error *error)
{
    return (path[0] == '/' && access(path, X_OK) == 0) ||
           fail(error, "'%s' is not the full path of an executable file", path);
}

bool check_guid(const char *text, struct error *error)
{
    return text_to_guid(text, &(uint64_t){0}) || fail(error, "'%s' is not a port GUID", text);
}

/* It is compared with Origin headers, so it has no path. */
bool check_url(const char *text, struct error *error)
{
    size_t scheme = strncmp(text, "http://", 7) == 0    ? 7
                    : strncmp(text, "https://", 8) == 0 ? 8
                                                        : 0;
    const char *rest = text + scheme;

    while (isalnum((unsigned char)*rest) || (*rest && strchr("-_.:[]", *rest)))
        rest++;
    return (scheme && rest > text + scheme && !rest[*rest == '/']) ||
           fail(error, "'%s' is not like https://sm1.example.org:8443, with no path", text);
}

bool check_together(const struct settings *settings, struct error *error)
{
    if (settings->has_stream && !settings->key_file)
        return fail(error, "smd does not listen or dial without a key: make one with `smctl keygen "
                           "FILE`, copy it to every member, and set key_file");
    if (!settings->http_certificate.path != !settings->http_key.path)
        return fail(error, "give both http_certificate and http_key, or neither");
    return settings->takeover_ms >= SHORTEST_TAKEOVER * settings->poll_ms ||
           fail(error,
                "takeover_ms (%u) must be at least %d times poll_ms (%u), or a few lost "
                "packets would cause a failover",
                settings->takeover_ms, SHORTEST_TAKEOVER, settings->poll_ms);
}
