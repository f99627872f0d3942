/* Commands that list and edit partitions. */
#include <string.h>

#include "smctl/command.h"
#include "smctl/table.h"

static void print_partitions(json_t *partitions)
{
    struct libscols_table *table =
        table_new((const char *[]){"P_KEY", "NAME", "FROM", "IPOIB", ">SL", ">MEMBERS", NULL});
    json_t *partition;
    size_t index;

    json_array_foreach(partitions, index, partition) {
        table_add(table, "%s", text_at(partition, "pkey"));
        table_add(table, "%s", text_at(partition, "name"));
        table_add(table, "%s", text_at(partition, "source"));
        if (flag_at(partition, "ipoib"))
            table_add(table, "MTU %lld, %g Gb/s", number_at(partition, "mtu"),
                      real_at(partition, "rate_gbps"));
        else
            table_add(table, "no");
        table_add(table, "%lld", number_at(partition, "sl"));
        table_add(table, "%lld", number_at(partition, "member_count"));
    }
    table_print(table);
}

void show_partitions(json_t *result)
{
    print_partitions(json_object_get(result, "partitions"));
}

void show_partition(json_t *partition)
{
    json_t *alone = json_pack("[O]", partition), *member;
    size_t index;

    print_partitions(alone);
    json_decref(alone);
    putchar('\n');
    struct libscols_table *table =
        table_new((const char *[]){"MEMBER", "PORT", "MEMBERSHIP", "INDEX 0", "FROM", NULL});
    json_array_foreach(json_object_get(partition, "members"), index, member) {
        bool is_absent = *text_at(member, "guid") && !*text_at(member, "name");

        table_add(table, "%s%s", text_at(member, "guid"), text_at(member, "set"));
        table_add(table, "%s", is_absent ? "(absent)" : text_at(member, "name"));
        table_add(table, "%s", text_at(member, "membership"));
        table_add(table, "%s", flag_at(member, "index0") ? "yes" : "");
        table_add(table, "%s", text_at(member, "source"));
    }
    table_print(table);
}

static void spell_out_limited(json_t *options)
{
    if (flag_at(options, "limited"))
        json_object_set_new(options, "membership", json_string("limited"));
    json_object_del(options, "limited");
}

int run_partition_add(const struct invocation *invocation)
{
    spell_out_limited(invocation->options);
    return ask_and_show(invocation, show_policy_change);
}

/* A script's variable that is empty by mistake must not empty the partition. */
int run_partition_replace(const struct invocation *invocation)
{
    json_t *options = invocation->options;

    if (flag_at(options, "none") == (json_object_get(options, "members") != NULL))
        return misused(invocation, "give either the members, or --none");
    json_object_del(options, "none");
    json_object_set_new(options, "replace", json_true());
    spell_out_limited(options);
    return ask_another_and_show(invocation, "partition-add", options, show_policy_change);
}

int run_partition_create(const struct invocation *invocation)
{
    const char *first = invocation->words[0];

    if (json_object_set_new(invocation->options, strchr("0123456789", first[0]) ? "pkey" : "name",
                            json_string(first)) != 0)
        return misused(invocation, "'%s' is not UTF-8", first);
    return run_partition_add(invocation);
}
