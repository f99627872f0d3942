#include "smd/config/command_line.h"

#include <getopt.h>
#include <pthread.h>

const char command_line_help[] =
    "Usage: smd [OPTION]...\n"
    "A highly available InfiniBand subnet manager. It stays in the foreground.\n"
    "\n"
    "  --config FILE            settings; " DEFAULT_CONFIG " if it exists\n"
    "  --name NAME              this member's name; the host's by default\n"
    "  --guid PORT_GUID         the port to use; the first usable one by default\n"
    "  --priority 0..15         the highest leads\n"
    "  --state-dir DIR          where LIDs and registrations are kept\n"
    "  --socket PATH            where smctl connects\n"
    "  --routing-engine A[,B]   engines to try, before auto\n"
    "  --partitions FILE        a partitions.conf, as OpenSM reads it\n"
    "  --http HOST:PORT         serve the page, metrics and the REST API\n"
    "  --listen HOST:PORT       where the other members connect\n"
    "  --peer HOST:PORT         another member; repeat it for each\n"
    "  --key-file FILE          the members' shared key, from `smctl keygen`\n"
    "  --once                   configure the fabric, then exit\n"
    "  --observe                only look at a fabric that another SM runs\n"
    "  --import-opensm FILE     make an smd.conf from an opensm.conf, then exit\n"
    "    --output DIR           where to write it; here by default\n"
    "    --accept-loss A[,B]    features of OpenSM to do without\n"
    "  --check                  check the settings and policy files, then exit\n"
    "  --print-config           list every setting; each is also a flag\n"
    "  --simulated              refuse any port that is not ibsim's\n"
    "  --without-store          neither read nor write the state folder\n"
    "  --help, --version\n"
    "\n"
    "Examples:\n"
    "  smd\n"
    "  smd --priority 10 --key-file /etc/smd/key --listen sm1:7470 --peer sm2:7470\n";

enum { FIRST_OPTION = 256 };

struct flag {
    char *name;
    bool *mode;
    const char **text;
    const struct setting *setting; /* without either */
};

struct given {
    const struct flag *flag;
    const char *value;
};

struct parser {
    struct settings *settings;
    VECTOR(struct flag) flags;
    VECTOR(struct option) options;
    VECTOR(struct given) given;
};

static void add_flag(struct parser *parser, const char *name, int argument, struct flag flag)
{
    flag.name = xstrdup(name);
    for (char *underscore = flag.name; (underscore = strchr(underscore, '_'));)
        *underscore = '-';
    PUSH(parser->options,
         (struct option){flag.name, argument, NULL, FIRST_OPTION + (int)parser->flags.count});
    PUSH(parser->flags, flag);
}

static void list_flags(struct parser *parser, struct invocation *invocation)
{
    const struct flag modes[] = {
        {"observe", &invocation->observe},
        {"config", .text = &invocation->config},
        {"import-opensm", .text = &invocation->import_opensm},
        {"output", .text = &invocation->output},
        {"accept-loss", .text = &invocation->accept_loss},
        {"once", &invocation->once},
        {"check", &invocation->check},
        {"simulated", &invocation->simulated},
        {"print-config", &invocation->print_config},
        {"without-store", &invocation->without_store},
        {"help", &invocation->help},
        {"version", &invocation->version},
    };

    for (size_t i = 0; i < COUNT_OF(modes); i++)
        add_flag(parser, modes[i].name, modes[i].text ? required_argument : no_argument, modes[i]);
    EACH_SETTING(setting)
        add_flag(parser, setting->name,
                 setting->type == SETTING_SWITCH ? optional_argument : required_argument,
                 (struct flag){.setting = setting});
    PUSH(parser->options, (struct option){0});
}

static bool explain_unknown(const struct parser *parser, const char *word, struct error *error)
{
    char *name = xasprintf("%.*s", (int)strcspn(word, "="), word);
    const struct option *nearest = parser->options.items;

    EACH(option, parser->options)
        if (option->name && text_distance(name, option->name) < text_distance(name, nearest->name))
            nearest = option;
    fail(error, "cannot use option '%s'; did you mean '--%s'?", name, nearest->name);
    free(name);
    return false;
}

static bool scan(struct parser *parser, int argc, char **argv, struct invocation *invocation,
                 struct error *error)
{
    optind = opterr = 0;
    for (int code; (code = getopt_long(argc, argv, "+:h", parser->options.items, NULL)) != -1;) {
        if (code == ':')
            return fail(error, "%s needs a value", argv[optind - 1]);
        if (code == '?')
            return explain_unknown(parser, argv[optind > 1 ? optind - 1 : 1], error);
        if (code == 'h')
            invocation->help = true;
        else if (parser->flags.items[code - FIRST_OPTION].text)
            *parser->flags.items[code - FIRST_OPTION].text = optarg;
        else if (parser->flags.items[code - FIRST_OPTION].mode)
            *parser->flags.items[code - FIRST_OPTION].mode = true;
        else
            PUSH(parser->given,
                 (struct given){&parser->flags.items[code - FIRST_OPTION], optarg ? optarg : "on"});
    }
    return optind == argc || fail(error, "unexpected argument '%s'", argv[optind]);
}

static int apply(const struct parser *parser, struct invocation *invocation, struct error *error)
{
    if (invocation->help || invocation->version)
        return 0;
    if (!invocation->import_opensm && (invocation->output || invocation->accept_loss)) {
        fail(error, "--output and --accept-loss go with --import-opensm");
        return EXIT_USAGE;
    }
    if (invocation->observe && invocation->once) {
        fail(error, "--observe writes nothing, so it does not go with --once");
        return EXIT_USAGE;
    }
    /* A rehearsal must not pick up the real cluster's peers and state. A file that may be there,
     * in a closed folder, is an error: with no settings smd would take the fabric alone. */
    if (!invocation->config && !invocation->simulated && !invocation->import_opensm &&
        settings_file_may_exist(DEFAULT_CONFIG))
        invocation->config = DEFAULT_CONFIG;
    if (invocation->config && !settings_read_file(parser->settings, invocation->config, error))
        return EXIT_FAILURE;
    EACH(given, parser->given)
        setting_empty(parser->settings, given->flag->setting);
    EACH(given, parser->given)
        if (!setting_assign(parser->settings, given->flag->setting, given->value, error))
            return EXIT_USAGE;
    return 0;
}

int command_line_read(int argc, char **argv, struct settings *settings,
                      struct invocation *invocation, struct error *error)
{
    static pthread_mutex_t getopt_lock = PTHREAD_MUTEX_INITIALIZER;
    struct parser parser = {settings};

    *invocation = (struct invocation){0};
    settings_init(settings);
    list_flags(&parser, invocation);
    pthread_mutex_lock(&getopt_lock);
    bool scanned = scan(&parser, argc, argv, invocation, error);
    pthread_mutex_unlock(&getopt_lock);
    int status = scanned ? apply(&parser, invocation, error) : EXIT_USAGE;
    EACH(flag, parser.flags)
        free(flag->name);
    free(parser.flags.items);
    free(parser.options.items);
    free(parser.given.items);
    return status;
}
