/* An opensm.conf as names and values, and the features that it turns on which smd lacks. */
#pragma once

#include "base/scan.h"

enum { OPENSM_CONF_LIMIT = 1 << 20 };

struct opensm_option {
    char *name;     /* in lower case */
    char *value;    /* empty for "(null)" */
    const char *at; /* in the scanned text */
    bool imported;
};

typedef VECTOR(struct opensm_option) opensm_options;

/* Of two lines with one name the later counts, but the lines for several SLs are joined with
 * commas. Clear `options` whatever the result. */
bool opensm_conf_parse(const struct scan *scan, opensm_options *options);
void opensm_options_clear(opensm_options *options);
/* NULL if absent. */
struct opensm_option *opensm_option(const opensm_options *options, const char *name);

/* `patterns` are those of fnmatch, with | between them. Letter case is ignored. */
bool opensm_text_matches(const char *text, const char *patterns);
/* A number is compared in decimal, however it is written. False if `option` is NULL. */
bool opensm_value_matches(const struct opensm_option *option, const char *patterns);

struct loss {
    const char *name, *meaning;
    const struct opensm_option *cause;
};

typedef VECTOR(struct loss) losses;

/* The caller frees `items`. */
losses opensm_losses(const opensm_options *options);

/* The engines of `routing_engine` that smd has, under its own names. The caller frees the result.
 */
char *opensm_engines(const opensm_options *options, bool *some_are_lost);
