/* The cluster's status, for people. */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "smctl/command.h"
#include "smctl/table.h"

static void add_sync(struct libscols_table *table, json_t *sm)
{
    json_t *lag = json_object_get(sm, "lag_ms");

    if (flag_at(sm, "foreign"))
        table_add(table, "-");
    else
        table_add(table, "%s", flag_at(sm, "in_sync") ? "yes" : "no");
    if (json_is_integer(lag))
        table_add(table, "%.1f s", (double)json_integer_value(lag) / 1000);
    else
        table_add(table, "-");
}

static void show_members(json_t *members)
{
    struct libscols_table *table = table_new((const char *[]){
        "NAME", "STATE", ">PRIORITY", "GUID", ">LID", "IN SYNC", ">LAG", "NOTE", NULL});
    size_t index;
    json_t *sm;

    json_array_foreach(members, index, sm) {
        table_add(table, "%s%s", text_at(sm, "name"), flag_at(sm, "self") ? " *" : "");
        table_add(table, "%s", text_at(sm, "state"));
        table_add(table, "%lld", number_at(sm, "priority"));
        table_add(table, "%s", text_at(sm, "guid"));
        table_add(table, "%lld", number_at(sm, "lid"));
        add_sync(table, sm);
        table_add(table, "%s", text_at(sm, "note"));
    }
    table_print(table);
}

static void show_election(json_t *status)
{
    json_t *election = json_object_get(status, "election");
    json_t *choice = json_object_get(status, "choice");
    time_t when = number_at(election, "time_ms") / 1000;
    char stamp[40];

    strftime(stamp, sizeof(stamp), "%F %T %Z", localtime(&when));
    printf("Master:    %s\n", text_at(status, "master")[0] ? text_at(status, "master") : "none");
    if (!flag_at(status, "observing"))
        printf("Election:  %s (%s)\n", text_at(election, "reason"), stamp);
    if (json_is_object(choice))
        printf("Choice:    %s, %s\n", text_at(choice, "name"),
               text_at(choice, "by")[0] == 'o' ? "until `smctl handover --auto`"
                                               : "since it is sticky");
}

static void show_fabric(json_t *status)
{
    json_t *subnet = json_object_get(status, "subnet"), *sweep = json_object_get(status, "sweep");

    if (json_is_object(subnet) && flag_at(status, "observing"))
        printf("Fabric:    %lld switches, %lld adapter ports, as last read\n",
               number_at(subnet, "switches"), number_at(subnet, "adapter_ports"));
    else if (json_is_object(subnet))
        printf("Fabric:    %lld switches, %lld adapter ports, routed by %s; %s\n",
               number_at(subnet, "switches"), number_at(subnet, "adapter_ports"),
               text_at(subnet, "engine"),
               flag_at(status, "converged") ? "converged" : "not converged");
    if (number_at(subnet, "aggregation_nodes"))
        printf("SHARP:     %lld aggregation node%s\n", number_at(subnet, "aggregation_nodes"),
               number_at(subnet, "aggregation_nodes") == 1 ? "" : "s");
    if (text_at(subnet, "declined")[0])
        printf("Declined:  %s\n", text_at(subnet, "declined"));
    if (text_at(sweep, "stage")[0] && !flag_at(status, "converged"))
        printf("Sweep:     %s (%lld nodes)\n", text_at(sweep, "stage"),
               number_at(sweep, "nodes_found"));
    if (text_at(sweep, "problem")[0])
        printf("Problem:   %s\n", text_at(sweep, "problem"));
}

static void show_status(json_t *status)
{
    size_t index;
    json_t *warning, *refusal;

    show_members(json_object_get(status, "members"));
    putchar('\n');
    show_election(status);
    show_fabric(status);
    json_array_foreach(json_object_get(status, "refusals"), index, refusal)
        printf("Device:    %s\n", text_at(refusal, "text"));
    json_array_foreach(json_object_get(status, "warnings"), index, warning)
        printf("Warning:   %s\n", json_string_value(warning));
}

/* A terminal is redrawn. Anything else gets one report after another, and JSON one to a line. */
static int watch(const struct invocation *invocation)
{
    bool redraws = isatty(STDOUT_FILENO) && !invocation->json;
    struct error error;

    for (; fflush(stdout) == 0; sleep(1)) {
        json_t *status = ask_daemon(invocation->socket, "status", NULL, &error);

        fputs(redraws ? "\033[H\033[2J" : "", stdout);
        fflush(stdout);
        if (!status) {
            complain("%s", error.text);
            if (invocation->json)
                print_failure_as_json();
            continue;
        }
        if (invocation->json)
            json_dumpf(status, stdout, JSON_COMPACT);
        else
            show_status(status);
        putchar('\n');
        json_decref(status);
    }
    return EXIT_FAILURE;
}

int run_status(const struct invocation *invocation)
{
    if (flag_at(invocation->options, "watch"))
        return watch(invocation);
    return ask_and_show(invocation, show_status);
}
