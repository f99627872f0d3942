#include "commands/commands.h"

#include "base/alloc.h"

enum {
    CHANGES = COMMAND_CHANGES,
    ON_MASTER = COMMAND_ON_MASTER,
    SOCKET_ONLY = COMMAND_SOCKET_ONLY,
    ON_WORKER = COMMAND_ON_WORKER,
    ONE_AT_A_TIME = COMMAND_ONE_AT_A_TIME,
    MOVES_MASTER = COMMAND_MOVES_MASTER,
    ROUTINE = COMMAND_ROUTINE,
};

/* The arguments of a row. Each is a member of the JSON object that smd takes, unless it is LOCAL.
 */
// clang-format off
#define WORD(name, type, label, ...) {name, ARGUMENT_##type, PLACE_WORD, label, __VA_ARGS__}
#define OPTIONAL_WORD(name, type, label, ...) \
    {name, ARGUMENT_##type, PLACE_OPTIONAL_WORD, label, __VA_ARGS__}
#define OPTION(name, type, label, ...) {name, ARGUMENT_##type, PLACE_OPTION, label, __VA_ARGS__}
#define FLAG(name, ...) {name, ARGUMENT_BOOLEAN, PLACE_OPTION, NULL, __VA_ARGS__}
#define API_ONLY(name, type, ...) {name, ARGUMENT_##type, PLACE_NONE, NULL, __VA_ARGS__}
#define LOCAL .is_local = true
#define SECRET .is_secret = true
// clang-format on

const struct command commands[] = {
#define COMMAND(name, role, flags, in_smd, in_smctl, help, ...)                                    \
    {name, ROLE_##role, flags, help, {__VA_ARGS__}},
#include "commands/commands.def"
#undef COMMAND
};

const size_t command_count = COUNT_OF(commands);

const char *const role_names[] = {"none",     "reader",        "scheduler", "tenant",
                                  "operator", "administrator", NULL};

enum user_role role_named(const char *name)
{
    for (enum user_role role = ROLE_READER; role <= ROLE_ADMINISTRATOR; role++)
        if (strcmp(role_names[role], name) == 0)
            return role;
    return ROLE_NONE;
}

bool role_allows(enum user_role held, enum user_role needed)
{
    return held >= needed && !(held == ROLE_TENANT && needed == ROLE_SCHEDULER);
}

const struct command *command_find(const char *name)
{
    for (const struct command *command = commands; command < commands + command_count; command++)
        if (command->name && strcmp(command->name, name) == 0)
            return command;
    return NULL;
}

const struct argument *command_argument(const struct command *command, const char *name)
{
    EACH_ARGUMENT(argument, command)
        if (strcmp(argument->name, name) == 0)
            return argument;
    return NULL;
}
