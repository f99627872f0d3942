#include "smd/config/cluster_settings.h"

#include "base/framing.h"
#include "smd/config/policy_settings.h"

/* Every version of the policy carries the contents, and must fit in a frame of the stream. */
enum { LARGEST_CONTENT = 4 << 20 };

typedef VECTOR(Smd__SettingValue *) value_list;

static bool travels(const struct setting *setting)
{
    return setting->owner == OF_CLUSTER && !setting_is_in_policy_files(setting);
}

static struct setting_file *file_of(const struct settings *settings, const struct setting *setting)
{
    return setting->type == SETTING_FILE ? setting_field(settings, setting) : NULL;
}

uint64_t setting_digest(const struct settings *settings, const struct setting *setting)
{
    Smd__SettingValue value = SMD__SETTING_VALUE__INIT;

    if (setting->type == SETTING_FILE)
        return file_of(settings, setting)->digest;
    text_list texts = setting_texts(settings, setting);
    value.name = (char *)setting->name;
    value.texts = texts.items;
    value.n_texts = texts.count;
    uint64_t digest = message_digest(&value.base);
    text_list_clear(&texts);
    return digest;
}

bool setting_has_say(const struct settings *settings, const struct setting *setting)
{
    const struct setting_file *file = file_of(settings, setting);

    if (file && file->path)
        return file->content;
    return !setting->is_used || setting->is_used(settings);
}

static Smd__SettingValue *value_of(const struct settings *settings, const struct setting *setting)
{
    Smd__SettingValue *value = NEW(Smd__SettingValue);
    const struct setting_file *file = file_of(settings, setting);
    text_list texts = setting_texts(settings, setting);

    smd__setting_value__init(value);
    value->name = xstrdup(setting->name);
    value->texts = texts.items;
    value->n_texts = texts.count;
    value->digest = file ? file->digest : message_digest(&value->base);
    value->is_default = setting_is_default(settings, setting);
    if (file && file->content && !(value->is_too_large = file->content->size > LARGEST_CONTENT))
        value->content =
            bytes_field(xmemdup(file->content->bytes, file->content->size), file->content->size);
    return value;
}

/* Copies the values, and frees the vector. */
static Smd__SettingValues *finish(value_list values)
{
    Smd__SettingValues list = SMD__SETTING_VALUES__INIT;

    list.values = values.items;
    list.n_values = values.count;
    Smd__SettingValues *copy = message_copy(&list.base);
    free(values.items);
    return copy;
}

static Smd__SettingValues *collect(const struct settings *settings, bool with_unset_secrets)
{
    Smd__SettingValues *list = NEW(Smd__SettingValues);
    value_list values = {0};

    EACH_SETTING(setting)
        if (travels(setting) && setting_has_say(settings, setting) &&
            (with_unset_secrets || !setting->is_secret || !setting_is_default(settings, setting)))
            PUSH(values, value_of(settings, setting));
    smd__setting_values__init(list);
    list->values = values.items;
    list->n_values = values.count;
    return list;
}

Smd__SettingValues *setting_values_of(const struct settings *settings)
{
    return collect(settings, true);
}

Smd__SettingValues *setting_values_unasked(const struct settings *settings)
{
    return collect(settings, false);
}

const Smd__SettingValue *setting_value_named(const Smd__SettingValues *list, const char *name)
{
    EACH_VALUE(value, list)
        if (*(*value)->name == *name && strcmp((*value)->name, name) == 0)
            return *value;
    return NULL;
}

static Smd__SettingValues *merge(const Smd__SettingValues *under, const Smd__SettingValues *over,
                                 bool secrets_stay)
{
    value_list values = {0};

    EACH_VALUE(old, under) {
        const Smd__SettingValue *new = setting_value_named(over, (*old)->name);
        const struct setting *setting = setting_named((*old)->name);
        bool stays = !new || (secrets_stay && setting && setting->is_secret);

        PUSH(values, stays ? *old : (Smd__SettingValue *)new);
    }
    EACH_VALUE(new, over)
        if (!setting_value_named(under, (*new)->name))
            PUSH(values, *new);
    return finish(values);
}

Smd__SettingValues *setting_values_merge(const Smd__SettingValues *under,
                                         const Smd__SettingValues *over)
{
    return merge(under, over, false);
}

Smd__SettingValues *setting_values_roll_back(const Smd__SettingValues *now,
                                             const Smd__SettingValues *then)
{
    return merge(now, then, true);
}

bool setting_values_agree(const Smd__SettingValues *a, const Smd__SettingValues *b)
{
    EACH_VALUE(value, a) {
        const Smd__SettingValue *other = setting_value_named(b, (*value)->name);

        if (other && other->digest != (*value)->digest)
            return false;
    }
    return true;
}

bool setting_values_cover(const Smd__SettingValues *list, const Smd__SettingValues *others)
{
    EACH_VALUE(value, others)
        if (!setting_value_named(list, (*value)->name))
            return false;
    return true;
}

bool setting_values_are_default(const Smd__SettingValues *list)
{
    EACH_VALUE(value, list)
        if (!(*value)->is_default)
            return false;
    return true;
}

char *setting_value_text(const Smd__SettingValue *value)
{
    const struct setting *setting = setting_named(value->name);
    char *text = NULL;
    size_t size;

    if (setting && setting->type == SETTING_KEY)
        return xstrdup(value->is_default ? "none" : "a key, not shown");
    FILE *out = open_memstream(&text, &size);

    setting_print_value(out, setting ? setting->type : SETTING_LIST,
                        (text_list){.items = value->texts, .count = value->n_texts});
    fclose(out);
    return text;
}

static bool take_content(const Smd__SettingValue *value, struct setting_file *file,
                         const struct setting_file *own)
{
    if (value->is_too_large && own->digest != value->digest) {
        file->problem = xasprintf("%s is too large to travel, and this member has no copy of the "
                                  "one in force",
                                  value->name);
        return false;
    }
    file->digest = value->digest;
    if (value->digest)
        file->content = value->is_too_large ? blob_ref(own->content)
                                            : blob_copy(value->content.data, value->content.len);
    return true;
}

/* A later release may allow a value that this one does not. The old value then stays. */
static bool apply(const Smd__SettingValue *value, const struct setting *setting,
                  struct settings *settings, const struct settings *own)
{
    struct settings parsed = {0};
    bool good = value->n_texts == 1 || setting->type == SETTING_LIST;

    for (size_t i = 0; good && i < value->n_texts; i++)
        good = setting_assign(&parsed, setting, value->texts[i], &(struct error){0});
    if (good)
        setting_copy(settings, &parsed, setting);
    setting_empty(&parsed, setting);
    return good && (setting->type != SETTING_FILE ||
                    take_content(value, file_of(settings, setting), file_of(own, setting)));
}

bool setting_values_apply(const Smd__SettingValues *list, struct settings *settings,
                          const struct settings *own, text_list *unusable)
{
    bool changed = false;

    EACH_VALUE(value, list) {
        const struct setting *setting = setting_named((*value)->name);

        if (!setting || !travels(setting)) {
            if (!(*value)->is_default)
                PUSH(*unusable, xstrdup((*value)->name));
            continue;
        }
        uint64_t before = setting_digest(settings, setting);
        if (before == (*value)->digest)
            continue;
        if (!apply(*value, setting, settings, own))
            PUSH(*unusable, xstrdup(setting->name));
        changed |= setting_digest(settings, setting) != before;
    }
    return changed;
}
