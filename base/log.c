#include "base/log.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include <systemd/sd-journal.h>

#include "base/text.h"

const char *const log_level_names[] = {"error", "warning", "info", "debug", NULL};

static _Atomic enum log_level threshold = LEVEL_INFO;
static void (*custom_sink)(enum log_level, const char *);
static atomic_int file = -1;

void log_set_level(enum log_level level)
{
    threshold = level;
}

enum log_level log_get_level(void)
{
    return threshold;
}

void log_set_sink(void (*sink)(enum log_level level, const char *line))
{
    custom_sink = sink;
}

bool log_open_file(const char *path)
{
    int opened = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0640);

    if (opened < 0)
        return false;
    if (file < 0) {
        file = opened;
        return true;
    }
    /* Keeps the number, which another thread may be writing to. */
    dup3(opened, file, O_CLOEXEC);
    close(opened);
    return true;
}

/* The variable alone is not enough: children of a service inherit it. */
static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char identity[48];

    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)status.st_dev,
             (uintmax_t)status.st_ino);
    return strcmp(stream, identity) == 0;
}

static void write_stamped(int descriptor, enum log_level level, const char *line)
{
    struct timespec now;
    struct tm parts;
    char stamp[32];

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(stamp, sizeof(stamp), "%FT%T", gmtime_r(&now.tv_sec, &parts));
    dprintf(descriptor, "%s.%03ldZ %s: %s\n", stamp, now.tv_nsec / 1000000, log_level_names[level],
            line);
}

static void write_line(enum log_level level, const char *line)
{
    static const int priorities[] = {LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG};

    if (file >= 0) {
        write_stamped(file, level, line);
        if (level == LEVEL_DEBUG)
            return;
    }
    if (stderr_is_journal())
        sd_journal_print(priorities[level], "%s", line);
    else
        write_stamped(STDERR_FILENO, level, line);
}

void log_at(enum log_level level, const char *format, ...)
{
    char line[1024];
    va_list arguments;

    if (level > threshold)
        return;
    va_start(arguments, format);
    text_vformat(line, sizeof(line), format, arguments);
    va_end(arguments);
    (custom_sink ? custom_sink : write_line)(level, line);
}
