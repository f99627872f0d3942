#include "smctl/drill/lab.h"

#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "fabric/ibnetdiscover.h"
#include "smctl/keygen.h"

enum { START_MS = 600000, RUN_MS = 300000, FILE_LIMIT = 64 << 20 };

char *lab_path(const struct lab *lab, const char *format, ...)
{
    char name[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(name, sizeof(name), format, arguments);
    va_end(arguments);
    return xasprintf("%s/%s", lab->folder, name);
}

char *lab_read(const struct lab *lab, const char *name)
{
    char *path = lab_path(lab, "%s", name);
    char *text = text_read_file(path, FILE_LIMIT, &(struct error){""});

    free(path);
    return text ? text : xstrdup("");
}

bool lab_write(const struct lab *lab, const char *name, const char *mode, const char *text,
               struct error *error)
{
    char *path = lab_path(lab, "%s", name);
    FILE *file = fopen(path, mode);
    bool good = file && fputs(text, file) >= 0;

    good = (file && fclose(file) == 0 && good) ||
           fail(error, "cannot write %s: %s", path, strerror(errno));
    free(path);
    return good;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    remove(path);
    return 0;
}

void lab_remove(const struct lab *lab, const char *name)
{
    char *path = lab_path(lab, "%s", name);

    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(path);
}

static const char *socket_name(const struct lab *lab)
{
    return strrchr(lab->folder, '/') + 1;
}

/* smd is beside smctl in a build, and in ../sbin once installed. */
static bool find_programs(struct lab *lab, struct error *error)
{
    lab->smctl = realpath("/proc/self/exe", NULL);
    char *self = xstrdup(lab->smctl ? lab->smctl : "smctl"), *folder = dirname(self);
    char *path = xasprintf("%s:%s/../sbin:%s:/usr/sbin", folder, folder,
                           getenv("PATH") ? getenv("PATH") : "/usr/bin");

    setenv("PATH", path, true);
    /* ibsim-run cannot add itself to another preload. */
    unsetenv("LD_PRELOAD");
    free(path);
    free(self);
    return lab->smctl || fail(error, "cannot find smctl's own file");
}

static bool write_topology(const struct lab *lab, struct error *error)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    ibnetdiscover_write(out, lab->cast.topology, IBNETDISCOVER_FOR_IBSIM);
    fclose(out);
    bool good = lab_write(lab, "net", "w", text, error);
    free(text);
    return good;
}

static bool write_users(struct lab *lab, struct error *error)
{
    uint64_t secret;

    arc4random_buf(&secret, sizeof(secret));
    snprintf(lab->password, sizeof(lab->password), "%016jx", (uintmax_t)secret);
    char *line = xasprintf("admin:%s\n", lab->password);
    mode_t usual = umask(077);
    bool good = lab_write(lab, "users", "w", line, error);
    umask(usual);
    free(line);
    return good;
}

static bool start_simulator(struct lab *lab, struct error *error)
{
    const struct topology *topology = lab->cast.topology;
    struct launch launch = {lab->folder, "ibsim.log", "console"};
    char *console = lab_path(lab, "console");

    mkfifo(console, 0600);
    free(console);
    setenv("IBSIM_SOCKNAME", socket_name(lab), true);
    words_add(&launch.command, "ibsim");
    words_add(&launch.command, "-s");
    words_add(&launch.command, "-N%zu", topology->nodes.count + 1);
    words_add(&launch.command, "-S%u", topology_census(topology).switches + 1);
    words_add(&launch.command, "-P%zu", topology->ports.count + 256);
    words_add(&launch.command, "-L%d", MAX_UNICAST_LID + 1);
    words_add(&launch.command, "net");
    lab->simulator = process_start(&launch);
    return lab_console(lab, "", error) ||
           fail_within(error, "cannot start ibsim, which is in the package ibsim-utils");
}

bool lab_open(struct lab *lab, struct error *error)
{
    char *folder = xasprintf("%s/smd-drill-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");

    lab->folder = mkdtemp(folder) ? realpath(folder, NULL) : NULL;
    if (!lab->folder)
        fail(error, "cannot create %s: %s", folder, strerror(errno));
    free(folder);
    if (!lab->folder)
        return false;
    for (int i = 0; i < MEMBERS; i++) {
        lab->members[i] = (struct lab_member){
            .port = lab->cast.members[i], .stream = hold_port(), .http = hold_port()};
        snprintf(lab->members[i].name, sizeof(lab->members[i].name), "sm%d", i + 1);
    }
    for (int from = 0; from < MEMBERS; from++)
        for (int to = 0; to < MEMBERS; to++)
            if (from != to)
                lab->members[from].relays[to] = relay_start(lab->members[to].stream.number,
                                                            &lab->members[from].relay_ports[to]);
    char *key = lab_path(lab, "key");
    bool good = find_programs(lab, error) && keygen_write_file(key, error) &&
                write_users(lab, error) && write_topology(lab, error) &&
                start_simulator(lab, error);
    free(key);
    return good;
}

void lab_close(struct lab *lab, bool keep)
{
    if (!lab->folder)
        return;
    process_wait(&lab->background, 0);
    for (struct lab_member *member = lab->members; member < lab->members + MEMBERS; member++) {
        process_wait(&member->pid, 0);
        for (int to = 0; to < MEMBERS; to++)
            process_wait(&member->relays[to], 0);
        close(member->stream.holder);
        close(member->http.holder);
    }
    process_wait(&lab->simulator, 0);
    if (!keep)
        lab_remove(lab, "");
    free(lab->folder);
    free(lab->smctl);
}

/* The console says nothing when it is done, so it is then asked for a node that does not exist. */
bool lab_console(struct lab *lab, const char *line, struct error *error)
{
    char mark[32];
    bool acted = false;

    snprintf(mark, sizeof(mark), "mark-%u-", ++lab->marks);
    char *lines = xasprintf("%s\nDump \"%s\"\n", line, mark), *path = lab_path(lab, "console");
    /* Held open until the end, so that the lines wait for an ibsim that is still starting. */
    FILE *console = fopen(path, "r+e");
    if (console && (fputs(lines, console) < 0 || fflush(console) != 0))
        fail(error, "cannot write %s", path);
    for (uint64_t end = now_ms() + START_MS; console && !acted && now_ms() < end && pause_ms(1);) {
        bool is_running = process_is_running(&lab->simulator);
        char *log = lab_read(lab, "ibsim.log");
        size_t length = strlen(log);

        acted = strstr(log, mark);
        fail(error, "ibsim says: %s", log + (length > 300 ? length - 300 : 0));
        free(log);
        if (!is_running)
            break;
    }
    if (console)
        fclose(console);
    free(lines);
    free(path);
    return acted;
}

struct launch lab_launch_on(const struct lab *lab, const struct port *node, const char *output)
{
    struct launch launch = {lab->folder, output};

    words_add(&launch.command, "env");
    words_add(&launch.command, "SIM_HOST=%s",
              ibnetdiscover_id(port_node(lab->cast.topology, node)).text);
    words_add(&launch.command, "ibsim-run");
    return launch;
}

int lab_run(const struct lab *lab, struct launch *launch, char **output)
{
    launch->output = "output";
    lab_remove(lab, launch->output);
    pid_t pid = process_start(launch);
    int status = process_wait(&pid, RUN_MS);

    *output = lab_read(lab, launch->output);
    return status;
}

static void start_member(struct lab_member *member, struct launch *launch, char *const *flags)
{
    char log[16];

    snprintf(log, sizeof(log), "%s.log", member->name);
    launch->output = log;
    for (; *flags; flags++)
        words_add(&launch->command, "%s", *flags);
    member->pid = process_start(launch);
    member->frozen = false;
    launch->output = NULL;
}

void lab_start_smd(struct lab *lab, struct lab_member *member, char *const *flags)
{
    struct launch launch = lab_launch_on(lab, member->port, NULL);
    text_list *command = &launch.command;

    words_add(command, "smd");
    words_add(command, "--simulated");
    words_add(command, "--name=%s", member->name);
    words_add(command, "--state-dir=%s", member->name);
    words_add(command, "--priority=%td", 12 - 4 * (member - lab->members));
    words_add(command, "--key-file=key");
    words_add(command, "--listen=127.0.0.1:%u", member->stream.number);
    for (int to = 0; to < MEMBERS; to++)
        if (member->relays[to])
            words_add(command, "--peer=127.0.0.1:%u", member->relay_ports[to]);
    if (lab->serves_http) {
        words_add(command, "--http=127.0.0.1:%u", member->http.number);
        words_add(command, "--http-users=users");
        words_add(command, "--counter-interval-ms=2000");
    }
    EACH(flag, *lab->smd_flags)
        words_add(command, "--%s", *flag);
    member->is_opensm = false;
    start_member(member, &launch, flags);
}

bool lab_preload_works(const struct lab *lab, const struct port *node, struct error *error)
{
    struct launch launch = lab_launch_on(lab, node, NULL);
    char *output;

    words_add(&launch.command, "%s", lab->smctl);
    words_add(&launch.command, "drill-probe");
    words_add(&launch.command, "--only-attach");
    int status = lab_run(lab, &launch, &output);
    free(output);
    return status == 0 || fail(error, "ibsim's library does not load, so nothing is run");
}

bool lab_start_opensm(struct lab *lab, struct lab_member *member, char *const *flags,
                      struct error *error)
{
    if (!lab_preload_works(lab, member->port, error) ||
        !lab_write(lab, "opensm.conf", "a", "", error))
        return false;
    struct launch launch = lab_launch_on(lab, member->port, NULL);
    words_add(&launch.command, "env");
    words_add(&launch.command, "OSM_CACHE_DIR=%s", lab->folder);
    words_add(&launch.command, "OSM_TMP_DIR=%s", lab->folder);
    words_add(&launch.command, "opensm");
    words_add(&launch.command, "--config=opensm.conf");
    words_add(&launch.command, "--log_file=%s/%s-opensm.log", lab->folder, member->name);
    words_add(&launch.command, "--routing_engine=updn,minhop");
    member->is_opensm = true;
    start_member(member, &launch, flags);
    return true;
}

json_t *lab_status(const struct lab *lab, const struct lab_member *member, struct error *error)
{
    char *socket = lab_path(lab, "%s/control", member->name);
    json_t *status = ask_daemon(socket, "status", NULL, error);

    free(socket);
    return status;
}
