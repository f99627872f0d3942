/* What smctl's commands share: their rows in commands.def, and asking the daemon. */
#pragma once

#include "commands/commands.h"

/* One run of a command. Everything in it is borrowed. */
struct invocation {
    const struct smctl_command *command;
    const char *socket;
    bool json;
    json_t *options; /* the arguments that were given, by name; but no LOCAL word that is text */
    char **words;    /* what is left once the options are taken out */
    int word_count;
};

/* Prints a command's answer for people. */
typedef void answer_printer(json_t *result);
/* Returns the exit status. */
typedef int command_runner(const struct invocation *invocation);

#define COMMAND(name, role, flags, in_smd, in_smctl, ...) DECLARE_IN(in_smctl)
#define DECLARE_IN(in_smctl) DECLARE_##in_smctl
#define DECLARE_SHOW(words, function) answer_printer function;
#define DECLARE_RUN(words, function) command_runner function;
#define DECLARE_NOT_IN_SMCTL
#include "commands/commands.def"
#undef COMMAND

struct smctl_command {
    const char *words; /* one or two; NULL if smctl does not offer it */
    answer_printer *show;
    command_runner *run;
};

/* In the order of `commands`. */
extern const struct smctl_command smctl_commands[];

#define EACH_SMCTL_COMMAND(command)                                                                \
    for (const struct smctl_command *command = smctl_commands;                                     \
         command < smctl_commands + command_count; command++)                                      \
        if (command->words)

static inline const struct command *row_of(const struct smctl_command *command)
{
    return &commands[command - smctl_commands];
}

/* `argv` starts with the last word of the command's name. */
int command_run(const struct smctl_command *command, struct invocation defaults, int argc,
                char **argv);

/* Both print "smctl: ..." and return the status to exit with. */
int complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
int misused(const struct invocation *invocation, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Prints the last complaint as {"error": ...}, unless an answer has been printed as JSON. */
void print_failure_as_json(void);

/* Runs a command in the daemon. The caller owns the result, which is NULL on failure. `arguments`
 * is borrowed, and may be NULL. */
json_t *ask_daemon(const char *socket, const char *command, json_t *arguments, struct error *error);
/* Runs the invocation's own command, and prints the result with `show` or, after --json, as it is.
 * Returns the exit status. */
int ask_and_show(const struct invocation *invocation, answer_printer *show);
/* The same. The caller owns the result, which is NULL after a complaint. */
json_t *ask_for_verdict(const struct invocation *invocation, answer_printer *show);
/* Like ask_and_show, for another command, which gets all of `arguments`. */
int ask_another_and_show(const struct invocation *invocation, const char *command,
                         json_t *arguments, answer_printer *show);
void print_json(json_t *value);
/* Prints each text of an array on a line of its own. */
void print_lines(FILE *out, const char *prefix, json_t *lines);
/* An answer's "warnings", on standard error. */
void print_warnings(json_t *result);
