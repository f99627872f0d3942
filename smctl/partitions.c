#include "smctl/partitions.h"

#include <string.h>

#include "smctl/policy.h"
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

static void show_partitions(json_t *result)
{
    print_partitions(json_object_get(result, "partitions"));
}

static int run_partition_list(const struct invocation *invocation)
{
    return ask_with(invocation, "partition-list", NULL, NULL, show_partitions);
}

static void show_partition(json_t *partition)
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

static int run_partition_show(const struct invocation *invocation)
{
    return ask_with(invocation, "partition-show", "pkey", NULL, show_partition);
}

static int edit_partition(const struct invocation *invocation, const char *command,
                          const char *first_word)
{
    json_t *members = json_array();

    json_object_set_new(invocation->options, "members", members);
    for (int i = 1; i < invocation->word_count; i++)
        if (json_array_append_new(members, json_string(invocation->words[i])))
            return misused(invocation, "an argument is not UTF-8");
    if (flag_at(invocation->options, "limited"))
        json_object_set_new(invocation->options, "membership", json_string("limited"));
    json_object_del(invocation->options, "limited");
    return ask_with(invocation, command, first_word, NULL, show_policy_change);
}

static int run_partition_create(const struct invocation *invocation)
{
    bool is_key = strchr("0123456789", invocation->words[0][0]);

    return edit_partition(invocation, "partition-create", is_key ? "pkey" : "name");
}

static int run_partition_delete(const struct invocation *invocation)
{
    return ask_with(invocation, "partition-delete", "pkey", NULL, show_policy_change);
}

static int run_partition_add(const struct invocation *invocation)
{
    return edit_partition(invocation, "partition-add", "pkey");
}

static int run_partition_remove(const struct invocation *invocation)
{
    return edit_partition(invocation, "partition-remove", "pkey");
}

const struct smctl_command partition_commands[] = {
    {"partition list", "", "List the partitions.", run_partition_list},
    {"partition show", "PARTITION", "List a partition's members. Give its name or its P_Key.",
     run_partition_show, .least_words = 1, .most_words = 1},
    {"partition create",
     "NAME [HOST]... [--pkey P_KEY] [--limited] [--index0] [--ipoib [--mtu BYTES] [--rate-gbps N]] "
     "[--sl SL]",
     "Make a partition, and return when the ports hold its key.", run_partition_create,
     .least_words = 1, .most_words = ANY_NUMBER,
     .options = {{"pkey", OPTION_TEXT},
                 {"limited", OPTION_FLAG},
                 {"membership", OPTION_TEXT},
                 {"index0", OPTION_FLAG},
                 {"ipoib", OPTION_FLAG},
                 {"mtu", OPTION_NUMBER},
                 {"rate-gbps", OPTION_NUMBER},
                 {"sl", OPTION_NUMBER},
                 {"dry-run", OPTION_FLAG}}},
    {"partition delete", "PARTITION [--missing-ok]", "Delete a partition that a command made.",
     run_partition_delete, .least_words = 1, .most_words = 1,
     .options = {{"missing-ok", OPTION_FLAG}, {"dry-run", OPTION_FLAG}}},
    {"partition add", "PARTITION HOST... [--limited | --membership full|limited|both] [--index0]",
     "Add hosts, as in node[01-64], or port GUIDs.", run_partition_add, .least_words = 2,
     .most_words = ANY_NUMBER,
     .options = {{"limited", OPTION_FLAG},
                 {"membership", OPTION_TEXT},
                 {"index0", OPTION_FLAG},
                 {"dry-run", OPTION_FLAG}}},
    {"partition remove", "PARTITION HOST...", "Remove members that a command added.",
     run_partition_remove, .least_words = 2, .most_words = ANY_NUMBER,
     .options = {{"missing-ok", OPTION_FLAG}, {"dry-run", OPTION_FLAG}}},
    {0},
};
