/* Writing new files into a folder, and never over an old one. */
#pragma once

#include <stdio.h>

#include "base/error.h"

bool file_is_absent(const char *folder, const char *name, struct error *error);
/* Makes the folder if need be. Only its owner may read a secret. NULL on failure. */
FILE *file_open_new(const char *folder, const char *name, bool secret, struct error *error);
/* Fails if any write did. */
bool file_close(FILE *file, const char *name, struct error *error);
bool file_create(const char *folder, const char *name, const char *text, bool secret,
                 struct error *error);
