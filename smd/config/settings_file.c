/* smd.conf and the files of conf.d, in libconfig's syntax. */
#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <libgen.h>
#include <unistd.h>

#include <libconfig.h>

#include "smd/config/settings.h"

enum { FILE_LIMIT = 1 << 20 };

/* Past the comment, text in quotes, name or sign that starts there, as libconfig's scanner.l cuts
 * them. NULL for a comment or a text that never ends. */
static const char *skip_token(const char *at)
{
    if (*at == '#' || strncmp(at, "//", 2) == 0)
        return strchrnul(at, '\n');
    if (strncmp(at, "/*", 2) == 0)
        return (at = strstr(at + 2, "*/")) ? at + 2 : NULL;
    if (*at == '"') {
        for (at++; *at && *at != '"'; at++)
            at += at[0] == '\\' && at[1];
        return *at ? at + 1 : NULL;
    }
    bool is_name = isalpha((unsigned char)*at++);
    while (is_name && (isalnum((unsigned char)*at) || *at == '_' || *at == '-'))
        at++;
    return at;
}

/* libconfig 1.5 silently cuts a number without an L to 32 bits, which would turn a GUID or a key
 * into another. So it is given each number in quotes. It also drops all that follows a comment or a
 * text that is never closed, and would follow an @include; those are refused. */
static bool quote_numbers(FILE *out, const char *path, const char *text, struct error *error)
{
    unsigned line = 1;

    for (const char *at = text, *end; *at; at = end) {
        if (strchr("-+.0123456789", *at)) {
            end = at + strspn(at, "-+.xX0123456789abcdefABCDEF");
            fprintf(out, "\"%.*s\"", (int)(end - at), at);
            end += strspn(end, "L");
            continue;
        }
        if (strncmp(at, "@include", strlen("@include")) == 0)
            return fail(error, "%s:%u: @include is not supported", path, line);
        if (!isascii(*at))
            return fail(error,
                        "%s:%u: a character that is not ASCII stands outside quotes; retype any "
                        "no-break space or curly quote",
                        path, line);
        if (!(end = skip_token(at)))
            return fail(error, "%s:%u: the %s that starts here is never closed", path, line,
                        *at == '"' ? "text in quotes" : "comment");
        for (; at < end; at++)
            line += fputc(*at, out) == '\n';
    }
    return true;
}

static bool parse(config_t *config, const char *path, const char *text, struct error *error)
{
    config_init(config);
    if (config_read_string(config, text))
        return true;
    fail(error, "%s:%d: %s; settings look like: name = \"text\"; priority = 5;", path,
         config_error_line(config), config_error_text(config));
    config_destroy(config);
    return false;
}

/* The syntax is judged as it was typed: in quotes, `lmc = 1 2` would be one text. */
static bool parse_with_numbers_quoted(config_t *config, const char *path, const char *text,
                                      struct error *error)
{
    char *quoted = NULL;
    size_t size;
    FILE *out = open_memstream(&quoted, &size);
    bool good = quote_numbers(out, path, text, error) && parse(config, path, text, error);

    fclose(out);
    if (good)
        config_destroy(config);
    good = good && parse(config, path, quoted, error);
    free(quoted);
    return good;
}

static char *beside_file(const char *file, const char *path)
{
    char *copy = xstrdup(file);
    char *joined = !*path || *path == '/' ? xstrdup(path) : xasprintf("%s/%s", dirname(copy), path);

    free(copy);
    return joined;
}

static bool assign_scalar(struct settings *settings, const struct setting *setting,
                          const char *path, const config_setting_t *entry, struct error *error)
{
    const char *string = config_setting_get_string(entry);

    if (config_setting_type(entry) == CONFIG_TYPE_BOOL)
        string = config_setting_get_bool(entry) ? "true" : "false";
    if (!string)
        return fail(error, "%s takes %s", setting->name,
                    setting->type == SETTING_LIST ? "texts in quotes" : "one value");
    bool is_path = setting->type == SETTING_PATH || setting->type == SETTING_FILE;
    char *text = is_path ? beside_file(path, string) : xstrdup(string);
    bool good = setting_assign(settings, setting, text, error);
    free(text);
    return good;
}

static bool assign_entry(struct settings *settings, const struct setting *setting, const char *path,
                         const config_setting_t *entry, struct error *error)
{
    setting_empty(settings, setting);
    if (setting->type != SETTING_LIST || !config_setting_is_aggregate(entry))
        return assign_scalar(settings, setting, path, entry, error);
    for (unsigned i = 0; i < (unsigned)config_setting_length(entry); i++)
        if (!assign_scalar(settings, setting, path, config_setting_get_elem(entry, i), error))
            return false;
    return true;
}

static bool assign_all(struct settings *settings, const char *path, const config_setting_t *root,
                       struct error *error)
{
    VECTOR(const struct setting *) seen = {0};
    bool good = true;

    for (int i = 0; good && i < config_setting_length(root); i++) {
        const config_setting_t *entry = config_setting_get_elem(root, (unsigned)i);
        const struct setting *setting = setting_find(config_setting_name(entry), error);

        good = setting;
        EACH(earlier, seen)
            if (good && *earlier == setting)
                good = fail(error, "%s is set twice", setting->name);
        PUSH(seen, setting);
        if (!good || !assign_entry(settings, setting, path, entry, error))
            good = fail_within(error, "%s:%u", path, config_setting_source_line(entry));
    }
    free(seen.items);
    return good;
}

bool settings_read_text(struct settings *settings, const char *path, const char *text,
                        struct error *error)
{
    config_t config;
    /* A comment on the last line needs its newline. */
    char *lines = xasprintf("%s\n", text);
    bool good = parse_with_numbers_quoted(&config, path, lines, error);

    free(lines);
    if (!good)
        return false;
    good = assign_all(settings, path, config_root_setting(&config), error);
    config_destroy(&config);
    return good;
}

static bool read_one_file(struct settings *settings, const char *path, struct error *error)
{
    char *text = text_read_file(path, FILE_LIMIT, error);
    bool good = text && settings_read_text(settings, path, text, error);

    free(text);
    return good;
}

/* A host with several fabrics has a file for each in one folder, and those must share nothing. */
static char *folder_of_additions(const char *path)
{
    const char *slash = strrchr(path, '/');

    return strcmp(slash ? slash + 1 : path, "smd.conf") == 0 ? beside_file(path, "conf.d")
                                                             : xasprintf("%s.d", path);
}

/* What editors and package managers leave behind is hidden, or has another ending. */
static int is_addition(const struct dirent *entry)
{
    const char *ending = strrchr(entry->d_name, '.');

    return entry->d_name[0] != '.' && ending && strcasecmp(ending, ".conf") == 0;
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool read_additions(struct settings *settings, const char *folder, struct error *error)
{
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_addition, by_name);
    bool good =
        count >= 0 || errno == ENOENT || fail(error, "cannot read %s: %s", folder, strerror(errno));

    for (int i = 0; i < count; i++) {
        char *path = xasprintf("%s/%s", folder, entries[i]->d_name);

        good = good && read_one_file(settings, path, error);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return good;
}

static bool may_exist(const char *path)
{
    return access(path, F_OK) == 0 || errno != ENOENT;
}

bool settings_file_may_exist(const char *path)
{
    char *folder = folder_of_additions(path);
    bool found = may_exist(path) || may_exist(folder);

    free(folder);
    return found;
}

bool settings_read_file(struct settings *settings, const char *path, struct error *error)
{
    char *folder = folder_of_additions(path);
    bool has_only_folder = !may_exist(path) && may_exist(folder);
    bool good = (has_only_folder || read_one_file(settings, path, error)) &&
                read_additions(settings, folder, error);

    free(folder);
    return good;
}
