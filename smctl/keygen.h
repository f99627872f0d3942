/* Making the key that members share. */
#pragma once

#include "smctl/command.h"

/* Creates a file that only its owner can read, and never replaces one. */
bool keygen_write_file(const char *path, struct error *error);
