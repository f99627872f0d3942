/* Keeps the finished jobs for a week, within a size. Each is first a record of its own. When those
 * have grown to a page they become one record, so that there are never many. For the master. */
#pragma once

#include "smd/state/job_records.h"

struct archived {
    uint64_t number;
    size_t size;
};

/* Its owner sets `replica`, and frees `records.items`. */
struct archive {
    struct replica *replica;
    VECTOR(struct archived) records; /* oldest first */
    size_t size;
};

/* Takes stock of the records, which another master may have changed. */
void archive_load(struct archive *archive);
/* 0 if it is empty. */
uint64_t archive_last_number(const struct archive *archive);
void archive_add(struct archive *archive, const Smd__JobRecord *job);
/* Drops what is older than a week, and then the oldest of the rest until it fits. */
void archive_trim(struct archive *archive, millis now, size_t most_bytes);
