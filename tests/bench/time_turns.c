/* Preloaded into smd, this keeps the most CPU time that the main thread has spent between two of
 * libuv's polls, in the file named by LONGEST_TURN. Unlike smd's own figure, it can be reset. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static _Atomic uint64_t *longest_ns;
static __typeof__(epoll_pwait) *real_poll;
static _Thread_local uint64_t turn_began_ns;

__attribute__((constructor)) static void map_file(void)
{
    const char *path = getenv("LONGEST_TURN");

    real_poll = dlsym(RTLD_NEXT, "epoll_pwait");
    longest_ns = mmap(NULL, sizeof(*longest_ns), PROT_READ | PROT_WRITE, MAP_SHARED,
                      path ? open(path, O_RDWR) : -1, 0);
    if (longest_ns == MAP_FAILED)
        abort();
}

static uint64_t thread_cpu_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int epoll_pwait(int poller, struct epoll_event *events, int most, int timeout_ms,
                const sigset_t *signals)
{
    if (turn_began_ns || gettid() == getpid()) {
        uint64_t now = thread_cpu_ns();

        if (turn_began_ns && now - turn_began_ns > *longest_ns)
            *longest_ns = now - turn_began_ns;
        turn_began_ns = now;
    }
    return real_poll(poller, events, most, timeout_ms, signals);
}

/* libuv calls one or the other, by its version. */
int epoll_wait(int poller, struct epoll_event *events, int most, int timeout_ms)
{
    return epoll_pwait(poller, events, most, timeout_ms, NULL);
}
