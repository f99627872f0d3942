/* smd --import-opensm: an smd.conf, and the files that it names, from an opensm.conf. */
#pragma once

#include <stdio.h>

#include "smd/config/settings.h"

/* All borrowed. */
struct import_request {
    const char *path;          /* of opensm.conf */
    const char *folder;        /* to write into */
    const char *accepted;      /* the names of losses, with commas between; may be NULL */
    struct settings *settings; /* what is imported is set there */
    FILE *report;
};

/* It writes nothing unless all is well, and overwrites nothing. */
bool opensm_import(const struct import_request *request, struct error *error);
