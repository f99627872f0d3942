/* OpenSM's files that list GUIDs, one to a line. The caller frees `items`, whatever the result. */
#pragma once

#include "fabric/lids.h"
#include "fabric/policy.h"
#include "smd/config/scan.h"

enum { GUID_FILE_LIMIT = 4 << 20 };

/* root_guid_file, into the policy's roots. */
bool roots_parse(const struct scan *scan, struct policy *policy);

/* guid2lid: a port GUID, its lowest LID and its highest. */
bool guid2lid_parse(const struct scan *scan, lid_book *book);
bool guid2lid_read(const char *path, lid_book *book, struct error *error);
