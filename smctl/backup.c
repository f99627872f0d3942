/* Saving a member's stored state to a file, and making a store from that file. */
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "base/version.h"
#include "smctl/command.h"
#include "sync/backup.h"
#include "sync/store.h"

enum { BACKUP_LIMIT = 512 << 20 };

/* An earlier backup at that path is lost only once the new one is whole. */
static bool save(json_t *backup, const char *path, struct error *error)
{
    char *scratch = xasprintf("%s.XXXXXX", path);
    int file = mkstemp(scratch);
    bool good = file >= 0 && json_dumpfd(backup, file, JSON_INDENT(1) | JSON_SORT_KEYS) == 0 &&
                fsync(file) == 0 && rename(scratch, path) == 0;

    if (!good) {
        fail(error, "cannot write %s: %s", path, strerror(errno));
        unlink(scratch);
    }
    if (file >= 0)
        close(file);
    free(scratch);
    return good;
}

static int report(const struct invocation *invocation, size_t count, const char *what,
                  const char *where)
{
    json_t *result = json_pack("{sI}", "records", (json_int_t)count);

    if (invocation->json)
        print_json(result);
    else
        printf("%s %zu records in %s.\n", what, count, where);
    json_decref(result);
    return 0;
}

int run_backup(const struct invocation *invocation)
{
    struct error error;
    json_t *backup = ask_daemon(invocation->socket, "backup", NULL, &error);
    bool good = backup && save(backup, invocation->words[0], &error);
    size_t count = json_object_size(json_object_get(backup, "records"));

    json_decref(backup);
    return good ? report(invocation, count, "Saved", invocation->words[0])
                : complain("%s", error.text);
}

static struct batch *load(const char *path, struct error *error)
{
    char *text = text_read_file(path, BACKUP_LIMIT, error);
    json_error_t syntax;

    if (!text)
        return NULL;
    json_t *backup = json_loads(text, JSON_REJECT_DUPLICATES, &syntax);
    struct batch *records = backup ? backup_to_records(backup, error) : NULL;
    if (!backup)
        fail(error, "%s:%d: %s", path, syntax.line, syntax.text);
    else if (!records)
        fail_within(error, "%s", path);
    json_decref(backup);
    free(text);
    return records;
}

static bool holds_state(const struct batch *records)
{
    EACH(record, records->changes)
        if (strcmp(record->key, DAMAGE_KEY) != 0 && strcmp(record->key, SET_ASIDE_KEY) != 0)
            return true;
    return false;
}

static bool replace_records(struct store *store, const struct batch *records, bool force,
                            struct error *error)
{
    struct batch *changes = store_load(store, error);

    if (!changes)
        return false;
    bool good = force || !holds_state(changes) ||
                fail(error, "that store is not empty; --force replaces what it holds");
    EACH(change, changes->changes)
        blob_replace(&change->value, NULL);
    EACH(change, records->changes)
        batch_add(changes, change->key, change->value, true);
    good = good && store_write(store, changes, error);
    batch_unref(changes);
    return good;
}

/* smd may run as a user of its own, who owns the folder. */
static bool give_to_owner(const char *path, const char *folder, struct error *error)
{
    struct stat status;

    return geteuid() != 0 ||
           (stat(folder, &status) == 0 && lchown(path, status.st_uid, status.st_gid) == 0) ||
           fail(error, "cannot give %s to the owner of its folder: %s", path, strerror(errno));
}

int run_restore(const struct invocation *invocation)
{
    const char *folder = text_at(invocation->options, "state_dir");
    struct error error;
    struct batch *records = load(invocation->words[0], &error);

    if (!records)
        return complain("%s", error.text);
    folder = *folder ? folder : SMD_DEFAULT_STATE_DIR;
    mkdir(folder, 0750);
    char *path = xasprintf("%s/" SMD_STORE_FILE, folder);
    struct store *store = store_open(path, &error);
    bool good =
        store && replace_records(store, records, flag_at(invocation->options, "force"), &error);
    /* Even after a refusal, since a damaged file has been replaced by then. */
    good = store && give_to_owner(path, folder, &error) && good;
    int status = good ? report(invocation, records->changes.count, "Restored", path)
                      : complain("%s", error.text);
    store_close(store);
    batch_unref(records);
    free(path);
    return status;
}
