/* The contents of the files that settings name. */
#include "base/framing.h"
#include "smd/config/settings.h"

static bool is_untouched(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static void read_file(struct settings *settings, const struct settings *earlier,
                      const struct setting *setting)
{
    struct setting_file *file = setting_field(settings, setting);
    const struct setting_file *known = earlier ? setting_field(earlier, setting) : NULL;
    struct error error;

    if (stat(file->path, &file->status) == 0 && known && known->path &&
        strcmp(known->path, file->path) == 0 && is_untouched(&known->status, &file->status)) {
        setting_copy(settings, earlier, setting);
        return;
    }
    blob_replace(&file->content, setting->read(file->path, &error));
    free(file->problem);
    file->digest = file->content ? blob_digest(file->content) | 1 : 0;
    file->problem = file->content ? NULL : xstrdup(error.text);
}

void settings_read_files(struct settings *settings, const struct settings *earlier)
{
    EACH_SETTING(setting)
        if (setting->type == SETTING_FILE &&
            ((struct setting_file *)setting_field(settings, setting))->path)
            read_file(settings, earlier, setting);
}

bool settings_check_files(const struct settings *settings, struct error *error)
{
    EACH_SETTING(setting) {
        const struct setting_file *file = setting_field(settings, setting);

        if (setting->type == SETTING_FILE && file->problem && !setting->may_fail &&
            (!setting->is_used || setting->is_used(settings)))
            return fail(error, "%s", file->problem);
    }
    return true;
}
