#include "smctl/policy.h"

#include <time.h>

#include "smctl/opensm.h"
#include "smctl/table.h"

static void print_lines(FILE *out, const char *prefix, json_t *lines)
{
    size_t index;
    json_t *line;

    json_array_foreach(lines, index, line)
        fprintf(out, "%s%s\n", prefix, json_string_value(line));
}

static void print_warnings(json_t *result)
{
    fflush(stdout);
    print_lines(stderr, "Warning: ", json_object_get(result, "warnings"));
}

void show_policy_change(json_t *result)
{
    /* A partition command would only repeat what it was told. A name that is missing has no key. */
    if (strtoul(text_at(result, "pkey"), NULL, 16) && !flag_at(result, "dry_run"))
        printf("P_Key %s. ", text_at(result, "pkey"));
    else
        print_lines(stdout, "", json_object_get(result, "changes"));
    if (!flag_at(result, "changed"))
        printf("No change: policy version %lld stays in force.\n", number_at(result, "version"));
    else if (flag_at(result, "dry_run"))
        printf("Ports whose P_Keys would change: %lld. Nothing has been applied.\n",
               number_at(result, "ports"));
    else
        printf("Policy version %lld is in force. Ports whose P_Keys changed: %lld.\n",
               number_at(result, "version"), number_at(result, "ports"));
    print_lines(stdout, "Not on the fabric yet: ", json_object_get(result, "absent"));
    print_warnings(result);
}

static int run_reload(const struct invocation *invocation)
{
    return ask_with(invocation, "reload", NULL, NULL, show_policy_change);
}

static void print_section(const char *title, const char *path, json_t *lines)
{
    if (!json_array_size(lines))
        return;
    printf("\n# %s%s%s\n", title, *path ? ", from " : "", path);
    print_lines(stdout, "", lines);
}

static void show_policy(json_t *result)
{
    json_t *keys = json_object_get(result, "keys");

    if (number_at(result, "version"))
        printf("# Version %lld (%s), by %s: %s\n", number_at(result, "version"),
               text_at(result, "id"), text_at(result, "author"), text_at(result, "summary"));
    else
        puts("# No policy is stored; this is the member's own.");
    printf("# Routing: %s. M_Key: %s. SM_Key: %s. SA_Key: %s.\n", text_at(result, "routing_engine"),
           text_at(keys, "m_key"), text_at(keys, "sm_key"), text_at(keys, "sa_key"));
    print_section("Settings that are not default", "", json_object_get(result, "settings"));
    print_section("Partitions", text_at(result, "partitions_file"),
                  json_object_get(result, "partitions"));
    print_section("QoS", text_at(result, "qos_file"), json_object_get(result, "qos"));
    print_warnings(result);
}

static int run_show(const struct invocation *invocation)
{
    return ask_with(invocation, "policy-show", "version", NULL, show_policy);
}

static void show_history(json_t *result)
{
    json_t *versions = json_object_get(result, "versions"), *version;
    size_t index;

    if (!json_array_size(versions)) {
        puts("No policy is stored.");
        return;
    }
    struct libscols_table *table =
        table_new((const char *[]){">VERSION", "ID", "IN FORCE", "TIME", "BY", "CHANGE", NULL});
    json_array_foreach(versions, index, version) {
        time_t seconds = (time_t)(number_at(version, "time_ms") / 1000);
        char when[32];

        strftime(when, sizeof(when), "%F %T", localtime(&seconds));
        table_add(table, "%lld", number_at(version, "version"));
        table_add(table, "%s", text_at(version, "id"));
        table_add(table, "%s", flag_at(version, "in_force") ? "yes" : "");
        table_add(table, "%s", when);
        table_add(table, "%s", text_at(version, "author"));
        table_add(table, "%s", text_at(version, "summary"));
    }
    table_print(table);
}

static int run_history(const struct invocation *invocation)
{
    return ask_with(invocation, "policy-history", NULL, NULL, show_history);
}

static void show_diff(json_t *result)
{
    json_t *changes = json_object_get(result, "changes");

    printf("From version %lld to %lld:%s\n", number_at(result, "from"), number_at(result, "to"),
           json_array_size(changes) ? "" : " no difference.");
    print_lines(stdout, "", changes);
}

static int run_diff(const struct invocation *invocation)
{
    return ask_with(invocation, "policy-diff", "from", "to", show_diff);
}

static int run_rollback(const struct invocation *invocation)
{
    return ask_with(invocation, "policy-rollback", "version", NULL, show_policy_change);
}

static void show_confirmed(json_t *result)
{
    print_lines(stdout, "", json_object_get(result, "changes"));
    printf("Policy version %lld is confirmed.\n", number_at(result, "version"));
    print_warnings(result);
}

static int run_confirm(const struct invocation *invocation)
{
    return ask_with(invocation, "policy-confirm", "version", NULL, show_confirmed);
}

static int run_engine(const struct invocation *invocation)
{
    return ask_with(invocation, "routing-engine", "chain", NULL, show_policy_change);
}

static void show_replacement(json_t *result)
{
    print_lines(stdout, "", json_object_get(result, "changes"));
    if (!*text_at(result, "new"))
        printf("%s is forgotten.\n", text_at(result, "old"));
    else
        printf("%s takes the place of %s.\n", text_at(result, "new"), text_at(result, "old"));
    if (number_at(result, "lid"))
        printf("LID %lld %s.\n", number_at(result, "lid"),
               *text_at(result, "new") ? "goes with it" : "is free");
    print_warnings(result);
}

static int run_replace(const struct invocation *invocation)
{
    return ask_with(invocation, "replace", "old", "new", show_replacement);
}

static int run_forget(const struct invocation *invocation)
{
    return ask_with(invocation, "forget", "old", NULL, show_replacement);
}

const struct smctl_command policy_commands[] = {
    {"reload", "[--dry-run]", "Check this member's policy files, and apply them to the cluster.",
     run_reload, .options = {{"dry-run", OPTION_FLAG}}},
    {"policy show", "[VERSION]", "Show the policy in force, or an earlier one.", run_show,
     .most_words = 1},
    {"policy history", "", "List the policy's versions.", run_history},
    {"policy diff", "[FROM [TO]]", "Compare two versions; by default the last two.", run_diff,
     .most_words = 2},
    {"policy rollback", "[VERSION] [--dry-run]", "Put an earlier version in force, keys aside.",
     run_rollback, .most_words = 1, .options = {{"dry-run", OPTION_FLAG}}},
    {"policy confirm", "[ID] [--keys]",
     "Vouch for the policy while peers are down, or choose one after a split.", run_confirm,
     .most_words = 1, .options = {{"keys", OPTION_FLAG}}},
    {"policy engine", "CHAIN [--dry-run]", "Change the routing engines of the cluster.", run_engine,
     .least_words = 1, .most_words = 1, .options = {{"dry-run", OPTION_FLAG}}},
    {"replace", "OLD NEW",
     "Give a new port the LID and memberships of one that is gone, known by its GUID or LID.",
     run_replace, .least_words = 2, .most_words = 2},
    {"forget", "OLD", "Free the LID and memberships of a port that is gone.", run_forget,
     .least_words = 1, .most_words = 1},
    {"observe", "",
     "Ask `smd --observe` to check the routes, and show what a takeover would write.", run_observe},
    {"export-opensm", "FOLDER [--with-keys]",
     "Write the files with which OpenSM can take the fabric back as it is.", run_export_opensm,
     .least_words = 1, .most_words = 1, .options = {{"with-keys", OPTION_FLAG}}},
    {0},
};
