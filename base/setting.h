/* How a part describes its settings. One table gives the file's names, the flags, the defaults and
 * the documentation; smd/config reads them. */
#pragma once

#include <stdint.h>

#include "base/alloc.h"
#include "base/error.h"

typedef VECTOR(char *) text_list;

enum setting_type {
    SETTING_NUMBER, /* unsigned, from `least` to `most` */
    SETTING_GUID,   /* uint64_t, in hex */
    SETTING_KEY,    /* uint64_t, and never printed */
    SETTING_SWITCH, /* bool */
    SETTING_CHOICE, /* unsigned: an index into `choices` */
    SETTING_TEXT,   /* char *, NULL if not set */
    SETTING_PATH,   /* the same; in a file, relative to that file */
    SETTING_LIST,   /* text_list */
};

struct setting {
    const char *name; /* NULL ends a table */
    enum setting_type type;
    size_t offset;
    const char *initial; /* as it would be typed; NULL for none */
    const char *meaning;
    unsigned least, most;
    const char *const *choices;
    bool (*check)(const char *text, struct error *error);
};

struct setting_group {
    const char *title; /* NULL ends a list */
    const struct setting *table;
    void *values;
};
