/* Text as smd.conf, as a file of HTTP users and as a backup. Settings that are
 * accepted must read back the same from what smd prints of them, which leaves out the keys. */
#include <assert.h>
#include <sys/mman.h>
#include <unistd.h>

#include "smd/config/cluster_settings.h"
#include "smd/config/http_files.h"
#include "sync/backup.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void check_round_trip(const struct settings *settings)
{
    struct settings again;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    settings_print(out, settings);
    fclose(out);
    settings_init(&again);
    bool good = settings_read_text(&again, "/printed", text, &(struct error){0});
    assert(good);
    EACH_SETTING(setting)
        assert(setting->type == SETTING_KEY || setting_is_same(settings, &again, setting));
    settings_clear(&again);
    free(text);
}

static void read_as_settings(const char *text)
{
    struct settings settings;

    settings_init(&settings);
    if (settings_read_text(&settings, "/typed", text, &(struct error){0}))
        check_round_trip(&settings);
    settings_clear(&settings);
}

static void read_as_users(const uint8_t *bytes, size_t size)
{
    int file = memfd_create("users", 0);
    char *path = xasprintf("/proc/self/fd/%d", file);

    if (write(file, bytes, size) == (ssize_t)size)
        blob_unref(users_read(path, &(struct error){0}));
    free(path);
    close(file);
}

static void read_as_backup(const char *text)
{
    json_t *backup = json_loads(text, 0, NULL);

    batch_unref(backup_to_records(backup, &(struct error){0}));
    json_decref(backup);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *text = memcpy(xcalloc(1, size + 1), bytes, size);

    read_as_settings(text);
    read_as_users(bytes, size);
    read_as_backup(text);
    free(text);
    return 0;
}
