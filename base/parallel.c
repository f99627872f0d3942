#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

/* Neighbouring items often write neighbouring bytes, so each worker takes a run of them. */
enum { STEPS_WORTH_A_THREAD = 500000, RUNS_EACH_WORKER = 16 };

struct job {
    parallel_task *task;
    void *context;
    size_t items, run;
    atomic_size_t next;
    atomic_uint workers;
};

static void *work(void *context)
{
    struct job *job = context;
    unsigned worker = atomic_fetch_add(&job->workers, 1);

    for (size_t first; (first = atomic_fetch_add(&job->next, job->run)) < job->items;)
        for (size_t item = first; item < MIN(first + job->run, job->items); item++)
            job->task(job->context, worker, item);
    return NULL;
}

static size_t usable_cores(void)
{
    cpu_set_t cores;

    return sched_getaffinity(0, sizeof(cores), &cores) ? 1 : (size_t)CPU_COUNT(&cores);
}

void parallel_for(size_t items, size_t cost, parallel_task *task, void *context)
{
    size_t wanted = MIN(items, items * cost / STEPS_WORTH_A_THREAD), started = 0;
    size_t workers = wanted > 1 ? MIN(wanted, MIN(usable_cores(), MOST_WORKERS)) : 1;
    struct job job = {task, context, items, 1 + items / RUNS_EACH_WORKER / MAX(workers, 1)};
    pthread_t threads[MOST_WORKERS];

    while (started + 1 < workers && pthread_create(&threads[started], NULL, work, &job) == 0)
        started++;
    work(&job);
    while (started)
        pthread_join(threads[--started], NULL);
}

enum { NICER_BY = 15 };

struct niced_work {
    void (*task)(void *context);
    void *context;
};

static void *work_niced(void *argument)
{
    const struct niced_work *niced = argument;

    /* On Linux each thread has its own nice value; see setpriority(2). */
    setpriority(PRIO_PROCESS, (id_t)gettid(), getpriority(PRIO_PROCESS, (id_t)gettid()) + NICER_BY);
    niced->task(niced->context);
    return NULL;
}

void run_niced(void (*task)(void *context), void *context)
{
    struct niced_work niced = {task, context};
    pthread_t thread;

    if (pthread_create(&thread, NULL, work_niced, &niced) == 0)
        pthread_join(thread, NULL);
    else
        task(context);
}
