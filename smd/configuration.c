#include "smd/configuration.h"

#include <pthread.h>

#include "fabric/guid_files.h"
#include "smd/config/settings.h"
#include "smd/policy/source.h"

int configuration_read(struct configuration *into, int argument_count, char **arguments,
                       struct error *error)
{
    static pthread_mutex_t getopt_lock = PTHREAD_MUTEX_INITIALIZER;

    into->argument_count = argument_count;
    into->arguments = arguments;
    PUSH(into->groups, (struct setting_group){"The process", daemon_setting_table, &into->daemon});
    member_list_settings(&into->member, &into->groups);
    PUSH(into->groups, (struct setting_group){"HTTP", web_setting_table, &into->web});
    PUSH(into->groups, (struct setting_group){0});
    pthread_mutex_lock(&getopt_lock);
    int status =
        command_line_read(argument_count, arguments, into->groups.items, &into->invocation, error);
    pthread_mutex_unlock(&getopt_lock);
    return status;
}

void configuration_clear(struct configuration *config)
{
    settings_clear(config->groups.items);
    free(config->groups.items);
    free(config->own_settings);
    free(config->member.policy.first_lids.items);
}

static char *describe_own_settings(const struct configuration *config)
{
    setting_groups own = {0};

    EACH(group, config->groups)
        if (group->table != policy_setting_table)
            PUSH(own, *group);
    char *text = settings_changes(own.items, true);
    free(own.items);
    return text;
}

static Smd__PolicyFiles *read_policy_again(void *context, text_list *notes, struct error *error)
{
    const struct configuration *config = context;
    struct configuration fresh = {0};
    Smd__PolicyFiles *files = NULL;

    if (configuration_read(&fresh, config->argument_count, config->arguments, error) == 0) {
        char *settings = describe_own_settings(&fresh);

        if (strcmp(settings, config->own_settings) != 0)
            PUSH(*notes, xstrdup("settings outside the policy have changed too, and those take "
                                 "effect only when this member restarts"));
        free(settings);
        files = policy_files_read(&fresh.member.policy, error);
    }
    configuration_clear(&fresh);
    return files;
}

bool configuration_finish(struct configuration *config, struct error *error)
{
    struct daemon_settings *daemon = &config->daemon;
    struct policy_settings *policy = &config->member.policy;

    config->own_settings = describe_own_settings(config);
    EACH(peer, daemon->peers)
        policy->has_peers |= !daemon->listen || strcmp(*peer, daemon->listen) != 0;
    policy->observe = config->invocation.observe;
    policy->has_peers &= !policy->observe;
    config->member.cluster.has_peers = daemon->listen || daemon->peers.count;
    policy->read_again = read_policy_again;
    policy->reader_context = config;
    return daemon_settings_finish(daemon, config->invocation.simulated, error) &&
           cluster_settings_finish(&config->member.cluster, error) &&
           telemetry_settings_check(&config->member.telemetry, error) &&
           web_settings_check(&config->web, error) &&
           (!daemon->guid2lid || guid2lid_read(daemon->guid2lid, &policy->first_lids, error));
}

bool configuration_check_policy(const struct configuration *config, struct error *error)
{
    Smd__PolicyFiles *files = policy_files_read(&config->member.policy, error);
    text_list warnings = {0};
    bool good = files && policy_files_check(files, config->daemon.guid, &warnings, error);

    EACH(warning, warnings) {
        fprintf(stderr, "smd: warning: %s\n", *warning);
        free(*warning);
    }
    free(warnings.items);
    message_free(files);
    return good;
}
