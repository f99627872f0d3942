/* OpenSM's files that list GUIDs, one to a line. The caller frees `items`, whatever the result. */
#pragma once

#include "base/scan.h"
#include "fabric/lids.h"

enum { GUID_FILE_LIMIT = 4 << 20 };

/* root_guid_file: a switch's GUID. */
bool roots_parse(const struct scan *scan, guid_list *roots);
bool roots_read(const char *path, guid_list *roots, struct error *error);

/* guid2lid: a port GUID, its lowest LID and its highest. */
bool guid2lid_parse(const struct scan *scan, lid_book *book);
bool guid2lid_read(const char *path, lid_book *book, struct error *error);
