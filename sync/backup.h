/* Stored records as JSON, to keep somewhere else:
 * {"smd_backup": 1, "records": {KEY: HEX}, "checksums": {KEY: HEX}}. Earlier releases write no
 * checksums, and ignore them. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "sync/records.h"

/* The caller owns each result. */
json_t *backup_from_records(const struct batch *records);
/* NULL unless all of it is sound. */
struct batch *backup_to_records(json_t *backup, struct error *error);
