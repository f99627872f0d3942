#include "smd/cluster/settings.h"

#include <unistd.h>

static bool check_name(const char *text, struct error *error)
{
    size_t length =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");

    return (!text[length] && length < 64) ||
           fail(error, "a name is up to 63 letters, digits, dots, dashes and underscores");
}

static bool check_script(const char *path, struct error *error)
{
    return (path[0] == '/' && access(path, X_OK) == 0) ||
           fail(error, "'%s' is not the full path of an executable file", path);
}

#define AT(member) offsetof(struct cluster_settings, member)

const struct setting cluster_setting_table[] = {
    {"name", SETTING_TEXT, AT(name), NULL, "This member's name. By default the host's.",
     .check = check_name},
    {"cluster", SETTING_TEXT, AT(cluster), "smd",
     "Members mirror only those with the same cluster name. Give each fabric its own.",
     .check = check_name},
    {"priority", SETTING_NUMBER, AT(priority), "0",
     "The highest priority leads; among equals, the lowest port GUID.", 0, 15},
    {"sticky", SETTING_SWITCH, AT(sticky), "false",
     "Keep the master that there is, even when a member with a higher priority returns."},
    {"poll_ms", SETTING_NUMBER, AT(poll_ms), "100", "How often each SM is asked for its SMInfo.",
     10, 10000},
    {"takeover_ms", SETTING_NUMBER, AT(takeover_ms), "1000",
     "How long a master may be silent before it is replaced. At least 10 polls, and the same on "
     "every member.",
     100, 600000},
    {"stuck_ms", SETTING_NUMBER, AT(stuck_ms), "30000",
     "A master whose sweep or SA gets nowhere for this long resigns.", 1000, 3600000},
    {"notify", SETTING_LIST, AT(notify), NULL,
     "Scripts to run, in order, when this member's state changes. Each gets the state, the "
     "member's name and the reason.",
     .check = check_script},
    {"notify_timeout_ms", SETTING_NUMBER, AT(notify_timeout_ms), "10000",
     "A script that runs for longer is killed.", 10, 3600000},
    {0},
};

bool cluster_settings_finish(struct cluster_settings *settings, struct error *error)
{
    char host[64] = "";

    if (!settings->name) {
        gethostname(host, sizeof(host) - 1);
        settings->name = xasprintf("%.*s", (int)strcspn(host, "."), host);
    }
    if (!settings->cluster)
        settings->cluster = xstrdup("");
    return settings->takeover_ms >= 10 * settings->poll_ms ||
           fail(error,
                "takeover_ms (%u) must be at least 10 times poll_ms (%u), or a few lost "
                "packets would cause a failover",
                settings->takeover_ms, settings->poll_ms);
}
