/* One line for each message, to standard error or, under systemd, to the journal. Any thread may
 * log. Messages are made printable here, so they may quote the fabric. */
#pragma once

#include <stdbool.h>

enum log_level { LEVEL_ERROR, LEVEL_WARNING, LEVEL_INFO, LEVEL_DEBUG };

/* Indexed by level, and ended by NULL. */
extern const char *const log_level_names[];

void log_set_level(enum log_level level);
enum log_level log_get_level(void);

/* Sends lines to `sink` instead; NULL restores the default. Set it before threads start. */
void log_set_sink(void (*sink)(enum log_level level, const char *line));

/* Also appends every line to `path`. Call it again to reopen a rotated file. */
bool log_open_file(const char *path);

void log_at(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define log_error(...) log_at(LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_at(LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_at(LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LEVEL_DEBUG, __VA_ARGS__)
