/* The process around one member: its port, its files, its sockets and its signals. */
#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <malloc.h>
#include <sys/stat.h>

#include "base/crash_point.h"
#include "base/loop_uv.h"
#include "base/text.h"
#include "base/version.h"
#include "smd/configuration.h"
#include "smd/control/socket.h"
#include "smd/mad/umad_port.h"
#include "smd/member.h"
#include "smd/policy/opensm_import.h"
#include "smd/web/web.h"
#include "sync/network.h"

enum { ONCE_CHECK_MS = 20 };

static const int signal_numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1};

static struct configuration config;

static struct loop *loop;
static struct keyring *keyring;
static struct mad_port *port;
static struct store *store;
static struct member *member;
static struct network *network;
static struct client_thread *client_thread;
static struct accounts *accounts;
static struct control_socket *control_socket;
static struct web *web;
static uv_signal_t signals[COUNT_OF(signal_numbers)];
static struct timer once_check;
static bool is_stopping;
static int exit_status;

static void on_reloaded(void *context, enum outcome outcome, json_t *result, const char *error)
{
    json_t *warning;
    size_t index;

    if (outcome != OUTCOME_OK) {
        log_error("cannot reload: %s", error);
        return;
    }
    json_array_foreach(json_object_get(result, "warnings"), index, warning)
        log_warning("%s", json_string_value(warning));
    log_info("reloaded: policy version %lld is in force", number_at(result, "version"));
}

static void on_ended(void *context, const char *failure)
{
    if (failure) {
        log_error("%s", failure);
        exit_status = EXIT_FAILURE;
    }
    uv_stop(loop_uv_raw(loop));
}

/* A level from `smctl log-level` holds until the file's own changes. */
static void on_settings_changed(void *context)
{
    if (!accounts)
        return;
    accounts_follow_settings(accounts, &member->settings);
    if (config.settings.log_level != member->settings.log_level)
        log_set_level(config.settings.log_level = member->settings.log_level);
}

static bool open_log(struct error *error)
{
    const char *path = config.settings.log_file;

    return !path || log_open_file(path) || fail(error, "cannot open %s: %s", path, strerror(errno));
}

static void on_signal(uv_signal_t *handle, int number)
{
    struct error error;

    if (number == SIGHUP && member) {
        char *origin = xasprintf("SIGHUP on %s", config.settings.name);

        control_run(member->control, "reload", NULL, origin, on_reloaded, NULL);
        free(origin);
    } else if (number == SIGTERM || number == SIGINT) {
        log_info("stopping");
        is_stopping = true;
        if (member)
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
    if (config.invocation.without_store || config.invocation.observe)
        return (store = store_open(":memory:", error));
    if (!make_folder(config.settings.state_dir, "--state-dir", error))
        return false;
    char *path = xasprintf("%s/" SMD_STORE_FILE, config.settings.state_dir);
    store = store_open(path, error);
    free(path);
    return store;
}

static bool open_control_socket(struct error *error)
{
    char *path = xstrdup(config.settings.socket);
    bool good = make_folder(dirname(path), "--socket", error);

    free(path);
    return good &&
           (control_socket = control_socket_open(client_thread, accounts, config.settings.socket,
                                                 config.settings.name, error));
}

static bool join_network(struct error *error)
{
    if (!keyring || config.invocation.observe)
        return true;
    network = network_new(loop, member->replica, keyring);
    if (config.settings.listen && !network_listen(network, config.settings.listen, error))
        return false;
    EACH(peer, config.settings.peer)
        if (!network_dial(network, *peer, error))
            return false;
    return true;
}

static bool start_member(struct error *error)
{
    member = member_new(&(struct member_setup){loop, port, store, &config.settings, on_ended,
                                               .settings_changed = on_settings_changed},
                        error);
    if (!member)
        return false;
    client_thread = client_thread_new(loop, member->control);
    accounts = accounts_new(client_thread_loop(client_thread), &member->users, &member->settings);
    if (!open_control_socket(error) || !join_network(error) ||
        !(web = web_open(client_thread, accounts, member->sites, &member->settings, error)))
        return false;
    client_thread_start(client_thread);
    if (config.invocation.once)
        timer_start(&once_check, ONCE_CHECK_MS);
    return true;
}

static void stop_member(void)
{
    timer_stop(&once_check);
    network_free(network);
    client_thread_stop(client_thread);
    member_free(member);
    client_thread_finish(client_thread);
    web_close(web);
    control_socket_close(control_socket);
    client_thread_free(client_thread);
    accounts_free(accounts);
    accounts = NULL;
    network = NULL;
    member = NULL;
    web = NULL;
    control_socket = NULL;
    client_thread = NULL;
}

/* Every part has read the foreign store, so all are built anew. Only the port stays open. */
static bool start_again_without_store(struct error *error)
{
    struct error reason;

    fail(&reason, "%s", cluster_foreign_store(member->cluster));
    stop_member();
    /* A worker may still be writing to the store. */
    while (loop_uv_raw(loop)->active_reqs.count)
        uv_run(loop_uv_raw(loop), UV_RUN_ONCE);
    return store_set_aside_foreign(store, reason.text, error) &&
           (is_stopping || start_member(error));
}

static bool serve(struct error *error)
{
    while (member) {
        uv_run(loop_uv_raw(loop), UV_RUN_DEFAULT);
        if (!cluster_foreign_store(member->cluster))
            break;
        if (!start_again_without_store(error))
            return false;
    }
    return true;
}

/* No open source says how the planes are addressed and routed, and a guess could break a fabric
 * that another SM runs. */
static bool keep_off_planes(const struct adapter_port *adapter, struct error *error)
{
    config.settings.planes = adapter->planes;
    if (adapter->planes <= 1)
        return true;
    fail(error, "%s is on a fabric of %u planes, which smd cannot manage", adapter->general_device,
         adapter->planes);
    if (config.invocation.once)
        return false;
    log_error("%s; it only observes", error->text);
    config.invocation.observe = config.settings.observe = true;
    return true;
}

static bool start(struct error *error)
{
    struct adapter_port adapter;

    if (!open_log(error) ||
        !adapter_choose(config.settings.guid, config.invocation.simulated, &adapter, error) ||
        !keep_off_planes(&adapter, error) || !(port = umad_port_open(loop, &adapter, error)) ||
        !open_store(error) || !start_member(error))
        return false;
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        uv_signal_start(&signals[i], on_signal, signal_numbers[i]);
    log_info("smd " SMD_VERSION " is %s, with priority %u, on %s port %d (0x%016" PRIx64 ")",
             config.settings.name, config.settings.priority, adapter.device, adapter.number,
             adapter.guid);
    return true;
}

static int run(void)
{
    struct error error;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    if (config.invocation.simulated)
        crash_points_allow();
    loop = loop_uv_new();
    timer_init(&once_check, loop, check_once, NULL);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        uv_signal_init(loop_uv_raw(loop), &signals[i]);
    if (!start(&error) || !serve(&error)) {
        log_error("%s", error.text);
        exit_status = EXIT_FAILURE;
    }
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        uv_close((uv_handle_t *)&signals[i], NULL);
    stop_member();
    umad_port_free(port);
    loop_uv_free(loop);
    store_close(store);
    return exit_status;
}

static int refuse(int status, struct error *error)
{
    text_make_printable(error->text);
    fprintf(stderr, "smd: %s\n", error->text);
    return status;
}

static int import_opensm(const struct invocation *invocation)
{
    struct import_request request = {invocation->import_opensm,
                                     invocation->output ? invocation->output : ".",
                                     invocation->accept_loss, &config.settings, stdout};
    struct error error;
    bool good = opensm_import(&request, &error);

    fflush(stdout);
    return good ? 0 : refuse(EXIT_FAILURE, &error);
}

/* Each sweep of a large fabric copies tens of MiB. If glibc gave them back to the kernel each time,
 * the next sweep's page faults would be the loop's longest turns. */
static void keep_freed_memory(void)
{
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

static int dispatch(int argc, char **argv)
{
    const struct invocation *invocation = &config.invocation;
    struct error error;
    int status = configuration_read(&config, argc, argv, &error);

    if (status)
        return refuse(status, &error);
    if (invocation->help || invocation->version)
        return fputs(invocation->help ? command_line_help : "smd " SMD_VERSION "\n", stdout) < 0;
    if (invocation->import_opensm)
        return import_opensm(invocation);
    if (invocation->print_config) {
        settings_print(stdout, &config.settings);
        return 0;
    }

    if (!configuration_finish(&config, &error) ||
        (config.settings.key_file && !(keyring = keyring_load(config.settings.key_file, &error))) ||
        (invocation->check && !configuration_check_policy(&config, &error)))
        return refuse(EXIT_FAILURE, &error);
    if (invocation->check)
        return puts("The settings are valid.") < 0;
    log_set_level(config.settings.log_level);
    keep_freed_memory();
    return run();
}

int main(int argc, char **argv)
{
    int status = dispatch(argc, argv);
    keyring_free(keyring);
    settings_clear(&config.settings);

    return status;
}
