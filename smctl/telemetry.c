/* Commands that watch the fabric: listings, events, health and metrics. */
#include <string.h>

#include "base/alloc.h"
#include "smctl/listings.h"
#include "smctl/table.h"

/* What Nagios and its kin expect. */
enum { HEALTH_OK, HEALTH_WARNING, HEALTH_CRITICAL, HEALTH_UNKNOWN };

static void show_hops(json_t *hops)
{
    struct libscols_table *table =
        table_new((const char *[]){">HOP", "FROM", "TO", "RATE", "PROBLEMS", NULL});
    size_t index;
    json_t *hop;

    json_array_foreach(hops, index, hop) {
        table_add(table, "%zu", index + 1);
        add_port_end(table, json_object_get(hop, "from"));
        add_port_end(table, json_object_get(hop, "to"));
        table_add(table, "%s", text_at(hop, "rate"));
        add_words(table, json_object_get(hop, "problems"));
    }
    table_print(table);
}

static void print_verdict(const char *prefix, json_t *answer)
{
    printf("%s%s: %s.\n", prefix, flag_at(answer, "reachable") ? "Yes" : "No",
           text_at(answer, "reason"));
}

static void show_why(json_t *answer)
{
    json_t *pkeys = json_object_get(answer, "pkeys"), *pkey;
    json_t *rails = json_object_get(answer, "rails"), *rail;
    size_t index;

    print_verdict("", answer);
    json_array_foreach(rails, index, rail)
        if (strcmp(text_at(rail, "reason"), text_at(answer, "reason")) != 0)
            print_verdict("On another rail: ", rail);
    json_array_foreach(pkeys, index, pkey)
        printf("%s%s%s", index ? ", " : "Shared partitions: ", json_string_value(pkey),
               index + 1 == json_array_size(pkeys) ? "\n" : "");
    if (json_array_size(json_object_get(answer, "hops"))) {
        putchar('\n');
        show_hops(json_object_get(answer, "hops"));
    }
}

int run_why(const struct invocation *invocation)
{
    json_t *answer = ask_for_verdict(invocation, show_why);
    bool reachable = flag_at(answer, "reachable");

    json_decref(answer);
    return reachable ? 0 : EXIT_FAILURE;
}

/* Once, under the last of the problems that share it. */
static void add_guidance(struct libscols_table *table, json_t *problem, json_t *next)
{
    static const char *const parts[] = {"affects", "advice"};

    if (strcmp(text_at(problem, "affects"), text_at(next, "affects")) == 0 &&
        strcmp(text_at(problem, "advice"), text_at(next, "advice")) == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (string_at(problem, parts[i])) {
            table_add(table, "%s", "");
            table_add(table, "%s", "");
            table_add(table, "  %s", string_at(problem, parts[i]));
        }
}

static void show_health(json_t *health)
{
    json_t *counts = json_object_get(health, "counts"), *problem;
    json_t *problems = json_object_get(health, "problems");
    json_int_t critical = number_at(counts, "critical"), warning = number_at(counts, "warning");
    json_int_t unlisted =
        critical + warning + number_at(counts, "notice") - (json_int_t)json_array_size(problems);
    size_t index;

    if (critical || warning)
        printf("%s: %lld critical, %lld warning%s\n", critical ? "CRITICAL" : "WARNING", critical,
               warning, warning == 1 ? "" : "s");
    else
        puts("OK: nothing needs attention");
    if (!json_array_size(problems))
        return;
    struct libscols_table *table = table_new((const char *[]){"SEVERITY", "KIND", "PROBLEM", NULL});
    json_array_foreach(problems, index, problem) {
        table_add(table, "%s", text_at(problem, "severity"));
        table_add(table, "%s", text_at(problem, "kind"));
        table_add(table, "%s", text_at(problem, "text"));
        add_guidance(table, problem, json_array_get(problems, index + 1));
    }
    putchar('\n');
    table_print(table);
    if (unlisted > 0)
        printf("%lld more are left out; `smctl links --problems` lists every link.\n", unlisted);
}

int run_health(const struct invocation *invocation)
{
    struct error error;
    /* A frozen daemon should not keep a monitor waiting, and "status" gives up soonest. */
    json_t *status = ask_daemon(invocation->socket, "status", NULL, &error);

    if (!status) {
        complain("%s", error.text);
        return HEALTH_UNKNOWN;
    }
    json_decref(status);
    json_t *health = ask_for_verdict(invocation, show_health);
    json_t *counts = json_object_get(health, "counts");
    int verdict = !health                         ? HEALTH_UNKNOWN
                  : number_at(counts, "critical") ? HEALTH_CRITICAL
                  : number_at(counts, "warning")  ? HEALTH_WARNING
                                                  : HEALTH_OK;
    json_decref(health);
    return verdict;
}

void show_forgotten(json_t *result)
{
    printf("Cables forgotten: %lld\n", number_at(result, "forgotten"));
}

void show_level(json_t *result)
{
    puts(text_at(result, "level"));
}
