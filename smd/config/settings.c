#include "smd/config/settings.h"

#include <assert.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/address.h"
#include "base/log.h"
#include "base/version.h"
#include "fabric/groups.h"
#include "fabric/lfts_file.h"
#include "fabric/node_names.h"
#include "fabric/prefix_routes.h"
#include "routing/routing.h"
#include "smd/config/congestion_settings.h"
#include "smd/config/http_files.h"
#include "smd/config/qos_settings.h"
#include "smd/config/setting_checks.h"
#include "smd/config/webhooks_file.h"

static const char *const enforcement_names[] = {"off", "in", "out", "both", NULL};

const struct setting setting_table[] = {
#define RANGE(from, to) .least = (from), .most = (to)
#define SECTION(title)
#define SETTING(name, type, ...)                                                                   \
    {#name, SETTING_##type, offsetof(struct settings, name), __VA_ARGS__},
#include "smd/config/settings.def"
    {0},
};

#undef SETTING
#define SETTING(name, type, initial, owner, applies, ...)                                          \
    static_assert((owner) == OF_MEMBER || (applies) == LIVE,                                       \
                  #name " would depend on when the master was started");
#include "smd/config/settings.def"

/* So a file's field can be read and written as a path's. */
static_assert(offsetof(struct setting_file, path) == 0, "the path comes first");

static void clear_file(struct setting_file *file)
{
    free(file->path);
    blob_unref(file->content);
    free(file->problem);
    *file = (struct setting_file){0};
}

void setting_empty(struct settings *settings, const struct setting *setting)
{
    void *field = setting_field(settings, setting);

    if (setting->type == SETTING_TEXT || setting->type == SETTING_PATH) {
        free(*(char **)field);
        *(char **)field = NULL;
    } else if (setting->type == SETTING_FILE) {
        clear_file(field);
    } else if (setting->type == SETTING_LIST) {
        text_list_clear(field);
    }
}

void settings_clear(struct settings *settings)
{
    EACH_SETTING(setting)
        setting_empty(settings, setting);
    free(settings->first_lids.items);
    settings->first_lids = (lid_book){0};
}

const struct setting *setting_named(const char *name)
{
    EACH_SETTING(setting)
        if (*setting->name == *name && strcmp(setting->name, name) == 0)
            return setting;
    return NULL;
}

const struct setting *setting_find(const char *name, struct error *error)
{
    const struct setting *nearest = setting_table;
    size_t least = SIZE_MAX;
    char wanted[64];

    text_copy(wanted, sizeof(wanted), name);
    for (char *dash = wanted; (dash = strchr(dash, '-'));)
        *dash = '_';
    const struct setting *exact = setting_named(wanted);
    if (exact)
        return exact;
    EACH_SETTING(setting) {
        size_t distance = text_distance(wanted, setting->name);
        size_t length = strlen(setting->name);

        /* A list may be named in the plural. */
        if (setting->type == SETTING_LIST && strncasecmp(wanted, setting->name, length) == 0 &&
            strcasecmp(wanted + length, "s") == 0)
            distance = 0;
        if (distance < least) {
            least = distance;
            nearest = setting;
        }
    }
    if (least)
        fail(error, "no setting is called '%s'; did you mean '%s'?", name, nearest->name);
    return least ? NULL : nearest;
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

static bool parse(struct settings *settings, const struct setting *setting, const char *text,
                  struct error *error)
{
    static const char *const switches[] = {"false", "true", "off", "on", "no", "yes", NULL};
    void *field = setting_field(settings, setting);
    uint64_t number;
    unsigned index = 0;

    switch (setting->type) {
    case SETTING_NUMBER:
        if (!text_to_number(text, &number) || number < setting->least || number > setting->most)
            return fail(error, "'%s' is not a whole number from %u to %u", text, setting->least,
                        setting->most);
        *(unsigned *)field = (unsigned)number;
        return true;
    case SETTING_GUID:
        return text_to_guid(text, field) || fail(error, "'%s' is not 1 to 16 hex digits", text);
    case SETTING_KEY:
        return text_to_number(text, field) ||
               fail(error, "it is not a 64-bit number, in decimal or after 0x");
    case SETTING_SWITCH:
        if (!choose(switches, text, &index, error))
            return false;
        *(bool *)field = index % 2;
        return true;
    case SETTING_CHOICE:
        return choose(setting->choices, text, field, error);
    case SETTING_LIST:
        PUSH(*(text_list *)field, xstrdup(text));
        return true;
    default:
        setting_empty(settings, setting);
        *(char **)field = *text ? xstrdup(text) : NULL;
        return true;
    }
}

bool setting_assign(struct settings *settings, const struct setting *setting, const char *text,
                    struct error *error)
{
    if ((!setting->check || setting->check(text, error)) && parse(settings, setting, text, error))
        return true;
    return fail_within(error, "%s", setting->name);
}

bool settings_set(struct settings *settings, const char *name, const char *text,
                  struct error *error)
{
    const struct setting *setting = setting_find(name, error);

    return setting && setting_assign(settings, setting, text, error);
}

static void assign_default(struct settings *settings, const struct setting *setting)
{
    bool good = !setting->initial || parse(settings, setting, setting->initial, &(struct error){0});

    assert(good);
}

void settings_init(struct settings *settings)
{
    *settings = (struct settings){0};
    EACH_SETTING(setting)
        assign_default(settings, setting);
}

static char *scalar_text(const struct setting *setting, const void *field)
{
    switch (setting->type) {
    case SETTING_NUMBER:
        return xasprintf("%u", *(const unsigned *)field);
    case SETTING_GUID:
    case SETTING_KEY:
        return xasprintf("0x%016" PRIx64, *(const uint64_t *)field);
    case SETTING_SWITCH:
        return xstrdup(*(const bool *)field ? "true" : "false");
    case SETTING_CHOICE:
        return xstrdup(setting->choices[*(const unsigned *)field]);
    default:
        return xstrdup(*(char *const *)field ?: "");
    }
}

text_list setting_texts(const struct settings *settings, const struct setting *setting)
{
    const void *field = setting_field(settings, setting);
    text_list texts = {0};

    if (setting->type != SETTING_LIST) {
        PUSH(texts, scalar_text(setting, field));
        return texts;
    }
    EACH(item, *(const text_list *)field)
        PUSH(texts, xstrdup(*item));
    return texts;
}

static void copy_contents(struct setting_file *to, const struct setting_file *from)
{
    to->content = from->content ? blob_ref(from->content) : NULL;
    to->digest = from->digest;
    to->problem = from->problem ? xstrdup(from->problem) : NULL;
    to->status = from->status;
}

/* 0 for a type that owns memory. */
static size_t plain_size(const struct setting *setting)
{
    switch (setting->type) {
    case SETTING_NUMBER:
    case SETTING_CHOICE:
        return sizeof(unsigned);
    case SETTING_GUID:
    case SETTING_KEY:
        return sizeof(uint64_t);
    case SETTING_SWITCH:
        return sizeof(bool);
    default:
        return 0;
    }
}

void setting_copy(struct settings *to, const struct settings *from, const struct setting *setting)
{
    if (plain_size(setting)) {
        memmove(setting_field(to, setting), setting_field(from, setting), plain_size(setting));
        return;
    }
    text_list texts = setting_texts(from, setting);

    setting_empty(to, setting);
    EACH(text, texts)
        parse(to, setting, *text, &(struct error){0});
    text_list_clear(&texts);
    if (setting->type == SETTING_FILE)
        copy_contents(setting_field(to, setting), setting_field(from, setting));
}

void settings_copy(struct settings *to, const struct settings *from)
{
    *to = (struct settings){.has_stream = from->has_stream,
                            .has_peers = from->has_peers,
                            .observe = from->observe,
                            .planes = from->planes,
                            .read_again = from->read_again,
                            .reader_context = from->reader_context};
    EACH(claim, from->first_lids)
        PUSH(to->first_lids, *claim);
    EACH_SETTING(setting)
        setting_copy(to, from, setting);
}

bool setting_is_same(const struct settings *a, const struct settings *b,
                     const struct setting *setting)
{
    const struct setting_file *first = setting_field(a, setting),
                              *second = setting_field(b, setting);

    if (plain_size(setting))
        return !memcmp(setting_field(a, setting), setting_field(b, setting), plain_size(setting));
    if (setting->type == SETTING_FILE && (first->digest || second->digest))
        return first->digest == second->digest;
    text_list left = setting_texts(a, setting), right = setting_texts(b, setting);
    bool same = left.count == right.count;

    for (size_t i = 0; same && i < left.count; i++)
        same = strcmp(left.items[i], right.items[i]) == 0;
    text_list_clear(&left);
    text_list_clear(&right);
    return same;
}

bool setting_is_default(const struct settings *settings, const struct setting *setting)
{
    struct settings usual = {0};

    assign_default(&usual, setting);
    bool same = setting_is_same(settings, &usual, setting);
    setting_empty(&usual, setting);
    return same;
}

static void fill_in(struct settings *settings, bool simulated)
{
    char host[64] = "";

    if (!settings->state_dir)
        settings->state_dir = xstrdup(simulated ? "smd-simulated" : SMD_DEFAULT_STATE_DIR);
    if (!settings->socket)
        settings->socket =
            simulated ? xasprintf("%s/control", settings->state_dir) : xstrdup(SMD_DEFAULT_SOCKET);
    if (!settings->name) {
        gethostname(host, sizeof(host) - 1);
        settings->name = xasprintf("%.*s", (int)strcspn(host, "."), host);
    }
    if (!settings->cluster)
        settings->cluster = xstrdup("");
    settings->has_stream = settings->listen || settings->peer.count;
    EACH(peer, settings->peer)
        settings->has_peers |=
            !settings->observe && (!settings->listen || strcmp(*peer, settings->listen) != 0);
}

bool settings_finish(struct settings *settings, bool simulated, struct error *error)
{
    fill_in(settings, simulated);
    return check_together(settings, error);
}
