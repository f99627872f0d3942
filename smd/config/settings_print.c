/* Settings as lines of smd.conf, and the manual that --print-config makes of them. */
#include "smd/config/settings.h"

enum { WIDTH = 78 };

static void print_quoted(FILE *out, const char *text)
{
    fputc('"', out);
    for (; *text; text++) {
        if ((unsigned char)*text < ' ')
            fprintf(out, "\\x%02x", *text);
        else
            fprintf(out, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
    }
    fputc('"', out);
}

void setting_print_value(FILE *out, enum setting_type type, text_list texts)
{
    fputs(type == SETTING_LIST ? "[" : "", out);
    EACH(text, texts) {
        fputs(text == texts.items ? "" : ", ", out);
        if (type == SETTING_NUMBER || type == SETTING_SWITCH)
            fputs(*text, out);
        else
            print_quoted(out, *text);
    }
    fputs(type == SETTING_LIST ? "]" : "", out);
}

void setting_print_line(FILE *out, const struct settings *settings, const struct setting *setting)
{
    text_list texts = setting_texts(settings, setting);

    fprintf(out, "%s = ", setting->name);
    setting_print_value(out, setting->type, texts);
    fputs(";\n", out);
    text_list_clear(&texts);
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

static void print_setting(FILE *out, const struct settings *settings, const struct settings *usual,
                          const struct setting *setting)
{
    fputc('\n', out);
    print_comment(out, setting->meaning);
    if (setting->type == SETTING_NUMBER)
        fprintf(out, "# From %u to %u.\n", setting->least, setting->most);
    fprintf(out, "# %s; a change applies %s.\n#",
            setting->owner == OF_MEMBER ? "This member's" : "The cluster's",
            setting->applies == LIVE ? "at `smctl reload`" : "at a restart");
    setting_print_line(out, usual, setting);
    if (setting_is_same(settings, usual, setting))
        return;
    if (setting->type == SETTING_KEY)
        fprintf(out, "# %s is set, and is not shown.\n", setting->name);
    else
        setting_print_line(out, settings, setting);
}

void settings_print(FILE *out, const struct settings *settings)
{
    /* NULL stands for the next row of the table. */
    static const char *const outline[] = {
#define SECTION(title) title,
#define SETTING(...) NULL,
#include "smd/config/settings.def"
    };
    const struct setting *setting = setting_table;
    struct settings usual;

    settings_init(&usual);
    for (size_t i = 0; i < COUNT_OF(outline); i++)
        if (outline[i])
            fprintf(out, "%s## %s\n", i ? "\n\n" : "", outline[i]);
        else
            print_setting(out, settings, &usual, setting++);
    settings_clear(&usual);
}
