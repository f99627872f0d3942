/* Plays many seeds in child processes, so that one which crashes or hangs costs only itself. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/simulation/run.h"

enum { MOST_PROCESSES = 256, MOST_LISTED = 1000, REPORT_EVERY = 10000, HANG_SECONDS = 30 };

/* Shared by all the processes. */
static struct progress {
    atomic_uint_fast64_t next, played;
    uint64_t end;
    atomic_uint failures;
    atomic_bool is_stopping;
    uint64_t failed[MOST_LISTED];
    struct worker {
        pid_t pid;
        uint64_t seed;
    } workers[MOST_PROCESSES];
} * progress;

static void record(uint64_t seed, const char *failure)
{
    if (failure) {
        unsigned place = progress->failures++;

        if (place < MOST_LISTED)
            progress->failed[place] = seed;
        printf("seed %ju: %s\n", (uintmax_t)seed, failure);
    }
    uint64_t played = ++progress->played;
    if (played % REPORT_EVERY == 0)
        printf("%ju seeds played, %u failed\n", (uintmax_t)played, (unsigned)progress->failures);
}

static void start_worker(struct worker *worker)
{
    pid_t pid = fork();

    if (pid < 0)
        abort();
    if (pid) {
        worker->pid = pid;
        return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (!progress->is_stopping && (worker->seed = progress->next++) < progress->end) {
        struct error why;

        setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value = {HANG_SECONDS}}, NULL);
        record(worker->seed, play_seed(worker->seed, &(uint64_t){0}, &why) ? NULL : why.text);
    }
    exit(0);
}

static void stop(int signal_number)
{
    progress->is_stopping = true;
}

static void print_result(uint64_t first)
{
    uint64_t played = progress->played;
    struct rusage usage;

    getrusage(RUSAGE_CHILDREN, &usage);
    timeradd(&usage.ru_utime, &usage.ru_stime, &usage.ru_utime);
    printf("%ju of %ju seeds from %ju on were clean, at %.1f ms of CPU each\n",
           (uintmax_t)(played - progress->failures), (uintmax_t)played, (uintmax_t)first,
           ((double)usage.ru_utime.tv_sec * 1e3 + (double)usage.ru_utime.tv_usec / 1e3) /
               (double)MAX(played, 1));
    for (unsigned i = 0; i < MIN(progress->failures, MOST_LISTED); i++)
        printf("%s%ju", i ? " " : "These failed: ", (uintmax_t)progress->failed[i]);
    if (progress->failures)
        printf("\nSee one with: SMD_TEST_LOG=1 build/tests/simulation SEED 1\n");
}

unsigned soak(uint64_t first, uint64_t count, unsigned processes)
{
    int status;

    progress =
        mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (progress == MAP_FAILED)
        abort();
    progress->next = first;
    progress->end = first + count;
    signal(SIGINT, stop);
    signal(SIGTERM, stop);
    for (unsigned i = 0; i < MIN(processes, MOST_PROCESSES); i++)
        start_worker(&progress->workers[i]);
    for (pid_t pid; (pid = wait(&status)) > 0;)
        for (struct worker *worker = progress->workers;
             status && worker < progress->workers + MOST_PROCESSES; worker++)
            if (worker->pid == pid) {
                record(worker->seed,
                       WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "its process failed");
                if (progress->next < progress->end)
                    start_worker(worker);
            }
    print_result(first);
    return progress->failures;
}
