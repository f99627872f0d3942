/* Who asked for a command. The member that was asked establishes it, and the master believes that
 * member. */
#pragma once

#include "commands/commands.h"
#include "proto/control.pb-c.h"

enum { CALLER_NAME_SIZE = 64 };

/* These values are those of the control API. */
enum caller_front { FRONT_SMD, FRONT_SOCKET, FRONT_HTTP };

/* Every text is printable, and may be empty. */
struct caller {
    char person[2 * CALLER_NAME_SIZE]; /* the user or the login, which is the one behind sudo */
    char address[CALLER_NAME_SIZE];    /* the IP address, or the member whose socket it was */
    char account[CALLER_NAME_SIZE];    /* the user whose role it has, if that is one of smd's */
    char token[CALLER_NAME_SIZE];      /* the name of the token that it showed */
    uint64_t password_id;              /* which password it showed; never to be shown or recorded */
    enum user_role role;               /* ROLE_NONE without a good credential */
    enum caller_front front;
};

/* One of smd's own parts, such as "SIGHUP on sm1". It may do anything. */
struct caller caller_within_smd(const char *origin);

/* For the events: "alice on sm1", or "alice over HTTP from 192.0.2.7". */
void caller_describe(const struct caller *caller, char *text, size_t size);

/* False, with the reason, if its role does not allow the command. */
bool caller_may_run(const struct caller *caller, const struct command *command,
                    struct error *error);

/* The message borrows from `caller`. */
Smd__Caller caller_pack(const struct caller *caller);
struct caller caller_unpack(const Smd__Caller *message);
