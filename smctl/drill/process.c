#include "smctl/drill/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <uv.h>

static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
static volatile sig_atomic_t interrupted;

static void on_signal(int number)
{
    interrupted = 1;
}

void process_catch_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaction(stop_signals[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
}

bool pause_ms(unsigned ms)
{
    if (!interrupted)
        nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000L}, NULL);
    return !interrupted;
}

uint64_t now_ms(void)
{
    return uv_hrtime() / 1000000;
}

void words_add(text_list *words, const char *format, ...)
{
    va_list arguments;
    char *word;

    va_start(arguments, format);
    if (vasprintf(&word, format, arguments) < 0)
        abort();
    va_end(arguments);
    PUSH(*words, word);
}

void words_clear(text_list *words)
{
    EACH(word, *words)
        free(*word);
    free(words->items);
    *words = (text_list){0};
}

pid_t process_fork(void)
{
    fflush(NULL);
    pid_t pid = fork();

    if (pid < 0) {
        perror("smctl: fork");
        exit(EXIT_FAILURE);
    }
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setpgid(0, 0);
        for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
            signal(stop_signals[i], SIG_DFL);
    }
    return pid;
}

static bool redirect(int to, const char *path, int flags)
{
    int file = open(path, flags | O_CLOEXEC, 0600);

    return file >= 0 && dup2(file, to) == to;
}

pid_t process_start(struct launch *launch)
{
    PUSH(launch->command, NULL);
    pid_t pid = process_fork();

    if (pid == 0) {
        /* Read and write, so that a FIFO never shows an end. */
        if (chdir(launch->folder) == 0 &&
            redirect(STDIN_FILENO, launch->input ? launch->input : "/dev/null", O_RDWR) &&
            redirect(STDOUT_FILENO, launch->output, O_WRONLY | O_CREAT | O_APPEND) &&
            dup2(STDOUT_FILENO, STDERR_FILENO) >= 0)
            execvp(launch->command.items[0], launch->command.items);
        fprintf(stderr, "cannot run %s: %s\n", launch->command.items[0], strerror(errno));
        _exit(127);
    }
    words_clear(&launch->command);
    return pid;
}

int process_wait(pid_t *pid, unsigned limit_ms)
{
    uint64_t deadline = now_ms() + limit_ms;
    int status = SIGKILL;

    while (*pid && waitpid(*pid, &status, WNOHANG) == 0)
        if (now_ms() >= deadline || !pause_ms(2)) {
            kill(*pid, SIGKILL);
            usleep(500);
        }
    *pid = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

bool process_is_running(pid_t *pid)
{
    if (*pid && waitpid(*pid, NULL, WNOHANG) != 0)
        *pid = 0;
    return *pid != 0;
}
