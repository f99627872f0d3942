#include <ctype.h>

#include "base/address.h"
#include "smd/web/access.h"

/* It is compared with Origin headers, so it has no path. */
static bool check_url(const char *text, struct error *error)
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

#define AT(member) offsetof(struct web_settings, member)

const struct setting web_setting_table[] = {
    {"http", SETTING_TEXT, AT(http), NULL,
     "HOST:PORT on which to serve the page, the API and metrics. Without it there is no HTTP.",
     .check = address_check},
    {"http_users", SETTING_PATH, AT(users_file), NULL,
     "A file of NAME:PASSWORD lines: who may read and change. Without it HTTP changes nothing."},
    {"http_readers", SETTING_PATH, AT(readers_file), NULL,
     "The same, for who may only read. On a loopback address anyone may."},
    {"http_certificate", SETTING_PATH, AT(certificate_file), NULL,
     "A certificate chain in PEM. With it, and http_key, smd serves HTTPS alone."},
    {"http_key", SETTING_PATH, AT(key_file), NULL, "The certificate's private key, in PEM."},
    {"http_url", SETTING_TEXT, AT(url), NULL,
     "How browsers reach this member, so that a page can move here when its own member dies. By "
     "default it is made from http.",
     .check = check_url},
    {0},
};

bool web_settings_check(const struct web_settings *settings, struct error *error)
{
    if (!settings->certificate_file != !settings->key_file)
        return fail(error, "give both http_certificate and http_key, or neither");
    if (!settings->http)
        return true;
    struct access *access = access_new(settings, error);
    bool good = access;
    access_free(access);
    return good;
}
