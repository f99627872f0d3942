/* What the commands about jobs print. */
#include <time.h>

#include "smctl/listings.h"

struct stamp_text {
    char text[32];
};

static struct stamp_text time_at(json_t *job, const char *key)
{
    time_t seconds = (time_t)(number_at(job, key) / 1000);
    struct stamp_text stamp = {"-"};

    if (json_is_integer(json_object_get(job, key)))
        strftime(stamp.text, sizeof(stamp.text), "%F %T", localtime(&seconds));
    return stamp;
}

static void print_share(json_t *share)
{
    static const char *const keys[] = {"ring", "all_to_all", "butterfly"};
    static const char *const names[] = {"ring", "all-to-all", "butterfly"};

    if (!json_is_object(share))
        return;
    putchar('\n');
    struct libscols_table *table =
        table_new((const char *[]){"PREDICTED SHARE OF LINE RATE", ">BEFORE", ">AFTER", NULL});
    for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++) {
        table_add(table, "%s", names[i]);
        table_add(table, "%.2f", real_at(json_object_get(share, "before"), keys[i]));
        table_add(table, "%.2f", real_at(json_object_get(share, "after"), keys[i]));
    }
    table_print(table);
}

void show_job_start(json_t *job)
{
    printf("Job %s %s on %lld host%s.", text_at(job, "name"),
           flag_at(job, "changed") ? "runs" : "already runs", number_at(job, "host_count"),
           number_at(job, "host_count") == 1 ? "" : "s");
    if (string_at(job, "pkey"))
        printf(" P_Key %s.", text_at(job, "pkey"));
    putchar('\n');
    print_lines(stdout, "Not on the fabric yet: ", json_object_get(job, "absent"));
    print_warnings(job);
}

void show_job_end(json_t *result)
{
    printf("Job %s %s.\n", text_at(result, "name"),
           flag_at(result, "changed") ? "has ended" : "is not running");
    print_warnings(result);
}

void show_job_reconcile(json_t *result)
{
    json_t *ended = json_object_get(result, "ended");

    if (!json_array_size(ended))
        puts("No job has to be ended.");
    print_lines(stdout, flag_at(result, "dry_run") ? "Would end: " : "Ended: ", ended);
    print_lines(stdout, "Listed, but not running here: ", json_object_get(result, "unknown"));
}

static void print_jobs(json_t *jobs)
{
    struct libscols_table *table = table_new((const char *[]){
        "NAME", "STATE", ">HOSTS", ">RAILS", "P_KEY", "STARTED", "ENDED", "TIME LIMIT", NULL});
    json_t *job;
    size_t index;

    json_array_foreach(jobs, index, job) {
        table_add(table, "%s", text_at(job, "name"));
        table_add(table, "%s", text_at(job, "state"));
        table_add(table, "%lld", number_at(job, "host_count"));
        table_add(table, "%lld", number_at(job, "rails"));
        table_add(table, "%s", string_at(job, "pkey") ? text_at(job, "pkey") : "-");
        table_add(table, "%s", time_at(job, "started_ms").text);
        table_add(table, "%s", time_at(job, "ended_ms").text);
        table_add(table, "%s", time_at(job, "expires_ms").text);
    }
    table_print(table);
}

void show_jobs(json_t *result)
{
    if (json_array_size(json_object_get(result, "jobs")))
        print_jobs(json_object_get(result, "jobs"));
    else
        puts("No job is running.");
    if (flag_at(result, "more"))
        puts("Older jobs are not listed. `smctl job show NAME` finds them.");
}

static void print_hosts(json_t *job)
{
    struct libscols_table *table =
        table_new((const char *[]){">RANK", "HOST", ">PORTS UP", "GONE DOWN", NULL});
    json_t *host, *port;
    size_t rank, rail;

    json_array_foreach(json_object_get(job, "hosts"), rank, host) {
        size_t known = 0, down = json_array_size(json_object_get(host, "down"));

        json_array_foreach(json_object_get(host, "ports"), rail, port)
            known += json_is_string(port);
        table_add(table, "%zu", rank);
        table_add(table, "%s", text_at(host, "name"));
        table_add(table, "%zu of %lld", known - down, number_at(job, "rails"));
        add_words(table, json_object_get(host, "down"));
    }
    table_print(table);
}

void show_job(json_t *job)
{
    json_t *alone = json_pack("[O]", job);

    print_jobs(alone);
    json_decref(alone);
    print_share(json_object_get(job, "share"));
    if (string_at(job, "declined"))
        printf("It has the usual routes: %s.\n", text_at(job, "declined"));
    putchar('\n');
    print_hosts(job);
    print_lines(stdout, "Storage: ", json_object_get(job, "storage"));
}
