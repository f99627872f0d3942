/* The functions that commands.def names for smd, and the parts whose contexts they get. */
#pragma once

#include <jansson.h>

enum command_part {
    PART_STATUS,   /* struct status_sources */
    PART_CLUSTER,  /* struct cluster */
    PART_REPLICA,  /* struct replica */
    PART_POLICY,   /* struct policy_manager */
    PART_OBSERVER, /* struct observer, or NULL on a member that takes part in the election */
    PART_ROUTING,  /* struct routing_sources */
    PART_SA,       /* struct sa_sources */
    PART_QUERIES,  /* struct query_sources */
    PART_HISTORY,  /* struct history_sources */
    PART_PROBE,    /* struct probe_sources */
    PART_SITES,    /* struct sites */
    PART_JOBS,     /* struct jobs */
    PART_USERS,    /* struct user_sources */
    COMMAND_PARTS
};

/* One command under way. It lives until it is ended, which may come much later. */
struct call;

/* `arguments` is an object that has passed arguments_check, borrowed for as long as the call lives.
 */
typedef void command_handler(void *context, struct call *call, json_t *arguments);

#define COMMAND(name, role, flags, in_smd, ...) DECLARE_##in_smd
#define DECLARE_SERVE(part, function) command_handler function;
#define DECLARE_NOT_IN_SMD
#include "commands/commands.def"
#undef COMMAND
