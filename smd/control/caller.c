#include "smd/control/caller.h"

#include <stdio.h>

#include "base/text.h"

struct caller caller_within_smd(const char *origin)
{
    struct caller caller = {.role = ROLE_ADMINISTRATOR, .front = FRONT_SMD};

    text_copy(caller.person, sizeof(caller.person), origin);
    return caller;
}

void caller_describe(const struct caller *caller, char *text, size_t size)
{
    static const char *const joints[] = {
        [FRONT_SMD] = "", [FRONT_SOCKET] = " on ", [FRONT_HTTP] = " over HTTP from "};

    snprintf(text, size, "%s%s%s", caller->person[0] ? caller->person : "someone",
             joints[caller->front], caller->address);
}

bool caller_may_run(const struct caller *caller, const struct command *command, struct error *error)
{
    if (role_allows(caller->role, command->role))
        return true;
    if (!caller->person[0] || (!caller->role && caller->front == FRONT_HTTP))
        return fail(error, "%s needs a good credential", command->name);
    return fail(error, "%s needs the role %s, and %s has %s%s", command->name,
                role_names[command->role], caller->person, caller->role ? "the role " : "",
                role_names[caller->role]);
}

Smd__Caller caller_pack(const struct caller *caller)
{
    Smd__Caller message = SMD__CALLER__INIT;

    message.person = (char *)caller->person;
    message.address = (char *)caller->address;
    message.account = (char *)caller->account;
    message.token = (char *)caller->token;
    message.password_id = caller->password_id;
    message.role = (char *)role_names[caller->role];
    message.front = caller->front;
    return message;
}

struct caller caller_unpack(const Smd__Caller *message)
{
    struct caller caller = {.password_id = message->password_id,
                            .role = role_named(message->role),
                            .front = message->front <= FRONT_HTTP ? message->front : FRONT_HTTP};

    text_copy(caller.person, sizeof(caller.person), message->person);
    text_copy(caller.address, sizeof(caller.address), message->address);
    text_copy(caller.account, sizeof(caller.account), message->account);
    text_copy(caller.token, sizeof(caller.token), message->token);
    return caller;
}
