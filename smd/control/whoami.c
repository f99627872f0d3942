/* "whoami": what the caller may do, so that a page or a script need not find out by trying. */
#include "smd/control/control.h"

void serve_whoami(void *unused, struct call *call, json_t *arguments)
{
    const struct caller *caller = call_caller(call);
    json_t *allowed = json_array();

    for (const struct command *command = commands; command < commands + command_count; command++)
        if (command->name && role_allows(caller->role, command->role) &&
            !(caller->front == FRONT_HTTP && command->flags & COMMAND_SOCKET_ONLY))
            json_array_append_new(allowed, json_string(command->name));
    call_succeed(call, json_pack("{ss? ss ss? so}", "name", *caller->person ? caller->person : NULL,
                                 "role", role_names[caller->role], "token",
                                 *caller->token ? caller->token : NULL, "commands", allowed));
}
