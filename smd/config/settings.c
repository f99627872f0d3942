#include "smd/config/settings.h"

#include <assert.h>

#include "base/text.h"

static struct setting_slot slot_of(const struct setting_group *group, const struct setting *setting)
{
    return (struct setting_slot){setting, (char *)group->values + setting->offset};
}

void setting_empty(struct setting_slot slot)
{
    if (slot.setting->type == SETTING_TEXT || slot.setting->type == SETTING_PATH) {
        free(*(char **)slot.value);
        *(char **)slot.value = NULL;
    } else if (slot.setting->type == SETTING_LIST) {
        text_list *list = slot.value;

        EACH(item, *list)
            free(*item);
        free(list->items);
        *list = (text_list){0};
    }
}

void settings_clear(const struct setting_group *groups)
{
    for (const struct setting_group *group = groups; group->title; group++)
        for (const struct setting *setting = group->table; setting->name; setting++)
            setting_empty(slot_of(group, setting));
}

void settings_reset(const struct setting_group *groups)
{
    struct error error;

    settings_clear(groups);
    for (const struct setting_group *group = groups; group->title; group++)
        for (const struct setting *setting = group->table; setting->name; setting++) {
            bool good = !setting->initial ||
                        setting_assign(slot_of(group, setting), setting->initial, &error);

            assert(good);
        }
}

bool settings_find(const struct setting_group *groups, const char *name, struct setting_slot *slot,
                   struct error *error)
{
    size_t least = SIZE_MAX;
    char wanted[64];

    text_copy(wanted, sizeof(wanted), name);
    for (char *dash = wanted; (dash = strchr(dash, '-'));)
        *dash = '_';
    for (const struct setting_group *group = groups; group->title; group++)
        for (const struct setting *setting = group->table; setting->name; setting++) {
            size_t distance = text_distance(wanted, setting->name);
            size_t length = strlen(setting->name);

            /* A list may be named in the plural. */
            if (setting->type == SETTING_LIST && strncasecmp(wanted, setting->name, length) == 0 &&
                strcasecmp(wanted + length, "s") == 0)
                distance = 0;
            if (distance < least) {
                least = distance;
                *slot = slot_of(group, setting);
            }
        }
    return least == 0 ||
           fail(error, "no setting is called '%s'; did you mean '%s'?", name, slot->setting->name);
}

static bool choose(const char *const *choices, const char *text, unsigned *index,
                   struct error *error)
{
    char all[256] = "";

    for (unsigned i = 0; choices[i]; i++) {
        if (strcasecmp(text, choices[i]) == 0) {
            *index = i;
            return true;
        }
        snprintf(all + strlen(all), sizeof(all) - strlen(all), "%s%s", i ? ", " : "", choices[i]);
    }
    return fail(error, "'%s' is not one of %s", text, all);
}

static bool parse(struct setting_slot slot, const char *text, struct error *error)
{
    static const char *const switches[] = {"false", "true", "off", "on", "no", "yes", NULL};
    const struct setting *setting = slot.setting;
    uint64_t number;
    unsigned index = 0;

    switch (setting->type) {
    case SETTING_NUMBER:
        if (!text_to_number(text, &number) || number < setting->least || number > setting->most)
            return fail(error, "'%s' is not a whole number from %u to %u", text, setting->least,
                        setting->most);
        *(unsigned *)slot.value = (unsigned)number;
        return true;
    case SETTING_GUID:
        return text_to_guid(text, slot.value) ||
               fail(error, "'%s' is not 1 to 16 hex digits", text);
    case SETTING_KEY:
        return text_to_number(text, slot.value) ||
               fail(error, "it is not a 64-bit number, in decimal or after 0x");
    case SETTING_SWITCH:
        if (!choose(switches, text, &index, error))
            return false;
        *(bool *)slot.value = index % 2;
        return true;
    case SETTING_CHOICE:
        return choose(setting->choices, text, slot.value, error);
    case SETTING_LIST:
        PUSH(*(text_list *)slot.value, xstrdup(text));
        return true;
    default:
        setting_empty(slot);
        *(char **)slot.value = *text ? xstrdup(text) : NULL;
        return true;
    }
}

bool setting_assign(struct setting_slot slot, const char *text, struct error *error)
{
    if ((!slot.setting->check || slot.setting->check(text, error)) && parse(slot, text, error))
        return true;
    return fail_within(error, "%s", slot.setting->name);
}
