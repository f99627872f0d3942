/* Writing new files into a folder, and never over an old one. */
#pragma once

#include <stdio.h>

#include "base/error.h"

bool file_is_absent(const char *folder, const char *name, struct error *error);
/* Makes the folder if need be. Only its owner may read a secret. NULL on failure. */
FILE *file_open_new(const char *folder, const char *name, bool secret, struct error *error);
/* Fails if any write did. */
bool file_close(FILE *file, const char *name, struct error *error);
/* The installed service has a user of its own, who must read the secrets that root writes for it.
 * Where there is no such group, or the caller may not give it files, they stay private. */
void file_share_with_service(int descriptor);
bool file_create_for_service(const char *folder, const char *name, const char *text, bool secret,
                             struct error *error);
