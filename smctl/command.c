#include "smctl/command.h"

#include <getopt.h>
#include <stdarg.h>

#include "base/alloc.h"
#include "base/text.h"

enum { OPTION_JSON = 1000, OPTION_SOCKET, OPTION_HELP };

static void say(const char *format, va_list arguments)
{
    char text[1200];

    text_vformat(text, sizeof(text), format, arguments);
    fprintf(stderr, "smctl: %s\n", text);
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
    fprintf(stderr, "Usage: smctl %s %s\n", invocation->command->name, invocation->command->usage);
    return EXIT_USAGE;
}

static bool take_option(json_t *options, const struct smctl_option *option, const char *value)
{
    char key[64];
    uint64_t number;

    text_copy(key, sizeof(key), option->name);
    for (char *dash = key; (dash = strchr(dash, '-'));)
        *dash = '_';
    switch (option->type) {
    case OPTION_FLAG:
        return json_object_set_new(options, key, json_true()) == 0;
    case OPTION_NUMBER:
        return text_to_number(value, &number) && number <= INT64_MAX &&
               json_object_set_new(options, key, json_integer((json_int_t)number)) == 0;
    case OPTION_LIST:
        if (!json_object_get(options, key))
            json_object_set_new(options, key, json_array());
        return json_array_append_new(json_object_get(options, key), json_string(value)) == 0;
    default:
        return json_object_set_new(options, key, json_string(value)) == 0;
    }
}

/* Returns -1 if the command should run, or else the exit status. */
static int parse(struct invocation *invocation, int argc, char **argv)
{
    const struct smctl_command *command = invocation->command;
    struct option options[MAX_OPTIONS + 4] = {{"json", no_argument, NULL, OPTION_JSON},
                                              {"socket", required_argument, NULL, OPTION_SOCKET},
                                              {"help", no_argument, NULL, OPTION_HELP}};

    for (int i = 0; i < MAX_OPTIONS && command->options[i].name; i++)
        options[3 + i] = (struct option){command->options[i].name,
                                         command->options[i].type != OPTION_FLAG, NULL, i};
    optind = opterr = 0;
    for (int code; (code = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        if (code == OPTION_HELP || code == 'h')
            return printf("Usage: smctl %s %s\n%s\n", command->name, command->usage,
                          command->summary ? command->summary : "") < 0;
        if (code == '?' || code == ':')
            return misused(invocation, code == ':' ? "%s needs a value" : "unknown option '%s'",
                           argv[optind - 1]);
        if (code == OPTION_JSON)
            invocation->json = true;
        else if (code == OPTION_SOCKET)
            invocation->socket = optarg;
        else if (!take_option(invocation->options, &command->options[code], optarg))
            return misused(invocation, "--%s cannot be '%s'", command->options[code].name, optarg);
    }
    invocation->words = argv + optind;
    invocation->word_count = argc - optind;
    if (invocation->word_count < command->least_words)
        return misused(invocation, "too few arguments");
    if (invocation->word_count > command->most_words)
        return misused(invocation, "unexpected argument '%s'",
                       invocation->words[command->most_words]);
    return -1;
}

int command_run(const struct smctl_command *command, struct invocation defaults, int argc,
                char **argv)
{
    struct invocation invocation = defaults;

    invocation.command = command;
    invocation.options = json_object();
    int status = parse(&invocation, argc, argv);
    if (status < 0)
        status = command->run(&invocation);
    json_decref(invocation.options);
    return status;
}

bool take_word(const struct invocation *invocation, int index, const char *key)
{
    return index >= invocation->word_count ||
           json_object_set_new(invocation->options, key, json_string(invocation->words[index])) ==
               0 ||
           !misused(invocation, "'%s' is not UTF-8", invocation->words[index]);
}

void print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_ENCODE_ANY);
    putchar('\n');
}

static json_t *show_answer(const struct invocation *invocation, const char *command,
                           json_t *arguments, void (*show)(json_t *result))
{
    struct error error;
    json_t *result = ask_daemon(invocation->socket, command, arguments, &error);

    if (result)
        (invocation->json ? print_json : show)(result);
    else
        complain("%s", error.text);
    return result;
}

json_t *ask_for_verdict(const struct invocation *invocation, const char *command,
                        void (*show)(json_t *result))
{
    return show_answer(invocation, command, invocation->options, show);
}

int ask_and_show(const struct invocation *invocation, const char *command, json_t *arguments,
                 void (*show)(json_t *result))
{
    json_t *result = show_answer(invocation, command, arguments, show);
    int status = result ? 0 : EXIT_FAILURE;

    json_decref(result);
    return status;
}

int ask_with(const struct invocation *invocation, const char *command, const char *first,
             const char *second, void (*show)(json_t *result))
{
    if ((first && !take_word(invocation, 0, first)) ||
        (second && !take_word(invocation, 1, second)))
        return EXIT_USAGE;
    return ask_and_show(invocation, command, invocation->options, show);
}
