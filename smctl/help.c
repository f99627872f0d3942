#include "smctl/help.h"

#include "base/alloc.h"
#include "base/text.h"

struct option_name option_name(const struct argument *argument)
{
    struct option_name name;

    text_copy(name.text, sizeof(name.text), argument->name);
    for (char *underscore = name.text; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    return name;
}

void print_usage(FILE *out, const struct smctl_command *command)
{
    fputs(command->words, out);
    EACH_ARGUMENT(argument, row_of(command)) {
        if (argument->place == PLACE_NONE)
            continue;
        if (argument->place != PLACE_OPTION)
            fprintf(out, argument->place == PLACE_WORD ? " %s" : " [%s]", argument->label);
        else if (argument->label)
            fprintf(out, " [--%s %s]", option_name(argument).text, argument->label);
        else
            fprintf(out, " [--%s]", option_name(argument).text);
        fputs(argument->type == ARGUMENT_LIST ? "..." : "", out);
    }
    fputc('\n', out);
}

static bool is_in_group(const struct smctl_command *command, const char *group)
{
    return strcspn(command->words, " ") == strlen(group) &&
           strncmp(command->words, group, strlen(group)) == 0;
}

int print_commands(FILE *out, const char *group)
{
    int count = 0;

    EACH_SMCTL_COMMAND(command) {
        if (!row_of(command)->help || (group && !is_in_group(command, group)))
            continue;
        fputs("  ", out);
        print_usage(out, command);
        fprintf(out, "      %s\n", row_of(command)->help);
        count++;
    }
    return count;
}

/* Completion. */

static void offer_choices(const struct argument *argument)
{
    if (argument->type != ARGUMENT_CHOICE && argument->type != ARGUMENT_BOOLEAN)
        return;
    for (const char *at = argument->label; *at; at++)
        putchar(*at == '|' ? '\n' : *at);
    putchar('\n');
}

/* The option that `word` names, if that takes a value. */
static const struct argument *option_with_value(const struct command *command, const char *word)
{
    EACH_ARGUMENT(argument, command)
        if (argument->place == PLACE_OPTION && argument->label && strncmp(word, "--", 2) == 0 &&
            strcmp(word + 2, option_name(argument).text) == 0)
            return argument;
    return NULL;
}

static void offer_arguments(const struct command *command, char **typed, int count)
{
    int words = 0;

    if (count && option_with_value(command, typed[count - 1])) {
        offer_choices(option_with_value(command, typed[count - 1]));
        return;
    }
    for (int i = 0; i < count; i++)
        words += typed[i][0] != '-' && !(i && option_with_value(command, typed[i - 1]));
    EACH_ARGUMENT(argument, command)
        if (argument->place == PLACE_OPTION)
            printf("--%s\n", option_name(argument).text);
        else if (argument->place != PLACE_NONE && words-- == 0)
            offer_choices(argument);
}

/* Prints what can follow the words that have been typed, one to a line. */
int run_complete(const struct invocation *invocation)
{
    char **typed = invocation->words;
    int count = invocation->word_count;

    EACH_SMCTL_COMMAND(command) {
        const char *second = strchr(command->words, ' ');

        if (!row_of(command)->help || (count && !is_in_group(command, typed[0])))
            continue;
        if (!count)
            printf("%.*s\n", (int)strcspn(command->words, " "), command->words);
        else if (!second)
            offer_arguments(row_of(command), typed + 1, count - 1);
        else if (count == 1)
            puts(second + 1);
        else if (strcmp(typed[1], second + 1) == 0)
            offer_arguments(row_of(command), typed + 2, count - 2);
    }
    return 0;
}

/* The daemon's commands, for the tests that must cover every one. */
int run_list_commands(const struct invocation *invocation)
{
    json_t *all = json_object();

    for (const struct command *command = commands; command < commands + command_count; command++) {
        if (!command->name)
            continue;
        json_t *arguments = json_array();
        EACH_ARGUMENT(argument, command)
            if (!argument->is_local)
                json_array_append_new(arguments, json_string(argument->name));
        json_object_set_new(
            all, command->name,
            json_pack("{ss sb sb sb sb so}", "role", role_names[command->role], "for_readers",
                      command->role == ROLE_READER, "changes", command->flags & COMMAND_CHANGES,
                      "socket_only", command->flags & COMMAND_SOCKET_ONLY, "moves_master",
                      command->flags & COMMAND_MOVES_MASTER, "arguments", arguments));
    }
    print_json(all);
    json_decref(all);
    return 0;
}
