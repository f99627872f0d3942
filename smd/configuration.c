#include "smd/configuration.h"

#include "fabric/guid_files.h"
#include "smd/policy/source.h"
#include "smd/web/access.h"

int configuration_read(struct configuration *into, int argument_count, char **arguments,
                       struct error *error)
{
    into->argument_count = argument_count;
    into->arguments = arguments;
    int status =
        command_line_read(argument_count, arguments, &into->settings, &into->invocation, error);
    into->settings.observe = into->invocation.observe;
    return status;
}

static bool read_again(void *context, struct settings *into, struct error *error)
{
    const struct configuration *config = context;
    struct configuration fresh;
    bool good = configuration_read(&fresh, config->argument_count, config->arguments, error) == 0 &&
                settings_finish(&fresh.settings, fresh.invocation.simulated, error);

    *into = fresh.settings;
    into->read_again = read_again;
    into->reader_context = context;
    return good;
}

static bool check_files(struct settings *settings, struct error *error)
{
    struct access *access = NULL;

    settings_read_files(settings, NULL);
    bool good = settings_check_files(settings, error) &&
                (!settings->http || (access = access_new(settings, error)));
    access_free(access);
    return good;
}

bool configuration_finish(struct configuration *config, struct error *error)
{
    struct settings *settings = &config->settings;

    settings->read_again = read_again;
    settings->reader_context = config;
    return settings_finish(settings, config->invocation.simulated, error) &&
           check_files(settings, error) &&
           (!settings->guid2lid || guid2lid_read(settings->guid2lid, &settings->first_lids, error));
}

bool configuration_check_policy(const struct configuration *config, struct error *error)
{
    Smd__PolicyFiles *files = policy_files_read(&config->settings, error);
    text_list warnings = {0};
    bool good = files && policy_files_check(files, config->settings.guid, &warnings, error);

    EACH(warning, warnings)
        fprintf(stderr, "smd: warning: %s\n", *warning);
    text_list_clear(&warnings);
    message_free(files);
    return good;
}
