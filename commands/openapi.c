#include "commands/openapi.h"

#include <string.h>

#include "base/alloc.h"
#include "base/version.h"
#include "commands/commands.h"

static const struct {
    const char *status, *name, *meaning;
} failures[] = {
    {"400", "Invalid", "The request is wrong."},
    {"401", "Unauthorized", "The credential is missing or wrong."},
    {"403", "Forbidden", "The credential does not allow that."},
    {"404", "NotFound", "Something that the request names does not exist."},
    {"409", "Failed", "The command was refused, or failed."},
    {"413", "TooLarge", "The body is too large."},
    {"429", "TooMany", "This address asks too much. Try again."},
    {"503", "Unavailable", "smd is busy, or there is no master. Try again, or try another member."},
};

static json_t *reference(const char *section, const char *name)
{
    return json_pack("{so}", "$ref", json_sprintf("#/components/%s/%s", section, name));
}

static json_t *content_of(json_t *schema)
{
    return json_pack("{s{so}}", "application/json", "schema", schema);
}

static json_t *response(const char *description, const char *schema)
{
    return json_pack("{ss so}", "description", description, "content",
                     content_of(reference("schemas", schema)));
}

static json_t *choices_of(const struct argument *argument)
{
    json_t *choices = json_array();

    for (const char *choice = argument->label; *choice; choice += *choice == '|') {
        size_t length = strcspn(choice, "|");

        json_array_append_new(choices, json_stringn(choice, length));
        choice += length;
    }
    return choices;
}

static json_t *schema_of(const struct argument *argument)
{
    static const char *const types[] = {
        [ARGUMENT_TEXT] = "string",    [ARGUMENT_CHOICE] = "string", [ARGUMENT_BOOLEAN] = "boolean",
        [ARGUMENT_NUMBER] = "integer", [ARGUMENT_REAL] = "number",   [ARGUMENT_LIST] = "array",
        [ARGUMENT_OBJECT] = "object"};
    json_t *schema = json_pack("{ss}", "type", types[argument->type]);

    if (argument->type == ARGUMENT_CHOICE)
        json_object_set_new(schema, "enum", choices_of(argument));
    else if (argument->label && argument->type != ARGUMENT_BOOLEAN)
        json_object_set_new(schema, "description", json_string(argument->label));
    if (argument->type == ARGUMENT_NUMBER)
        json_object_update_new(schema, json_pack("{ss si}", "format", "int64", "minimum", 0));
    if (argument->type == ARGUMENT_LIST)
        json_object_set_new(schema, "items", json_pack("{ss}", "type", "string"));
    if (argument->type == ARGUMENT_TEXT && argument->is_secret)
        json_object_set_new(schema, "format", json_string("password"));
    return schema;
}

static json_t *body_of(const struct command *command)
{
    json_t *properties = json_object(), *required = json_array();

    EACH_ARGUMENT(argument, command) {
        if (!argument->is_local)
            json_object_set_new(properties, argument->name, schema_of(argument));
        if (argument_is_required(argument))
            json_array_append_new(required, json_string(argument->name));
    }
    bool is_needed = json_array_size(required);
    json_t *schema = json_pack("{ss so sO* sb}", "type", "object", "properties", properties,
                               "required", is_needed ? required : NULL, "additionalProperties",
                               !(command->flags & COMMAND_CHANGES));
    json_decref(required);
    return json_pack("{sb so}", "required", is_needed, "content", content_of(schema));
}

/* A query string cannot hold a list or an object. */
static json_t *parameters_of(const struct command *command)
{
    json_t *parameters = json_array();

    EACH_ARGUMENT(argument, command)
        if (!argument->is_local && argument->type != ARGUMENT_LIST &&
            argument->type != ARGUMENT_OBJECT)
            json_array_append_new(parameters,
                                  json_pack("{ss ss sb so}", "name", argument->name, "in", "query",
                                            "required", argument_is_required(argument), "schema",
                                            schema_of(argument)));
    return parameters;
}

static json_t *operation_of(const struct command *command, const char *method, const char *key,
                            json_t *arguments)
{
    json_t *responses = json_pack("{so}", "200",
                                  command->flags & COMMAND_CHANGES
                                      ? response("It is done, or was so already.", "Change")
                                      : response("The answer.", "Answer"));

    for (size_t i = 0; i < COUNT_OF(failures); i++)
        json_object_set_new(responses, failures[i].status,
                            reference("responses", failures[i].name));
    return json_pack("{so ss* ss so so}", "operationId",
                     json_sprintf("%s-%s", method, command->name), "summary", command->help,
                     "x-role", role_names[command->role], key, arguments, "responses", responses);
}

static json_t *path_of(const struct command *command)
{
    json_t *path =
        json_pack("{so}", "post", operation_of(command, "post", "requestBody", body_of(command)));

    if (!(command->flags & COMMAND_CHANGES))
        json_object_set_new(path, "get",
                            operation_of(command, "get", "parameters", parameters_of(command)));
    return path;
}

/* The table does not describe answers, so each may have more members than its schema names. */
static json_t *object_with(const char *name, const char *type)
{
    return json_pack("{ss s[s] s{s{ss}} sb}", "type", "object", "required", name, "properties",
                     name, "type", type, "additionalProperties", true);
}

static json_t *components(void)
{
    json_t *responses = json_object();

    for (size_t i = 0; i < COUNT_OF(failures); i++)
        json_object_set_new(responses, failures[i].name, response(failures[i].meaning, "Error"));
    return json_pack("{s{s{ss sb} so so} so s{s{ss ss} s{ss ss}}}", "schemas", "Answer", "type",
                     "object", "additionalProperties", true, "Change",
                     object_with("changed", "boolean"), "Error", object_with("error", "string"),
                     "responses", responses, "securitySchemes", "password", "type", "http",
                     "scheme", "basic", "token", "type", "http", "scheme", "bearer");
}

json_t *openapi_describe(void)
{
    json_t *paths = json_object();

    for (const struct command *command = commands; command < commands + command_count; command++) {
        if (!command->name || command->flags & COMMAND_SOCKET_ONLY)
            continue;
        char *path = xasprintf("/api/%s", command->name);
        json_object_set_new(paths, path, path_of(command));
        free(path);
    }
    return json_pack("{ss s{ss ss ss} s[{s[]}{s[]}] so so}", "openapi", "3.0.3", "info", "title",
                     "smd", "version", SMD_VERSION, "description",
                     "The commands of the smd subnet manager. docs/api.md describes their answers.",
                     "security", "password", "token", "paths", paths, "components", components());
}
