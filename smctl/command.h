/* What smctl's commands share: their table, their options, and asking the daemon. */
#pragma once

#include "base/error.h"
#include "base/json.h"

/* One run of a command. Everything in it is borrowed. */
struct invocation {
    const struct smctl_command *command;
    const char *socket;
    bool json;
    json_t *options; /* by name, with underscores for dashes */
    char **words;    /* what is left once the options are taken out */
    int word_count;
};

enum option_type {
    OPTION_FLAG,   /* true */
    OPTION_TEXT,   /* a string */
    OPTION_NUMBER, /* an integer, not negative */
    OPTION_LIST,   /* an array of strings: it can be repeated */
};

struct smctl_option {
    const char *name;
    enum option_type type;
};

enum { MAX_OPTIONS = 10, ANY_NUMBER = 1 << 30 };

struct smctl_command {
    const char *name;    /* one word or two; NULL ends a table */
    const char *usage;   /* what follows the name */
    const char *summary; /* NULL hides it */
    /* Returns the exit status. */
    int (*run)(const struct invocation *invocation);
    int least_words, most_words;
    struct smctl_option options[MAX_OPTIONS]; /* besides --json, --socket and --help */
};

/* `argv` starts with the last word of the command's name. */
int command_run(const struct smctl_command *command, struct invocation defaults, int argc,
                char **argv);

/* Both print "smctl: ..." and return the status to exit with. */
int complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
int misused(const struct invocation *invocation, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Makes a word, if it was given, the option `key`. Complains if it is not UTF-8. */
bool take_word(const struct invocation *invocation, int index, const char *key);

/* Runs a command in the daemon. The caller owns the result, which is NULL on failure. `arguments`
 * is borrowed, and may be NULL. */
json_t *ask_daemon(const char *socket, const char *command, json_t *arguments, struct error *error);
/* Asks, and prints the result with `show` or, after --json, as it is. Returns the exit status. */
int ask_and_show(const struct invocation *invocation, const char *command, json_t *arguments,
                 void (*show)(json_t *result));
/* The same with the options as arguments, and the first words under these names, if not NULL. */
int ask_with(const struct invocation *invocation, const char *command, const char *first,
             const char *second, void (*show)(json_t *result));
/* The same with the options alone. The caller owns the result, which is NULL after a complaint. */
json_t *ask_for_verdict(const struct invocation *invocation, const char *command,
                        void (*show)(json_t *result));
void print_json(json_t *value);
