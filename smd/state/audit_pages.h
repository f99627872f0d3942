/* How the audit trail lies in the records. A new entry is a small record, so that it costs little
 * to replicate, and many are then bound into a compressed page. Each section has its own share of
 * the room, so that a flood in one cannot push out another's entries. */
#pragma once

#include "proto/audit.pb-c.h"
#include "sync/replica.h"

enum { AUDIT_SECTIONS = SMD__AUDIT_ENTRY__SECTION__STRANGERS + 1, AUDIT_NUMBERS_EACH_MS = 1000 };

/* Records whose places are from `first` up to `next`. */
struct audit_run {
    uint64_t first, next;
    size_t bytes;
};

/* The master's index. */
struct audit_pages {
    struct replica *replica; /* borrowed */
    struct audit_run loose[AUDIT_SECTIONS], bound[AUDIT_SECTIONS];
};

/* Call it when this member has begun to lead. */
void audit_pages_load(struct audit_pages *pages);
/* `room` is for all the sections together, in bytes. */
void audit_pages_add(struct audit_pages *pages, const Smd__AuditEntry *entry, size_t room);

/* The trail as it was at one moment, for a worker to read. The caller frees it, on any thread. */
struct audit_view *audit_view_take(const struct replica *replica, bool with_jobs);
void audit_view_free(struct audit_view *view);

struct audit_search {
    uint64_t lowest, highest; /* of the numbers */
    size_t limit;
    bool (*matches)(void *context, const Smd__AuditEntry *entry);
    void *context;
};

/* The newest `limit` entries that match, newest first. The caller frees each, and `items`. */
typedef VECTOR(Smd__AuditEntry *) audit_entry_list;
audit_entry_list audit_view_search(const struct audit_view *view, struct audit_search search);
