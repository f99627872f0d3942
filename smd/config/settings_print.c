#include <inttypes.h>

#include "smd/config/settings.h"

enum { WIDTH = 78 };

union any_value {
    unsigned number;
    uint64_t wide;
    bool on;
    char *text;
    text_list list;
};

static void print_quoted(FILE *out, const char *text)
{
    fputc('"', out);
    for (; text && *text; text++) {
        if ((unsigned char)*text < ' ')
            fprintf(out, "\\x%02x", *text);
        else
            fprintf(out, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    }
    fputc('"', out);
}

static void print_value(FILE *out, const struct setting *setting, const void *value)
{
    switch (setting->type) {
    case SETTING_NUMBER:
        fprintf(out, "%u", *(const unsigned *)value);
        break;
    case SETTING_GUID:
    case SETTING_KEY:
        fprintf(out, "\"0x%016" PRIx64 "\"", *(const uint64_t *)value);
        break;
    case SETTING_SWITCH:
        fputs(*(const bool *)value ? "true" : "false", out);
        break;
    case SETTING_CHOICE:
        print_quoted(out, setting->choices[*(const unsigned *)value]);
        break;
    case SETTING_LIST:
        fputc('[', out);
        EACH(item, *(const text_list *)value) {
            fputs(item == ((const text_list *)value)->items ? "" : ", ", out);
            print_quoted(out, *item);
        }
        fputc(']', out);
        break;
    default:
        print_quoted(out, *(char *const *)value);
    }
}

static char *value_text(const struct setting *setting, const void *value)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    print_value(out, setting, value);
    fclose(out);
    return text;
}

char *setting_as_text(struct setting_slot slot)
{
    char *quoted = value_text(slot.setting, slot.value);

    if (*quoted != '"')
        return quoted;
    char *bare = xasprintf("%.*s", (int)strlen(quoted) - 2, quoted + 1);
    free(quoted);
    return bare;
}

static void print_comment(FILE *out, const char *text)
{
    while (*text) {
        size_t length = strlen(text);
        const char *space = length > WIDTH ? memrchr(text, ' ', WIDTH) : NULL;

        length = space ? (size_t)(space - text) : length;
        fprintf(out, "# %.*s\n", (int)length, text);
        text += length + (space != NULL);
    }
}

static char *default_text(const struct setting *setting)
{
    union any_value initial = {.list = {0}};
    struct setting_slot slot = {setting, &initial};
    struct error unused;

    if (setting->initial)
        setting_assign(slot, setting->initial, &unused);
    char *text = value_text(setting, &initial);
    setting_empty(slot);
    return text;
}

static void print_setting(FILE *out, const struct setting *setting, const void *value)
{
    char *usual = default_text(setting), *actual = value_text(setting, value);

    fputc('\n', out);
    print_comment(out, setting->meaning);
    if (setting->type == SETTING_NUMBER)
        fprintf(out, "# From %u to %u.\n", setting->least, setting->most);
    fprintf(out, "#%s = %s;\n", setting->name, usual);
    if (strcmp(usual, actual) != 0 && setting->type == SETTING_KEY)
        fprintf(out, "# %s is set, and is not shown.\n", setting->name);
    else if (strcmp(usual, actual) != 0)
        fprintf(out, "%s = %s;\n", setting->name, actual);
    free(usual);
    free(actual);
}

void settings_print(const struct setting_group *groups, FILE *out)
{
    for (const struct setting_group *group = groups; group->title; group++) {
        fprintf(out, "%s## %s\n", group == groups ? "" : "\n\n", group->title);
        for (const struct setting *setting = group->table; setting->name; setting++)
            print_setting(out, setting, (const char *)group->values + setting->offset);
    }
}

char *settings_changes(const struct setting_group *groups, bool whole)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    for (const struct setting_group *group = groups; group->title; group++)
        for (const struct setting *setting = group->table; setting->name; setting++) {
            char *usual = default_text(setting);
            char *actual = value_text(setting, (const char *)group->values + setting->offset);

            if (strcmp(usual, actual) != 0 &&
                (whole || (setting->type != SETTING_KEY && setting->type != SETTING_PATH)))
                fprintf(out, "%s = %s;\n", setting->name, actual);
            free(usual);
            free(actual);
        }
    fclose(out);
    return text;
}
