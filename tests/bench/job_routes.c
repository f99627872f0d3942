/* What jobs get from the routes of fat trees, untold and told, and how long a large start takes. */
#include <stdio.h>
#include <time.h>

#include "routing/baseline.h"
#include "routing/waves.h"
#include "tests/support/collectives.h"
#include "tests/support/fabrics.h"

static double seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Returns how many blocks that writes. */
static size_t install(struct topology *fabric, struct routing_result *routing)
{
    size_t blocks = 0;

    for (size_t at = 0; routing->tables && at < routing->count; at++)
        if (routing->tables[at]) {
            blocks += table_blocks_changed(fabric->nodes.items[at].lft, routing->tables[at]);
            blob_replace(&fabric->nodes.items[at].lft, routing->tables[at]);
        }
    free(routing->tables);
    routing->tables = NULL;
    routing->count = 0;
    return blocks;
}

static struct routing_result route(struct topology *fabric)
{
    struct routing_result routing;

    if (!routing_plan(&(struct routing_request){fabric, "auto"}, &routing, &(struct error){0}))
        abort();
    install(fabric, &routing);
    return routing;
}

static size_t start(struct topology *fabric, struct routing_result *routing, routed_jobs *jobs,
                    struct routed_job *job, const struct baseline *baseline)
{
    job->stage = JOB_STARTING;
    if (!jobs_route(fabric, jobs, baseline, routing, &(struct error){0}))
        abort();
    job->stage = JOB_RUNNING;
    if (routing->tables) {
        struct waves waves = waves_plan(fabric, routing);

        waves_clear(&waves);
    }
    return install(fabric, routing);
}

static void print_shares(struct job_shares shares)
{
    printf(" %.2f, %.2f, %.2f |", shares.of[COLLECTIVE_RING], shares.of[COLLECTIVE_ALL_TO_ALL],
           shares.of[COLLECTIVE_BUTTERFLY]);
}

static void print_row(const char *name, struct topology *fabric)
{
    printf("| %s |", name);
    for (int scattered = 0; scattered < 2; scattered++) {
        struct routing_result routing = route(fabric);
        routed_jobs jobs = test_jobs(fabric, scattered, 0, 1);

        print_shares(test_shares(fabric, &jobs));
        EACH(job, jobs)
            start(fabric, &routing, &jobs, job, NULL);
        print_shares(test_shares(fabric, &jobs));
        routed_jobs_clear(&jobs);
        routing_result_clear(&routing);
    }
    putchar('\n');
    topology_free(fabric);
}

static void time_large_starts(struct topology *fabric)
{
    struct routing_result routing = route(fabric);
    routed_jobs jobs = test_jobs(fabric, true, 1024, 1);

    EACH(job, jobs) {
        const struct baseline *baseline = baseline_new(fabric, &routing.memo, NULL);
        double wall = seconds(CLOCK_MONOTONIC), used = seconds(CLOCK_PROCESS_CPUTIME_ID);
        size_t blocks = start(fabric, &routing, &jobs, job, baseline);

        printf("1,024 scattered hosts of 11,664, beside %td such jobs: %.2f s, %.2f s of processor "
               "time, %zu blocks\n",
               job - jobs.items, seconds(CLOCK_MONOTONIC) - wall,
               seconds(CLOCK_PROCESS_CPUTIME_ID) - used, blocks);
        baseline_unref(baseline);
    }
    routed_jobs_clear(&jobs);
    routing_result_clear(&routing);
    topology_free(fabric);
}

int main(void)
{
    puts("| Fabric | Packed, untold | Packed, told | Scattered, untold | Scattered, told |");
    print_row("648 hosts on two levels", test_fat_tree(36, 18, 18));
    print_row("The same, less 1% of its cables", test_cut_cables(test_fat_tree(36, 18, 18), 1, 1));
    print_row("The same, less 5%", test_cut_cables(test_fat_tree(36, 18, 18), 5, 1));
    print_row("2,000 hosts on three levels", test_deep_tree(20));
    time_large_starts(test_deep_tree(36));
}
