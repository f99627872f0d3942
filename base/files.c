#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/version.h"

bool file_is_absent(const char *folder, const char *name, struct error *error)
{
    char *path = xasprintf("%s/%s", folder, name);
    bool absent = lstat(path, &(struct stat){0}) != 0 ||
                  fail(error, "%s exists already; choose another folder", path);

    free(path);
    return absent;
}

FILE *file_open_new(const char *folder, const char *name, bool secret, struct error *error)
{
    char *path = xasprintf("%s/%s", folder, name);
    int descriptor = mkdir(folder, 0755) == 0 || errno == EEXIST
                         ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, secret ? 0600 : 0644)
                         : -1;
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");

    if (!file)
        fail(error, "cannot create %s: %s", path, strerror(errno));
    free(path);
    return file;
}

bool file_close(FILE *file, const char *name, struct error *error)
{
    bool failed = ferror(file);

    return (fclose(file) == 0 && !failed) ||
           fail(error, "cannot write %s: %s", name, strerror(errno));
}

void file_share_with_service(int descriptor)
{
    const struct group *group = getgrnam(SMD_SERVICE_GROUP);

    if (group && fchown(descriptor, (uid_t)-1, group->gr_gid) == 0)
        fchmod(descriptor, 0640);
}

bool file_create_for_service(const char *folder, const char *name, const char *text, bool secret,
                             struct error *error)
{
    FILE *file = file_open_new(folder, name, secret, error);

    if (!file)
        return false;
    if (secret)
        file_share_with_service(fileno(file));
    fputs(text, file);
    return file_close(file, name, error);
}
