#include "smd/config/daemon.h"

#include "base/address.h"
#include "base/log.h"
#include "base/version.h"

#define AT(member) offsetof(struct daemon_settings, member)

const struct setting daemon_setting_table[] = {
    {"guid", SETTING_GUID, AT(guid), "0",
     "The GUID of the port to use, as ibstat shows it. 0 takes the first usable port."},
    {"state_dir", SETTING_PATH, AT(state_dir), NULL,
     "Where LIDs, policy and registrations are stored. By default /var/lib/smd, or with "
     "--simulated ./smd-simulated."},
    {"guid2lid", SETTING_PATH, AT(guid2lid), NULL,
     "OpenSM's guid2lid file. A cluster that has given out no LID yet starts from it."},
    {"socket", SETTING_PATH, AT(socket), NULL,
     "The control socket, for smctl. By default " SMD_DEFAULT_SOCKET ", or with --simulated "
     "'control' in state_dir."},
    {"listen", SETTING_TEXT, AT(listen), NULL,
     "HOST:PORT where the other members connect. Use a network that does not depend on the fabric.",
     .check = address_check},
    {"peer", SETTING_LIST, AT(peers), NULL,
     "HOST:PORT of each other member. This member's own may be listed too.",
     .check = address_check},
    {"key_file", SETTING_PATH, AT(key_file), NULL,
     "The key that the members share, from `smctl keygen`. Needed with listen or peer."},
    {"log_level", SETTING_CHOICE, AT(log_level), "info", "error, warning, info or debug.",
     .choices = log_level_names},
    {"log_file", SETTING_PATH, AT(log_file), NULL,
     "Also log here; debug lines then go here alone. SIGUSR1 reopens it after rotation."},
    {0},
};

bool daemon_settings_finish(struct daemon_settings *settings, bool simulated, struct error *error)
{
    if (!settings->state_dir)
        settings->state_dir = xstrdup(simulated ? "smd-simulated" : SMD_DEFAULT_STATE_DIR);
    if (!settings->socket)
        settings->socket =
            simulated ? xasprintf("%s/control", settings->state_dir) : xstrdup(SMD_DEFAULT_SOCKET);
    if ((settings->listen || settings->peers.count) && !settings->key_file)
        return fail(error, "smd does not listen or dial without a key: make one with `smctl keygen "
                           "FILE`, copy it to every member, and set key_file");
    return true;
}
