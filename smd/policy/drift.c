#include "smd/policy/drift.h"

#include "smd/config/policy_settings.h"

static void add_digest(Smd__SettingsNote *note, const char *name, uint64_t digest)
{
    Smd__SettingValue *value = NEW(Smd__SettingValue);

    smd__setting_value__init(value);
    value->name = xstrdup(name);
    value->digest = digest;
    Smd__SettingValues *list = note->digests;
    list->values = xrealloc(list->values, list->n_values + 1, sizeof(Smd__SettingValue *));
    list->values[list->n_values++] = value;
}

static uint64_t digest_file(const char *path, const char *text)
{
    struct blob *blob = blob_copy(text, strlen(text) + 1);
    uint64_t digest = *path ? blob_digest(blob) : 0;

    blob_unref(blob);
    return digest;
}

Smd__SettingsNote *drift_digests(const Smd__PolicyVersion *version)
{
    const Smd__PolicyFiles *files = version->files;
    Smd__SettingsNote empty = SMD__SETTINGS_NOTE__INIT;
    struct settings settings;

    empty.digests = &(Smd__SettingValues)SMD__SETTING_VALUES__INIT;
    Smd__SettingsNote *note = message_copy(&empty.base);
    EACH_VALUE(value, version->settings)
        add_digest(note, (*value)->name, (*value)->digest);
    bool is_readable = policy_files_settings(files, &settings, &(struct error){0});
    EACH_SETTING(setting)
        if (is_readable && setting->type != SETTING_PATH && setting_is_in_policy_files(setting))
            add_digest(note, setting->name, setting_digest(&settings, setting));
    settings_clear(&settings);
    add_digest(note, "partitions", digest_file(files->partitions_path, files->partitions));
    add_digest(note, "qos_policy", digest_file(files->qos_path, files->qos));
    add_digest(note, "root_guid_file", digest_file(files->roots_path, files->roots));
    return note;
}

static void add_name(char ***names, size_t *count, const char *name)
{
    *names = xrealloc(*names, *count + 1, sizeof(char *));
    (*names)[(*count)++] = xstrdup(name);
}

void drift_set_member(Smd__SettingsNote *note, const struct settings *own,
                      const struct settings *running)
{
    while (note->n_not_reloaded)
        free(note->not_reloaded[--note->n_not_reloaded]);
    while (note->n_needs_restart)
        free(note->needs_restart[--note->n_needs_restart]);
    EACH_SETTING(setting) {
        if (setting->owner != OF_MEMBER || setting_is_same(own, running, setting))
            continue;
        if (setting->applies == LIVE)
            add_name(&note->not_reloaded, &note->n_not_reloaded, setting->name);
        else
            add_name(&note->needs_restart, &note->n_needs_restart, setting->name);
    }
}

text_list drift_between(const Smd__SettingsNote *a, const Smd__SettingsNote *b)
{
    text_list names = {0};

    if (!a || !b)
        return names;
    EACH_VALUE(value, a->digests) {
        const Smd__SettingValue *other = setting_value_named(b->digests, (*value)->name);

        if (other && other->digest != (*value)->digest)
            PUSH(names, xstrdup(other->name));
    }
    return names;
}
