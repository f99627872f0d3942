#include "smctl/command.h"

#include <getopt.h>
#include <stdarg.h>
#include <sys/param.h>

#include "base/alloc.h"
#include "base/text.h"
#include "smctl/help.h"

enum { OPTION_JSON = 1000, OPTION_SOCKET, OPTION_HELP };

const struct smctl_command smctl_commands[] = {
#define COMMAND(name, role, flags, in_smd, in_smctl, ...) {ROW_IN(in_smctl)},
#define ROW_IN(in_smctl) ROW_##in_smctl
#define ROW_SHOW(words, function) words, .show = function
#define ROW_RUN(words, function) words, .run = function
#define ROW_NOT_IN_SMCTL NULL
#include "commands/commands.def"
#undef COMMAND
};

/* A command may complain and carry on, so only its end shows whether that was its failure. */
static char last_complaint[1200];
static bool has_printed_json;

static void say(const char *format, va_list arguments)
{
    text_vformat(last_complaint, sizeof(last_complaint), format, arguments);
    fprintf(stderr, "smctl: %s\n", last_complaint);
}

void print_failure_as_json(void)
{
    if (has_printed_json)
        return;
    json_t *failure =
        json_pack("{ss}", "error", last_complaint[0] ? last_complaint : "see the standard error");
    json_dumpf(failure, stdout, 0);
    putchar('\n');
    json_decref(failure);
}

int complain(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    return EXIT_FAILURE;
}

int misused(const struct invocation *invocation, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(format, arguments);
    va_end(arguments);
    fputs("Usage: smctl ", stderr);
    print_usage(stderr, invocation->command);
    return EXIT_USAGE;
}

static json_t *read_real(const char *text)
{
    char *end;
    double real = strtod(text, &end);

    return end > text && !*end && real >= 0 ? json_real(real) : NULL;
}

/* NULL if the text is no such value. */
static json_t *read_value(const struct argument *argument, const char *text, struct error *error)
{
    uint64_t number;

    fail(error, "'%s' cannot be '%.200s'", argument->name, text);
    switch (argument->type) {
    case ARGUMENT_CHOICE:
        return argument_choose(argument, text, error);
    case ARGUMENT_BOOLEAN:
        fail(error, "say on or off");
        return strcasecmp(text, "on") == 0    ? json_true()
               : strcasecmp(text, "off") == 0 ? json_false()
                                              : NULL;
    case ARGUMENT_NUMBER:
    case ARGUMENT_REAL:
        if (text_to_number(text, &number) && number <= INT64_MAX)
            return json_integer((json_int_t)number);
        return argument->type == ARGUMENT_REAL ? read_real(text) : NULL;
    default:
        fail(error, "'%.200s' is not UTF-8", text);
        return json_string(text);
    }
}

static bool take_value(json_t *options, const struct argument *argument, const char *text,
                       struct error *error)
{
    json_t *value = read_value(argument, text, error);

    if (argument->type != ARGUMENT_LIST)
        return json_object_set_new(options, argument->name, value) == 0;
    if (!json_object_get(options, argument->name))
        json_object_set_new(options, argument->name, json_array());
    return json_array_append_new(json_object_get(options, argument->name), value) == 0;
}

/* A file's name need not be UTF-8, so one that smd never sees stays among the words. */
static bool stays_a_word(const struct argument *argument)
{
    return argument->is_local &&
           (argument->type == ARGUMENT_TEXT || argument->type == ARGUMENT_LIST);
}

static bool take_words(const struct invocation *invocation, struct error *error)
{
    int next = 0;

    EACH_ARGUMENT(argument, row_of(invocation->command)) {
        if (argument->place != PLACE_WORD && argument->place != PLACE_OPTIONAL_WORD)
            continue;
        if (argument->place == PLACE_WORD && next == invocation->word_count)
            return fail(error, "too few arguments");
        int end = argument->type == ARGUMENT_LIST ? invocation->word_count : next + 1;
        for (; next < MIN(end, invocation->word_count); next++)
            if (!stays_a_word(argument) &&
                !take_value(invocation->options, argument, invocation->words[next], error))
                return false;
    }
    return next == invocation->word_count ||
           fail(error, "unexpected argument '%.200s'", invocation->words[next]);
}

static int print_help(const struct smctl_command *command)
{
    fputs("Usage: smctl ", stdout);
    print_usage(stdout, command);
    return puts(row_of(command)->help ? row_of(command)->help : "") < 0;
}

/* Returns -1 if the command should run, or else the exit status. */
static int parse(struct invocation *invocation, int argc, char **argv)
{
    const struct argument *arguments = row_of(invocation->command)->arguments;
    struct option_name names[MOST_ARGUMENTS];
    struct option options[MOST_ARGUMENTS + 4] = {{"json", no_argument, NULL, OPTION_JSON},
                                                 {"socket", required_argument, NULL, OPTION_SOCKET},
                                                 {"help", no_argument, NULL, OPTION_HELP}};
    struct error error;

    for (int i = 0, count = 3; arguments[i].name; i++) {
        names[i] = option_name(&arguments[i]);
        if (arguments[i].place == PLACE_OPTION)
            options[count++] = (struct option){names[i].text, arguments[i].label != NULL, NULL, i};
    }
    optind = opterr = 0;
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (code == OPTION_HELP || code == 'h')
            return print_help(invocation->command);
        if (code == '?' || code == ':')
            return misused(invocation, code == ':' ? "%s needs a value" : "unknown option '%s'",
                           argv[optind - 1]);
        if (code == OPTION_JSON)
            invocation->json = true;
        else if (code == OPTION_SOCKET)
            invocation->socket = optarg;
        else if (!take_value(invocation->options, &arguments[code],
                             arguments[code].label ? optarg : "on", &error))
            return misused(invocation, "%s", error.text);
    }
    invocation->words = argv + optind;
    invocation->word_count = argc - optind;
    return take_words(invocation, &error) ? -1 : misused(invocation, "%s", error.text);
}

int command_run(const struct smctl_command *command, struct invocation defaults, int argc,
                char **argv)
{
    struct invocation invocation = defaults;

    invocation.command = command;
    invocation.options = json_object();
    int status = parse(&invocation, argc, argv);
    if (status < 0)
        status =
            command->run ? command->run(&invocation) : ask_and_show(&invocation, command->show);
    json_decref(invocation.options);
    return status;
}

void print_json(json_t *value)
{
    has_printed_json = true;
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY);
    putchar('\n');
}

static json_t *show_answer(const struct invocation *invocation, const char *command,
                           json_t *arguments, answer_printer *show)
{
    struct error error;
    json_t *result = ask_daemon(invocation->socket, command, arguments, &error);

    if (result)
        (invocation->json ? print_json : show)(result);
    else
        complain("%s", error.text);
    return result;
}

static int exit_status_for(json_t *result)
{
    int status = result ? 0 : EXIT_FAILURE;

    json_decref(result);
    return status;
}

json_t *ask_for_verdict(const struct invocation *invocation, answer_printer *show)
{
    const struct command *command = row_of(invocation->command);
    json_t *arguments = json_copy(invocation->options);

    EACH_ARGUMENT(argument, command)
        if (argument->is_local)
            json_object_del(arguments, argument->name);
    json_t *result = show_answer(invocation, command->name, arguments, show);
    json_decref(arguments);
    return result;
}

int ask_and_show(const struct invocation *invocation, answer_printer *show)
{
    return exit_status_for(ask_for_verdict(invocation, show));
}

int ask_another_and_show(const struct invocation *invocation, const char *command,
                         json_t *arguments, answer_printer *show)
{
    return exit_status_for(show_answer(invocation, command, arguments, show));
}

void print_lines(FILE *out, const char *prefix, json_t *lines)
{
    size_t index;
    json_t *line;

    json_array_foreach(lines, index, line)
        fprintf(out, "%s%s\n", prefix, json_string_value(line));
}

void print_warnings(json_t *result)
{
    fflush(stdout);
    print_lines(stderr, "Warning: ", json_object_get(result, "warnings"));
}
