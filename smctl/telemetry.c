#include "smctl/telemetry.h"

#include "smctl/bundle.h"
#include "smctl/cabling.h"
#include "smctl/events.h"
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

static void show_why(json_t *answer)
{
    json_t *pkeys = json_object_get(answer, "pkeys"), *pkey;
    size_t index;

    printf("%s: %s.\n", flag_at(answer, "reachable") ? "Yes" : "No", text_at(answer, "reason"));
    json_array_foreach(pkeys, index, pkey)
        printf("%s%s%s", index ? ", " : "Shared partitions: ", json_string_value(pkey),
               index + 1 == json_array_size(pkeys) ? "\n" : "");
    if (json_array_size(json_object_get(answer, "hops"))) {
        putchar('\n');
        show_hops(json_object_get(answer, "hops"));
    }
}

static int run_why(const struct invocation *invocation)
{
    if (!take_word(invocation, 0, "from") || !take_word(invocation, 1, "to"))
        return EXIT_USAGE;
    json_t *answer = ask_for_verdict(invocation, "why", show_why);
    bool reachable = flag_at(answer, "reachable");

    json_decref(answer);
    return reachable ? 0 : EXIT_FAILURE;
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
    }
    putchar('\n');
    table_print(table);
    if (unlisted > 0)
        printf("%lld more are left out; `smctl links --problems` lists every link.\n", unlisted);
}

static int run_health(const struct invocation *invocation)
{
    struct error error;
    /* A frozen daemon should not keep a monitor waiting, and "status" gives up soonest. */
    json_t *status = ask_daemon(invocation->socket, "status", NULL, &error);

    if (!status) {
        complain("%s", error.text);
        return HEALTH_UNKNOWN;
    }
    json_decref(status);
    json_t *health = ask_for_verdict(invocation, "health", show_health);
    json_t *counts = json_object_get(health, "counts");
    int verdict = !health                         ? HEALTH_UNKNOWN
                  : number_at(counts, "critical") ? HEALTH_CRITICAL
                  : number_at(counts, "warning")  ? HEALTH_WARNING
                                                  : HEALTH_OK;
    json_decref(health);
    return verdict;
}

static void show_forgotten(json_t *result)
{
    printf("Cables forgotten: %lld\n", number_at(result, "forgotten"));
}

static int run_forget_cables(const struct invocation *invocation)
{
    return ask_and_show(invocation, "forget-cables", NULL, show_forgotten);
}

static void show_level(json_t *result)
{
    puts(text_at(result, "level"));
}

static int run_log_level(const struct invocation *invocation)
{
    return ask_with(invocation, "log-level", "level", NULL, show_level);
}

static int run_metrics(const struct invocation *invocation)
{
    return ask_and_show(invocation, "metrics", invocation->options, show_text);
}

const struct smctl_command telemetry_commands[] = {
    {"nodes",
     "[TEXT] [--type switch|adapter|router]",
     "List the nodes, or those with TEXT in their name.",
     run_nodes,
     0,
     1,
     {{"type", OPTION_TEXT}}},
    {"node", "NODE|NODE[PORT]", "Show a node's ports and their counters.", run_node, 1, 1},
    {"links",
     "[NODE] [--problems] [--congested]",
     "List the links, with their rate and load.",
     run_links,
     0,
     1,
     {{"problems", OPTION_FLAG}, {"congested", OPTION_FLAG}}},
    {"why",
     "FROM TO [--pkey PKEY]",
     "Say whether one node can reach another, by which hops, or why not. Exits 1 if it cannot.",
     run_why,
     2,
     2,
     {{"pkey", OPTION_TEXT}}},
    {"health", "",
     "List what is wrong. Exits 0 if all is well, 1 for warnings, 2 if critical, 3 without an "
     "answer.",
     run_health},
    {"forget-cables", "", "Stop reporting the cables that went down, once that is as it should be.",
     run_forget_cables},
    {"events", "[--follow] [--since 10m|2h|1d|DATE] [--kind KIND]",
     "Show what has happened to the fabric and the cluster.", run_events,
     .options = {{"follow", OPTION_FLAG}, {"since", OPTION_TEXT}, {"kind", OPTION_TEXT}}},
    {"annotate", "TEXT", "Add a note to the events.", run_annotate, 1, 1},
    {"topology", "[--format ibnetdiscover|dot|slurm] [--diff FILE]",
     "Print the cabling, or how it differs from a saved file. Exits 1 if it differs.", run_topology,
     .options = {{"format", OPTION_TEXT}, {"diff", OPTION_TEXT}}},
    {"metrics", "[--ports all|problems|none]", "Print what /metrics serves to Prometheus.",
     run_metrics, .options = {{"ports", OPTION_TEXT}}},
    {"log-level", "[error|warning|info|debug]",
     "Show how much this member logs, or change that until it restarts.", run_log_level, 0, 1},
    {"support-bundle", "[FILE]",
     "Save the cabling, status and history, and no key, in a file that plan and drill can load.",
     run_support_bundle, 0, 1},
    {0},
};
