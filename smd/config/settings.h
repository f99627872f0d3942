/* Every setting, from the one table in settings.def. A `struct settings` owns its strings until
 * settings_clear. */
#pragma once

#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"
#include "fabric/lids.h"

enum setting_type {
    SETTING_NUMBER, /* within its RANGE */
    SETTING_GUID,   /* in hex */
    SETTING_KEY,    /* never printed */
    SETTING_SWITCH,
    SETTING_CHOICE, /* an index into `choices` */
    SETTING_TEXT,   /* NULL if not set */
    SETTING_PATH,   /* the same; in a file, relative to that file */
    SETTING_FILE,   /* a path whose contents count, and travel if the setting is the cluster's */
    SETTING_LIST,
};

struct setting_file {
    char *path;           /* NULL if not set; it may be another member's */
    struct blob *content; /* what the row's `read` made of it; NULL until it has been read */
    uint64_t digest;      /* of the content, and 0 without one. Never show it. */
    char *problem;        /* why it could not be read, or NULL */
    struct stat status;   /* when it was read */
};

#define NUMBER_FIELD unsigned
#define GUID_FIELD uint64_t
#define KEY_FIELD uint64_t
#define SWITCH_FIELD bool
#define CHOICE_FIELD unsigned
#define TEXT_FIELD char *
#define PATH_FIELD char *
#define FILE_FIELD struct setting_file
#define LIST_FIELD text_list

struct settings;

struct setting {
    const char *name; /* NULL ends the table */
    enum setting_type type;
    unsigned offset;
    const char *initial;
    enum { OF_MEMBER, OF_CLUSTER } owner;
    enum { LIVE, AT_RESTART } applies;
    const char *meaning;
    unsigned least, most;
    const char *const *choices;
    bool (*check)(const char *text, struct error *error);

    /* For a file. A member for which `is_used` is false has no say in it, unless it names one. */
    struct blob *(*read)(const char *path, struct error *error);
    bool (*is_used)(const struct settings *settings);
    bool may_fail;  /* smd runs without it */
    bool is_secret; /* no rollback brings an old one back */
};

extern const struct setting setting_table[];

#define EACH_SETTING(row) for (const struct setting *row = setting_table; row->name; row++)

struct settings { /* NOLINT(clang-analyzer-optin.performance.Padding): in the manual's order */
#define SECTION(title)
#define SETTING(name, type, ...) type##_FIELD name;
#include "smd/config/settings.def"
#undef SETTING
#undef SECTION

    /* These are no settings. The process fills them in, and they may be left zero. */
    bool has_stream;     /* another member may connect */
    bool has_peers;      /* another member is named */
    bool observe;        /* --observe */
    unsigned planes;     /* of the adapter; with more than one, smd only observes */
    lid_book first_lids; /* from guid2lid, for a cluster that has booked none */
    /* Reads the flags and the file afresh, on any thread. Clear `into` in any case. */
    bool (*read_again)(void *context, struct settings *into, struct error *error);
    void *reader_context;
};

/* Fills uninitialised memory with the defaults. */
void settings_init(struct settings *settings);
/* Fills uninitialised memory with a copy. */
void settings_copy(struct settings *to, const struct settings *from);
void settings_clear(struct settings *settings);
/* Fills in the name and the paths that were not given, and checks the settings against each other.
 */
bool settings_finish(struct settings *settings, bool simulated, struct error *error);

/* Reads the files that the settings name; a failure goes in the file's `problem`. What has not
 * changed on the disk since `earlier` read it is taken from there. `earlier` may be NULL. */
void settings_read_files(struct settings *settings, const struct settings *earlier);
/* Whether all the files could be read that this member cannot do without. */
bool settings_check_files(const struct settings *settings, struct error *error);

/* NULL if none has exactly that name. */
const struct setting *setting_named(const char *name);
/* For a name that was typed: case, and dashes for underscores, do not matter. NULL on failure,
 * which names the nearest setting. */
const struct setting *setting_find(const char *name, struct error *error);

static inline void *setting_field(const struct settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->offset;
}

/* A list gains an item; anything else is replaced. */
bool setting_assign(struct settings *settings, const struct setting *setting, const char *text,
                    struct error *error);
/* The same, for a name that was typed. */
bool settings_set(struct settings *settings, const char *name, const char *text,
                  struct error *error);
/* Unsets a text, a path, a file or a list, and leaves any other value. */
void setting_empty(struct settings *settings, const struct setting *setting);
void setting_copy(struct settings *to, const struct settings *from, const struct setting *setting);
/* What setting_assign must be given to make that value: one text, or one for each item of a list.
 * Release the result with text_list_clear. */
text_list setting_texts(const struct settings *settings, const struct setting *setting);
/* Files that have been read are the same if their contents are. */
bool setting_is_same(const struct settings *a, const struct settings *b,
                     const struct setting *setting);
bool setting_is_default(const struct settings *settings, const struct setting *setting);

/* False only if neither that file nor its conf.d is there. */
bool settings_file_may_exist(const char *path);
/* smd.conf, and then the files of its conf.d. A failure gives the file and the line. */
bool settings_read_file(struct settings *settings, const char *path, struct error *error);
bool settings_read_text(struct settings *settings, const char *path, const char *text,
                        struct error *error);
void setting_print_value(FILE *out, enum setting_type type, text_list texts);
/* Writes `name = value;` and a line break. */
void setting_print_line(FILE *out, const struct settings *settings, const struct setting *setting);
/* Writes a valid smd.conf that explains every setting, and shows the values that are not default.
 */
void settings_print(FILE *out, const struct settings *settings);
