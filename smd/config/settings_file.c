/* smd.conf, in libconfig's syntax. */
#include <ctype.h>
#include <libgen.h>

#include <libconfig.h>

#include "base/text.h"
#include "smd/config/settings.h"

enum { FILE_LIMIT = 1 << 20 };

struct source {
    const char *path;
    const char *text;
};

static const char *line_start(const char *text, unsigned line)
{
    for (const char *end; line > 1 && (end = strchr(text, '\n')); line--)
        text = end + 1;
    return text;
}

/* libconfig 1.5 silently cuts a number without an L to 32 bits, which would turn a GUID or a key
 * into another. So the digits are taken from the file itself. */
static char *number_as_typed(const struct source *source, const config_setting_t *entry)
{
    const char *name = config_setting_name(entry);
    const char *line = line_start(source->text, config_setting_source_line(entry));

    for (const char *at = line; name && (at = strstr(at, name)); at++) {
        const char *value = at + strlen(name);
        size_t gap = strspn(value, " \t\n=:");

        if ((at > line && (isalnum((unsigned char)at[-1]) || strchr("_-", at[-1]))) ||
            strcspn(value, "=:") >= gap)
            continue;
        return xasprintf("%.*s", (int)strspn(value + gap, "-+.xX0123456789abcdefABCDEF"),
                         value + gap);
    }
    return NULL;
}

static char *beside_file(const struct source *source, const char *path)
{
    char *file = xstrdup(source->path);
    char *joined = !*path || *path == '/' ? xstrdup(path) : xasprintf("%s/%s", dirname(file), path);

    free(file);
    return joined;
}

static bool assign_scalar(const struct source *source, const config_setting_t *entry,
                          struct setting_slot slot, struct error *error)
{
    const char *string = config_setting_get_string(entry);
    char *text = NULL;

    if (string)
        text = slot.setting->type == SETTING_PATH ? beside_file(source, string) : xstrdup(string);
    else if (config_setting_type(entry) == CONFIG_TYPE_BOOL)
        text = xstrdup(config_setting_get_bool(entry) ? "true" : "false");
    else if (config_setting_is_number(entry))
        text = number_as_typed(source, entry);
    bool good = text ? setting_assign(slot, text, error)
                     : fail(error, "%s takes %s", slot.setting->name,
                            slot.setting->type == SETTING_LIST ? "texts in quotes" : "one value");
    free(text);
    return good;
}

static bool assign_entry(const struct source *source, const config_setting_t *entry,
                         struct setting_slot slot, struct error *error)
{
    if (slot.setting->type != SETTING_LIST || !config_setting_is_aggregate(entry))
        return assign_scalar(source, entry, slot, error);
    for (int i = 0; i < config_setting_length(entry); i++)
        if (!assign_scalar(source, config_setting_get_elem(entry, (unsigned)i), slot, error))
            return false;
    return true;
}

static bool assign_all(const struct setting_group *groups, const struct source *source,
                       const config_setting_t *root, struct error *error)
{
    VECTOR(const struct setting *) seen = {0};
    bool good = true;

    for (int i = 0; good && i < config_setting_length(root); i++) {
        const config_setting_t *entry = config_setting_get_elem(root, (unsigned)i);
        struct setting_slot slot;

        good = settings_find(groups, config_setting_name(entry), &slot, error);
        EACH(earlier, seen)
            if (good && *earlier == slot.setting)
                good = fail(error, "%s is set twice", slot.setting->name);
        PUSH(seen, slot.setting);
        if (!good || !assign_entry(source, entry, slot, error))
            good = fail_within(error, "%s:%u", source->path, config_setting_source_line(entry));
    }
    free(seen.items);
    return good;
}

static bool refuse_includes(const struct source *source, struct error *error)
{
    unsigned number = 1;

    for (const char *line = source->text; line; number++) {
        if (strncmp(line + strspn(line, " \t"), "@include", 8) == 0)
            return fail(error, "%s:%u: @include is not supported", source->path, number);
        line = strchr(line, '\n');
        line = line ? line + 1 : NULL;
    }
    return true;
}

bool settings_read_text(const struct setting_group *groups, const char *path, const char *raw,
                        struct error *error)
{
    config_t config;
    /* A comment on the last line needs its newline. */
    char *text = xasprintf("%s\n", raw);
    struct source source = {path, text};
    config_init(&config);
    bool good = refuse_includes(&source, error);
    if (good && !config_read_string(&config, text))
        good = fail(error, "%s:%d: %s; settings look like: name = \"text\"; priority = 5;", path,
                    config_error_line(&config), config_error_text(&config));
    good = good && assign_all(groups, &source, config_root_setting(&config), error);
    config_destroy(&config);
    free(text);
    return good;
}

bool settings_read_file(const struct setting_group *groups, const char *path, struct error *error)
{
    char *text = text_read_file(path, FILE_LIMIT, error);
    bool good = text && settings_read_text(groups, path, text, error);

    free(text);
    return good;
}
