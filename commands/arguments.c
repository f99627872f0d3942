/* Checking a call's arguments against its row. */
#include <string.h>

#include "commands/commands.h"

bool argument_is_required(const struct argument *argument)
{
    return argument->place == PLACE_WORD && argument->type != ARGUMENT_LIST && !argument->is_local;
}

json_t *argument_choose(const struct argument *argument, const char *text, struct error *error)
{
    char all[200] = "";

    for (const char *choice = argument->label; *choice; choice += *choice == '|') {
        size_t length = strcspn(choice, "|");

        if (strlen(text) == length && strncasecmp(text, choice, length) == 0)
            return json_stringn(choice, length);
        snprintf(all + strlen(all), sizeof(all) - strlen(all), "%s%.*s",
                 !all[0]          ? ""
                 : choice[length] ? ", "
                                  : " or ",
                 (int)length, choice);
        choice += length;
    }
    fail(error, "'%s' must be %s", argument->name, all);
    return NULL;
}

/* What the value should have been; NULL if it is. */
static const char *misfit(const json_t *value, enum argument_type type)
{
    switch (type) {
    case ARGUMENT_BOOLEAN:
        return json_is_boolean(value) ? NULL : "true or false";
    case ARGUMENT_NUMBER:
        return json_is_integer(value) && json_integer_value(value) >= 0 ? NULL : "a whole number";
    case ARGUMENT_REAL:
        return json_is_number(value) ? NULL : "a number";
    case ARGUMENT_LIST:
        return json_is_array(value) ? NULL : "an array";
    case ARGUMENT_OBJECT:
        return json_is_object(value) ? NULL : "an object";
    default:
        return json_is_string(value) || json_is_integer(value) ? NULL : "text";
    }
}

static bool check_value(const struct argument *argument, json_t *arguments, struct error *error)
{
    json_t *value = json_object_get(arguments, argument->name);

    if (!value)
        return !argument_is_required(argument) ||
               fail(error, "that command needs '%s'", argument->name);
    if (misfit(value, argument->type))
        return fail(error, "'%s' must be %s", argument->name, misfit(value, argument->type));
    if (argument->type == ARGUMENT_TEXT && json_is_integer(value))
        json_object_set_new(arguments, argument->name,
                            json_sprintf("%lld", json_integer_value(value)));
    return argument->type != ARGUMENT_CHOICE ||
           json_object_set_new(
               arguments, argument->name,
               argument_choose(argument, text_at(arguments, argument->name), error)) == 0;
}

bool arguments_check(const struct command *command, json_t *arguments, struct error *error)
{
    const char *name;
    json_t *value;
    void *next;

    json_object_foreach_safe(arguments, next, name, value) {
        const struct argument *argument = command_argument(command, name);

        if (json_is_null(value))
            json_object_del(arguments, name);
        else if ((!argument || argument->is_local) && command->flags & COMMAND_CHANGES)
            return fail(error, "that command takes no '%.64s', so nothing was done", name);
    }
    EACH_ARGUMENT(argument, command)
        if (!argument->is_local && !check_value(argument, arguments, error))
            return false;
    return true;
}
