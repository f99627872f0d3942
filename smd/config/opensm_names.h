/* OpenSM's settings, and what each is in smd. */
#pragma once

#include <stdbool.h>

enum conversion {
    AS_IS,
    UNLESS_ZERO, /* 0 means OpenSM's default */
    LIFETIME,    /* all from 20 up are for ever */
    VL_CODE,     /* smd counts VLs */
    SECONDS,     /* smd has milliseconds */
    LIST,        /* with commas between */
    BY_SL,       /* OpenSM has a line for each SL, and smd has SL:VALUE pairs */
    ENGINES,     /* not all of them are known here */
    TURNS_OFF,   /* TRUE sets smd's to "off" */
    FILE_COPIED, /* into the new folder */
    FILE_IN_PLACE
};

struct counterpart {
    const char *theirs; /* NULL ends the table */
    const char *ours;
    enum conversion conversion;
    const char *file; /* for FILE_COPIED: its usual name */
};

extern const struct counterpart opensm_counterparts[];

bool opensm_repeats_for_each_sl(const char *name);
/* The QoS tables have the same names in both. */
bool opensm_is_qos_table(const char *name);
/* Whether some release of OpenSM has a setting of that name. */
bool opensm_knows(const char *name);
