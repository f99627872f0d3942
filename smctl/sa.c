/* Commands that show what SA holds and answers: groups, paths and load. */
#include <string.h>

#include "smctl/command.h"
#include "smctl/table.h"

static const char *port_or_gone(json_t *object)
{
    return text_at(object, "port")[0] ? text_at(object, "port") : "(gone)";
}

static void show_refusals(json_t *result)
{
    size_t index;
    json_t *refusal;

    json_array_foreach(json_object_get(result, "refusals"), index, refusal)
        printf("%s%s\n", index ? "" : "\nLately:\n", text_at(refusal, "text"));
}

static void show_members(json_t *group)
{
    size_t index, bit;
    json_t *member, *state;

    if (!json_array_size(json_object_get(group, "members")))
        return;
    printf("\nMembers of %s:\n", text_at(group, "mgid"));
    struct libscols_table *table = table_new((const char *[]){"PORT", "GUID", "JOINED AS", NULL});
    json_array_foreach(json_object_get(group, "members"), index, member) {
        char states[80] = "";

        json_array_foreach(json_object_get(member, "states"), bit, state)
            snprintf(states + strlen(states), sizeof(states) - strlen(states), "%s%s",
                     bit ? ", " : "", json_string_value(state));
        table_add(table, "%s", port_or_gone(member));
        table_add(table, "%s", text_at(member, "guid"));
        table_add(table, "%s%s", states, flag_at(member, "proxy") ? ", by proxy" : "");
    }
    table_print(table);
}

void show_groups(json_t *result)
{
    struct libscols_table *table = table_new((const char *[]){
        "MLID", "MGID", "P_KEY", ">MTU", ">GB/S", ">SL", ">MEMBERS", "KIND", NULL});
    size_t index;
    json_t *group;

    json_array_foreach(json_object_get(result, "groups"), index, group) {
        table_add(table, "%s", text_at(group, "mlid"));
        table_add(table, "%s", text_at(group, "mgid"));
        table_add(table, "%s", text_at(group, "pkey"));
        table_add(table, "%lld", number_at(group, "mtu"));
        table_add(table, "%g", real_at(group, "rate_gbps"));
        table_add(table, "%lld", number_at(group, "sl"));
        table_add(table, "%lld", number_at(group, "member_count"));
        table_add(table, "%s", text_at(group, "kind"));
    }
    table_print(table);
    printf("%lld of %lld MLIDs are in use.\n", number_at(result, "mlids_used"),
           number_at(result, "mlid_capacity"));
    json_array_foreach(json_object_get(result, "groups"), index, group)
        show_members(group);
    show_refusals(result);
}

static void show_route(json_t *route, const char *title)
{
    struct libscols_table *table = table_new((const char *[]){"FROM", "TO", ">GB/S", ">MTU", NULL});
    size_t index;
    json_t *hop;

    printf("\n%s:\n", title);
    json_array_foreach(json_object_get(route, "hops"), index, hop) {
        table_add(table, "%s", text_at(hop, "from"));
        table_add(table, "%s", text_at(hop, "to"));
        table_add(table, "%g", real_at(hop, "rate_gbps"));
        table_add(table, "%lld", number_at(hop, "mtu"));
    }
    table_print(table);
    if (strcmp(text_at(route, "outcome"), "arrives") != 0)
        printf("At %s it %s.\n", text_at(route, "last"), text_at(route, "outcome"));
}

static void show_path(json_t *result)
{
    json_t *from = json_object_get(result, "from"), *to = json_object_get(result, "to");
    json_t *record = json_object_get(result, "record");

    printf("%s (LID %lld) to %s (LID %lld): ", text_at(from, "port"), number_at(from, "lid"),
           text_at(to, "port"), number_at(to, "lid"));
    if (record)
        printf("%g Gb/s, MTU %lld, SL %lld, P_Key %s\n", real_at(record, "rate_gbps"),
               number_at(record, "mtu"), number_at(record, "sl"), text_at(record, "pkey"));
    else
        printf("no path: %s\n", text_at(result, "problem"));
    if (json_equal(from, to))
        return;
    show_route(json_object_get(result, "there"), "There");
    show_route(json_object_get(result, "back"), "Back");
}

int run_path(const struct invocation *invocation)
{
    json_t *result = ask_for_verdict(invocation, show_path);
    int status = json_object_get(result, "record") ? 0 : EXIT_FAILURE;

    json_decref(result);
    return status;
}

static void add_counts(struct libscols_table *table, json_t *counts)
{
    const char *name;
    json_t *count;

    json_object_foreach(counts, name, count) {
        table_add(table, "%s", name);
        table_add(table, "%lld", json_integer_value(count));
    }
}

static void show_requesters(json_t *result)
{
    size_t index;
    json_t *requester;

    if (!json_array_size(json_object_get(result, "requesters"))) {
        puts("No host has asked this master yet.");
        return;
    }
    struct libscols_table *table =
        table_new((const char *[]){"BUSIEST REQUESTERS", ">LID", ">REQUESTS", ">DROPPED", NULL});
    json_array_foreach(json_object_get(result, "requesters"), index, requester) {
        table_add(table, "%s", port_or_gone(requester));
        table_add(table, "%lld", number_at(requester, "lid"));
        table_add(table, "%lld", number_at(requester, "requests"));
        table_add(table, "%lld", number_at(requester, "dropped"));
    }
    table_print(table);
}

void show_statistics(json_t *result)
{
    struct libscols_table *table = table_new((const char *[]){"WHAT", ">COUNT", NULL});

    add_counts(table, json_object_get(result, "counters"));
    add_counts(table, json_object_get(result, "registered"));
    table_print(table);
    show_refusals(result);
}

int run_top(const struct invocation *invocation)
{
    return ask_another_and_show(invocation, "sa-stats", NULL, show_requesters);
}
