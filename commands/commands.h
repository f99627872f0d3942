/* What commands.def declares about each command, for both smd and smctl. Each of those adds its own
 * functions from the same rows, in an array of the same order. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "base/json.h"

/* Each role may do all that the ones before it may, except that a tenant runs no jobs. */
enum user_role {
    ROLE_NONE,
    ROLE_READER,
    ROLE_SCHEDULER,    /* starts and ends jobs */
    ROLE_TENANT,       /* changes partitions, within the keys and hosts that it was given */
    ROLE_OPERATOR,     /* runs the fabric and the cluster from day to day */
    ROLE_ADMINISTRATOR /* changes the policy, the settings and the users, and sees keys */
};

/* It ends with NULL. */
extern const char *const role_names[];
/* ROLE_NONE for a name that this release does not know. */
enum user_role role_named(const char *name);
bool role_allows(enum user_role held, enum user_role needed);

enum command_flag {
    COMMAND_CHANGES = 1,        /* it succeeds only once the standbys have the change */
    COMMAND_ON_MASTER = 2,      /* a standby passes it to the master */
    COMMAND_SOCKET_ONLY = 4,    /* it carries keys, so it has no HTTP route */
    COMMAND_ON_WORKER = 8,      /* it starts only when a worker is free to build its answer */
    COMMAND_ONE_AT_A_TIME = 16, /* it starts only when no other call of it is under way */
    COMMAND_MOVES_MASTER = 32,  /* so a new master is no reason to doubt that it worked */
    COMMAND_ROUTINE = 64,       /* it comes too often to be noted in the events */
};

enum argument_type {
    ARGUMENT_TEXT,   /* a whole number will do, and is turned into text */
    ARGUMENT_CHOICE, /* one of those in its label, in any case; it is turned into lower case */
    ARGUMENT_BOOLEAN,
    ARGUMENT_NUMBER, /* whole, and not negative */
    ARGUMENT_REAL,
    ARGUMENT_LIST,
    ARGUMENT_OBJECT,
};

/* How smctl takes it. A list is an option that can be repeated, or all the words that are left. */
enum argument_place { PLACE_NONE, PLACE_OPTION, PLACE_WORD, PLACE_OPTIONAL_WORD };

struct argument {
    const char *name; /* as in JSON; an option has dashes for the underscores */
    enum argument_type type;
    enum argument_place place;
    const char *label; /* what stands for the value in the help */
    bool is_local;     /* smctl deals with it, and smd does not know it */
    bool is_secret;    /* nothing may record or show its value */
};

enum { MOST_ARGUMENTS = 16 };

struct command {
    const char *name; /* NULL if only smctl knows it */
    enum user_role role;
    unsigned flags;
    const char *help;
    struct argument arguments[MOST_ARGUMENTS + 1];
};

extern const struct command commands[];
extern const size_t command_count;

#define EACH_ARGUMENT(argument, command)                                                           \
    for (const struct argument *argument = (command)->arguments; argument->name; argument++)

/* Both give NULL if there is none. */
const struct command *command_find(const char *name);
const struct argument *command_argument(const struct command *command, const char *name);

/* smd refuses a call without it. A list may be left out, and is then empty. */
bool argument_is_required(const struct argument *argument);
/* The choice that `text` names, which the caller owns. Otherwise NULL, and `error` lists them. */
json_t *argument_choose(const struct argument *argument, const char *text, struct error *error);

/* Checks a call's arguments, and puts them in their usual form. Nulls are removed. A command that
 * changes something refuses other names, since it must not go ahead with a part of its request. */
bool arguments_check(const struct command *command, json_t *arguments, struct error *error);
