/* Forwarding tables from a file: OpenSM's opensm-lfts.dump, or the output of dump_fts. The text
 * takes 12 to 70 bytes for an entry, so it is kept, and sent to other members, as an LftsFile. */
#pragma once

#include "base/blob.h"
#include "base/error.h"

/* Both return a packed LftsFile that the caller owns, or NULL. */
struct blob *lfts_file_parse(const char *text, struct error *error);
struct blob *lfts_file_read(const char *path, struct error *error);
