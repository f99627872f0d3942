/* Finds the command that was asked for. */
#include <getopt.h>
#include <locale.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/version.h"
#include "smctl/help.h"

static void print_help(FILE *out)
{
    fputs("Usage: smctl [--socket PATH] COMMAND [--json] [--help]\n"
          "Watches and steers smd. The socket is $SMD_SOCKET, or " SMD_DEFAULT_SOCKET ".\n\n",
          out);
    print_commands(out, NULL);
    fputs("\nExamples:\n"
          "  smctl status\n"
          "  smctl handover --to sm2 && smctl maintenance on\n",
          out);
}

static const struct smctl_command *nearest_command(const char *name)
{
    const struct smctl_command *nearest = smctl_commands;

    EACH_SMCTL_COMMAND(command)
        if (text_distance(name, command->words) < text_distance(name, nearest->words))
            nearest = command;
    return nearest;
}

static int dispatch(struct invocation defaults, int argc, char **argv)
{
    char two_words[128];

    snprintf(two_words, sizeof(two_words), "%s %s", argv[0], argc > 1 ? argv[1] : "");
    const struct smctl_command *command = nearest_command(two_words);
    if (argc > 1 && strcmp(command->words, two_words) == 0)
        return command_run(command, defaults, argc - 1, argv + 1);
    command = nearest_command(argv[0]);
    if (strcmp(command->words, argv[0]) == 0)
        return command_run(command, defaults, argc, argv);
    if (print_commands(stderr, argv[0]))
        complain("'%s' needs one of its commands after it", argv[0]);
    else
        complain("no command is called '%s'; did you mean '%s'?", argv[0], command->words);
    return EXIT_USAGE;
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"socket", required_argument, NULL, 's'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'v'},
                                            {0}};
    const char *socket = getenv("SMD_SOCKET");
    struct invocation defaults = {.socket = socket ? socket : SMD_DEFAULT_SOCKET};

    opterr = 0;
    for (int code; (code = getopt_long(argc, argv, "+h", options, NULL)) != -1;) {
        if (code == 's') {
            defaults.socket = optarg;
        } else if (code == 'j') {
            defaults.json = true;
        } else if (code == 'v') {
            return puts("smctl " SMD_VERSION) < 0;
        } else if (code == 'h') {
            print_help(stdout);
            return 0;
        } else {
            print_help(stderr);
            complain("cannot use the option '%s' before a command", argv[optind - 1]);
            return EXIT_USAGE;
        }
    }
    if (optind == argc) {
        print_help(stderr);
        complain("name a command");
        return EXIT_USAGE;
    }
    return dispatch(defaults, argc - optind, argv + optind);
}

/* The parsers stop at the first mistake, which may come before this option. */
static bool asks_for_json(char **words)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--json") == 0)
            return true;
    return false;
}

int main(int argc, char **argv)
{
    bool wants_json = asks_for_json(argv);

    setlocale(LC_CTYPE, "");
    int status = run(argc, argv);
    if (status != 0 && wants_json)
        print_failure_as_json();
    return fflush(stdout) == 0 ? status : complain("cannot write the output");
}
