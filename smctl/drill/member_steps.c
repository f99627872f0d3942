/* Steps that act on members' processes, files and network. */
#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/crash_point.h"
#include "base/text.h"
#include "base/version.h"
#include "smctl/drill/play.h"

enum { STOP_MS = 60000 };

static struct lab_member *member_that(struct play *play, const char *word, bool runs,
                                      struct error *error)
{
    struct lab_member *member = play_member(play, word, error);

    if (member && process_is_running(&member->pid) != runs) {
        fail(error, "%s is %s", member->name, runs ? "not running" : "still running");
        return NULL;
    }
    return member;
}

/* Plays a step for each member that is, or is not, running. */
static bool for_all(struct play *play, step_action *step, bool running, char **words,
                    struct error *error)
{
    for (struct lab_member *member = play->lab->members; member < play->lab->members + MEMBERS;
         member++) {
        words[0] = member->name;
        if (member->port && process_is_running(&member->pid) == running &&
            !step(play, words, error))
            return false;
    }
    return true;
}

bool step_start(struct play *play, char **words, struct error *error)
{
    if (strcasecmp(words[0], "all") == 0)
        return for_all(play, step_start, false, words, error);
    struct lab_member *member = member_that(play, words[0], false, error);
    if (member)
        lab_start_smd(play->lab, member, words + 1);
    return member;
}

bool step_opensm(struct play *play, char **words, struct error *error)
{
    struct lab_member *member = member_that(play, words[0], false, error);

    return member && lab_start_opensm(play->lab, member, words + 1, error);
}

bool step_kill(struct play *play, char **words, struct error *error)
{
    if (strcasecmp(words[0], "all") == 0)
        return for_all(play, step_kill, true, words, error);
    struct lab_member *member = member_that(play, words[0], true, error);
    if (member)
        process_wait(&member->pid, 0);
    return member;
}

bool step_crash_at(struct play *play, char **words, struct error *error)
{
    struct lab_member *member = member_that(play, words[0], true, error);
    int point = CRASH_NOWHERE + 1;

    if (!member)
        return false;
    while (point < CRASH_POINTS && strcasecmp(words[1], crash_point_names[point]) != 0)
        point++;
    if (point == CRASH_POINTS) {
        char *names = words_join((char *const *)crash_point_names + 1);

        fail(error, "no crash point is called '%.40s'; they are: %s", words[1], names);
        free(names);
        return false;
    }
    if (member->is_opensm)
        return fail(error, "%s is OpenSM, which has no crash points", member->name);
    /* Until it answers, it may not yet be listening for the signal. */
    if (!step_status_has(play, (char *[]){member->name, "members", NULL}, error))
        return false;
    member->armed_pid = member->pid;
    sigqueue(member->pid, CRASH_POINT_SIGNAL, (union sigval){point});
    char line[64];
    snprintf(line, sizeof(line), CRASH_POINT_ARMED, member->pid);
    return step_log_has(play, (char *[]){member->name, line, NULL}, error);
}

bool step_crashed(struct play *play, char **words, struct error *error)
{
    struct lab_member *member = play_member(play, words[0], error);

    if (!member)
        return false;
    if (!member->armed_pid)
        return fail(error, "no crash-at step has named %s", member->name);
    for (uint64_t end = now_ms() + STOP_MS;
         process_is_running(&member->pid) && now_ms() < end && pause_ms(2);)
        continue;
    char *name = xasprintf("%s.log", member->name), *log = lab_read(play->lab, name);
    char *line = xasprintf(CRASH_POINT_REACHED, member->armed_pid);
    bool reached = strstr(log, line);

    free(name);
    free(log);
    free(line);
    member->armed_pid = 0;
    play->acted_at = now_ms();
    return reached || fail(error, "%s did not reach its crash point", member->name);
}

static struct lab_member *signal_member(struct play *play, const char *word, int number,
                                        struct error *error)
{
    struct lab_member *member = member_that(play, word, true, error);

    if (member) {
        kill(member->pid, number);
        member->frozen = number == SIGSTOP;
    }
    return member;
}

bool step_stop(struct play *play, char **words, struct error *error)
{
    struct lab_member *member = signal_member(play, words[0], SIGTERM, error);

    return member && (process_wait(&member->pid, STOP_MS) == 0 || member->is_opensm ||
                      fail(error, "%s did not stop cleanly", member->name));
}

bool step_freeze(struct play *play, char **words, struct error *error)
{
    return signal_member(play, words[0], SIGSTOP, error);
}

bool step_thaw(struct play *play, char **words, struct error *error)
{
    return signal_member(play, words[0], SIGCONT, error);
}

static bool set_isolated(struct play *play, const char *word, bool isolated, struct error *error)
{
    struct lab_member *members = play->lab->members, *member = play_member(play, word, error);

    if (!member)
        return false;
    member->isolated = isolated;
    for (int from = 0; from < MEMBERS; from++)
        for (int to = 0; to < MEMBERS; to++)
            if (members[from].relays[to])
                kill(members[from].relays[to],
                     members[from].isolated || members[to].isolated ? SIGSTOP : SIGCONT);
    return true;
}

bool step_isolate(struct play *play, char **words, struct error *error)
{
    return set_isolated(play, words[0], true, error);
}

bool step_rejoin(struct play *play, char **words, struct error *error)
{
    return set_isolated(play, words[0], false, error);
}

bool step_wipe(struct play *play, char **words, struct error *error)
{
    if (strcasecmp(words[0], "all") == 0)
        return for_all(play, step_wipe, false, words, error);
    const struct lab_member *member = member_that(play, words[0], false, error);
    if (member)
        lab_remove(play->lab, member->name);
    return member;
}

bool step_corrupt(struct play *play, char **words, struct error *error)
{
    const struct lab_member *member = member_that(play, words[0], false, error);
    char *store = xasprintf("%s/" SMD_STORE_FILE, member ? member->name : "");
    char *rubbish = xasprintf("%8192s", "rubbish");
    bool good = member && lab_write(play->lab, store, "r+", rubbish, error);

    free(store);
    free(rubbish);
    return good;
}

/* No file of that process can grow or be rewritten from now on, its log included. */
bool step_fill_disk(struct play *play, char **words, struct error *error)
{
    const struct lab_member *member = member_that(play, words[0], true, error);

    return member && (prlimit(member->pid, RLIMIT_FSIZE, &(struct rlimit){0, 0}, NULL) == 0 ||
                      fail(error, "cannot limit the files of %s", member->name));
}

/* @host1 stands for that part's port GUID. The punctuation of a partition file may follow it. */
static bool add_port_guid(struct play *play, text_list *command, const char *word,
                          struct error *error)
{
    size_t length = strcspn(word, "=,;");
    char *name = xasprintf("%.*s", (int)length, word);
    const struct port *port = cast_find(&play->lab->cast, name, error);

    if (port)
        words_add(command, "0x%016" PRIx64 "%s", port->guid, word + length);
    free(name);
    return port != NULL;
}

static bool add_words(struct play *play, text_list *command, char **words, struct error *error)
{
    for (; *words; words++) {
        if (**words != '@') {
            words_add(command, "%s", *words);
        } else if (!add_port_guid(play, command, *words + 1, error)) {
            words_clear(command);
            return false;
        }
    }
    return true;
}

static bool launch_smctl(struct play *play, char **words, struct launch *launch,
                         struct error *error)
{
    const struct lab_member *member = play_member(play, words[0], error);

    if (!member)
        return false;
    *launch = (struct launch){play->lab->folder, "background.log"};
    words_add(&launch->command, "%s", play->lab->smctl);
    words_add(&launch->command, "--socket=%s/control", member->name);
    return add_words(play, &launch->command, words + 1, error);
}

static bool finish_launch(struct play *play, struct launch *launch, bool should_succeed,
                          struct error *error)
{
    free(play->output);
    int status = lab_run(play->lab, launch, &play->output);

    return (status == 0) == should_succeed || fail(error, "it exited with %d: %.*s", status,
                                                   (int)strcspn(play->output, "\n"), play->output);
}

static void print_output(const struct play *play)
{
    char *copy = xstrdup(play->output), *rest = copy;

    putchar('\n');
    for (char *line; (line = strsep(&rest, "\n"));) {
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        text_make_printable(line);
        if (!strstr(line, "sim_connect: attached"))
            printf("%s%s\n", *line ? "    " : "", line);
    }
    fflush(stdout);
    free(copy);
}

bool step_ctl(struct play *play, char **words, struct error *error)
{
    struct launch launch;

    return launch_smctl(play, words, &launch, error) && finish_launch(play, &launch, true, error);
}

bool step_ctl_refused(struct play *play, char **words, struct error *error)
{
    struct launch launch;

    return launch_smctl(play, words, &launch, error) && finish_launch(play, &launch, false, error);
}

bool step_begin(struct play *play, char **words, struct error *error)
{
    struct launch launch;

    if (!launch_smctl(play, words, &launch, error))
        return false;
    process_wait(&play->lab->background, 0);
    play->lab->background = process_start(&launch);
    return true;
}

bool step_show(struct play *play, char **words, struct error *error)
{
    if (!step_ctl(play, words, error))
        return false;
    print_output(play);
    return true;
}

bool step_run(struct play *play, char **words, struct error *error)
{
    const struct port *node = cast_find(&play->lab->cast, words[0], error);

    if (!node || !lab_preload_works(play->lab, node, error))
        return false;
    struct launch launch = lab_launch_on(play->lab, node, NULL);
    if (!add_words(play, &launch.command, words + 1, error))
        return false;
    bool good = finish_launch(play, &launch, true, error);
    print_output(play);
    return good;
}

bool step_write(struct play *play, char **words, struct error *error)
{
    text_list expanded = {0};

    if (strchr(words[0], '/'))
        return fail(error, "'%s' is not a plain file name", words[0]);
    if (!add_words(play, &expanded, words + 1, error))
        return false;
    words_add(&expanded, "\n");
    PUSH(expanded, NULL);
    char *text = words_join(expanded.items);
    bool good = lab_write(play->lab, words[0], "w", text, error);
    free(text);
    words_clear(&expanded);
    return good;
}
