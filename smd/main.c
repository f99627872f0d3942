/* The process around one member: its settings, its port, its files, its sockets and its signals. */
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/loop_uv.h"
#include "base/text.h"
#include "base/version.h"
#include "smd/config/command_line.h"
#include "smd/config/daemon.h"
#include "smd/config/settings.h"
#include "smd/control/socket.h"
#include "smd/mad/umad_port.h"
#include "smd/member.h"
#include "smd/web/web.h"
#include "sync/network.h"

enum { ONCE_CHECK_MS = 20 };

static const int signal_numbers[] = {SIGTERM, SIGINT, SIGUSR1};

static struct invocation invocation;
static struct daemon_settings daemon_settings;
static struct member_settings member_settings;
static struct web_settings web_settings;
static setting_groups groups;

static struct loop *loop;
static struct keyring *keyring;
static struct mad_port *port;
static struct store *store;
static struct member *member;
static struct network *network;
static struct control_socket *control_socket;
static struct web *web;
static uv_signal_t signals[COUNT_OF(signal_numbers)];
static struct timer once_check;
static int exit_status;

static void on_ended(void *context, const char *failure)
{
    if (failure) {
        log_error("%s", failure);
        exit_status = EXIT_FAILURE;
    }
    uv_stop(loop_uv_raw(loop));
}

static bool open_log(struct error *error)
{
    const char *path = daemon_settings.log_file;

    return !path || log_open_file(path) || fail(error, "cannot open %s: %s", path, strerror(errno));
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct error error;

    if (number != SIGUSR1) {
        log_info("stopping");
        cluster_leave(member->cluster);
    } else if (!open_log(&error)) {
        log_error("%s", error.text);
    }
}

static void check_once(void *context)
{
    struct cluster_report report = cluster_report(member->cluster);
    struct sweep_status sweep = sweeper_status(member->sweeper);
    bool is_standby = report.master && !report.master->is_self && report.self->state == SM_STANDBY;
    bool has_failed = sweep.problem && sweep.sweeps >= 5;

    if (is_standby || has_failed) {
        log_error("--once: %s", has_failed ? sweep.problem : "the fabric already has a master");
        exit_status = EXIT_FAILURE;
    }
    if (is_standby || has_failed || sweep.converged)
        cluster_leave(member->cluster);
    else
        timer_start(&once_check, ONCE_CHECK_MS);
    free(report.sms.items);
}

static bool make_folder(const char *path, const char *flag, struct error *error)
{
    return mkdir(path, 0750) == 0 || errno == EEXIST ||
           fail(error, "cannot create %s: %s. Run smd as root, or give it another %s", path,
                strerror(errno), flag);
}

static bool open_store(struct error *error)
{
    if (invocation.without_store)
        return (store = store_open(":memory:", error));
    if (!make_folder(daemon_settings.state_dir, "--state-dir", error))
        return false;
    char *path = xasprintf("%s/smd.db", daemon_settings.state_dir);
    store = store_open(path, error);
    free(path);
    return store;
}

static bool open_control_socket(struct error *error)
{
    char *path = xstrdup(daemon_settings.socket);
    bool good = make_folder(dirname(path), "--socket", error);

    free(path);
    return good &&
           (control_socket = control_socket_open(loop, member->control, daemon_settings.socket,
                                                 member_settings.cluster.name, error));
}

static bool join_network(struct error *error)
{
    if (!keyring)
        return true;
    network = network_new(loop, member->replica, keyring);
    if (daemon_settings.listen && !network_listen(network, daemon_settings.listen, error))
        return false;
    EACH(peer, daemon_settings.peers)
        if (!network_dial(network, *peer, error))
            return false;
    return true;
}

static bool start(struct error *error)
{
    struct adapter_port adapter;

    if (!open_log(error) ||
        !adapter_choose(daemon_settings.guid, invocation.simulated, &adapter, error) ||
        !(port = umad_port_open(loop, &adapter, error)) || !open_store(error))
        return false;
    member =
        member_new(&(struct member_setup){loop, port, store, &member_settings, on_ended}, error);
    if (!member || !open_control_socket(error) || !join_network(error) ||
        !(web = web_open(loop, member->control, &web_settings, error)))
        return false;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        uv_signal_start(&signals[i], on_signal, signal_numbers[i]);
    if (invocation.once)
        timer_start(&once_check, ONCE_CHECK_MS);
    log_info("smd " SMD_VERSION " is %s, with priority %u, on %s port %d (0x%016" PRIx64 ")",
             member_settings.cluster.name, member_settings.cluster.priority, adapter.device,
             adapter.number, adapter.guid);
    return true;
}

static int run(void)
{
    struct error error;

    signal(SIGPIPE, SIG_IGN);
    loop = loop_uv_new();
    timer_init(&once_check, loop, check_once, NULL);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        uv_signal_init(loop_uv_raw(loop), &signals[i]);
    if (start(&error)) {
        uv_run(loop_uv_raw(loop), UV_RUN_DEFAULT);
    } else {
        log_error("%s", error.text);
        exit_status = EXIT_FAILURE;
    }
    timer_stop(&once_check);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        uv_close((uv_handle_t *)&signals[i], NULL);
    network_free(network);
    member_free(member);
    web_close(web);
    control_socket_close(control_socket);
    umad_port_free(port);
    loop_uv_free(loop);
    store_close(store);
    return exit_status;
}

static bool check_settings(struct error *error)
{
    return daemon_settings_finish(&daemon_settings, invocation.simulated, error) &&
           cluster_settings_finish(&member_settings.cluster, error) &&
           web_settings_check(&web_settings, error) &&
           (!daemon_settings.key_file || (keyring = keyring_load(daemon_settings.key_file, error)));
}

static int dispatch(int argc, char **argv)
{
    struct error error;
    int status = command_line_read(argc, argv, groups.items, &invocation, &error);

    if (status == 0 && (invocation.help || invocation.version)) {
        fputs(invocation.help ? command_line_help : "smd " SMD_VERSION "\n", stdout);
        return 0;
    }
    if (status == 0 && invocation.print_config) {
        settings_print(groups.items, stdout);
        return 0;
    }
    if (status == 0 && !check_settings(&error))
        status = EXIT_FAILURE;
    if (status) {
        text_make_printable(error.text);
        fprintf(stderr, "smd: %s\n", error.text);
        return status;
    }
    if (invocation.check)
        return puts("The settings are valid.") < 0;
    log_set_level(daemon_settings.log_level);
    return run();
}

int main(int argc, char **argv)
{
    PUSH(groups, (struct setting_group){"The process", daemon_setting_table, &daemon_settings});
    member_list_settings(&member_settings, &groups);
    PUSH(groups, (struct setting_group){"HTTP", web_setting_table, &web_settings});
    PUSH(groups, (struct setting_group){0});
    int status = dispatch(argc, argv);
    keyring_free(keyring);
    settings_clear(groups.items);
    free(groups.items);
    return status;
}
