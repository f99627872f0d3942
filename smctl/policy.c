/* Commands that show and change the cluster's policy. */
#include <time.h>

#include "smctl/command.h"
#include "smctl/table.h"

void show_policy_change(json_t *result)
{
    bool is_partition = json_object_get(result, "pkey");

    /* A partition command would only repeat what it was told. A name that is missing has no key. */
    if (strtoul(text_at(result, "pkey"), NULL, 16) && !flag_at(result, "dry_run"))
        printf("P_Key %s. ", text_at(result, "pkey"));
    else
        print_lines(stdout, "", json_object_get(result, "changes"));
    if (!flag_at(result, "changed") && is_partition)
        printf("No change.\n");
    else if (!flag_at(result, "changed"))
        printf("No change: policy version %lld stays in force.\n", number_at(result, "version"));
    else if (flag_at(result, "dry_run"))
        printf("Ports whose P_Keys would change: %lld. Nothing has been applied.\n",
               number_at(result, "ports"));
    else if (is_partition)
        printf("Ports whose P_Keys changed: %lld.\n", number_at(result, "ports"));
    else
        printf("Policy version %lld is in force. Ports whose P_Keys changed: %lld.\n",
               number_at(result, "version"), number_at(result, "ports"));
    print_lines(stdout, "Not on the fabric yet: ", json_object_get(result, "absent"));
    print_warnings(result);
}

static void print_section(const char *title, const char *path, json_t *lines)
{
    if (!json_array_size(lines))
        return;
    printf("\n# %s%s%s\n", title, *path ? ", from " : "", path);
    print_lines(stdout, "", lines);
}

void show_policy(json_t *result)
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

void show_history(json_t *result)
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

void show_diff(json_t *result)
{
    json_t *changes = json_object_get(result, "changes");

    printf("From version %lld to %lld:%s\n", number_at(result, "from"), number_at(result, "to"),
           json_array_size(changes) ? "" : " no difference.");
    print_lines(stdout, "", changes);
}

void show_confirmed(json_t *result)
{
    print_lines(stdout, "", json_object_get(result, "changes"));
    printf("Policy version %lld is confirmed.\n", number_at(result, "version"));
    print_warnings(result);
}

void show_replacement(json_t *result)
{
    /* A released master says that nothing has changed if only the LID has. */
    if (!flag_at(result, "changed") && !json_object_get(result, "version")) {
        puts("No change.");
        return;
    }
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
