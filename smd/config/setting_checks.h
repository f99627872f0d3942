/* What the rows of settings.def ask of a value, beyond its type. */
#pragma once

#include "smd/config/settings.h"

bool check_name(const char *text, struct error *error);
bool check_script(const char *path, struct error *error);
bool check_guid(const char *text, struct error *error);
bool check_url(const char *text, struct error *error);

/* Whether the settings agree with each other. */
bool check_together(const struct settings *settings, struct error *error);
