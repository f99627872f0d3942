#include "smd/state/subnet_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "fabric/subnet_lst.h"

enum { GATHER_MS = 100, RETRY_MS = 5000 };

struct subnet_file {
    struct state *state;
    struct timer due;
    bool is_outdated, has_complained, is_abandoned;

    /* The worker's, while `subnet` is set. */
    const struct subnet *subnet;
    char *path;
    uint64_t written; /* the digest of what the file holds */
    int failure;      /* an errno */
};

/* A reader sees the old file or the new one, whole. */
static bool replace(const char *path, const struct subnet *subnet)
{
    char *draft = xasprintf("%s.XXXXXX", path);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    bool good = descriptor >= 0;

    if (good) {
        FILE *out = fdopen(descriptor, "w");

        subnet_lst_write(out, subnet);
        good = fchmod(descriptor, 0644) == 0 && !ferror(out);
        good = fclose(out) == 0 && good && rename(draft, path) == 0;
    }
    int cause = errno;
    if (!good && descriptor >= 0)
        unlink(draft);
    free(draft);
    errno = cause;
    return good;
}

static void write_if_changed(void *context)
{
    struct subnet_file *file = context;
    uint64_t digest = subnet_lst_digest(file->subnet);

    file->failure = 0;
    if (digest == file->written && access(file->path, F_OK) == 0)
        return;
    if (replace(file->path, file->subnet))
        file->written = digest;
    else
        file->failure = errno;
}

static void on_written(void *context)
{
    struct subnet_file *file = context;

    subnet_unref(file->subnet);
    file->subnet = NULL;
    if (file->is_abandoned) {
        subnet_file_free(file);
        return;
    }
    if (file->failure && !file->has_complained)
        log_warning("cannot write %s: %s; trying again", file->path, strerror(file->failure));
    file->has_complained = file->failure;
    if (file->failure || file->is_outdated)
        timer_start_within(&file->due, file->failure ? RETRY_MS : GATHER_MS);
}

static void on_due(void *context)
{
    struct subnet_file *file = context;

    if (file->subnet || !state_subnet(file->state))
        return;
    file->is_outdated = false;
    file->subnet = subnet_ref(state_subnet(file->state));
    loop_offload(file->due.loop, write_if_changed, on_written, file);
}

static void on_subnet(void *context, const struct subnet *before, const struct subnet *after)
{
    struct subnet_file *file = context;

    file->is_outdated = true;
    timer_start_within(&file->due, GATHER_MS);
}

struct subnet_file *subnet_file_new(struct loop *loop, struct state *state, const char *path)
{
    if (!path)
        return NULL;
    struct subnet_file *file = NEW(struct subnet_file);
    file->state = state;
    file->path = xstrdup(path);
    timer_init(&file->due, loop, on_due, file);
    state_watch(state, on_subnet, file);
    return file;
}

void subnet_file_free(struct subnet_file *file)
{
    if (!file)
        return;
    timer_stop(&file->due);
    file->is_abandoned = true;
    if (file->subnet)
        return;
    free(file->path);
    free(file);
}
