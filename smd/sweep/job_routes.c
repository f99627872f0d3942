#include "smd/sweep/job_routes.h"

#include "base/framing.h"
#include "base/text.h"
#include "proto/job_routes.pb-c.h"
#include "smd/state/records.h"

bool job_routes_read(const struct replica *replica, uint64_t id, struct job_routes *routes)
{
    Smd__JobRoutesRecord *record = record_read(replica, record_key(RECORD_JOB_ROUTES, id));

    *routes = (struct job_routes){0};
    if (!record)
        return false;
    for (size_t i = 0; i < COLLECTIVES && i < record->n_before && i < record->n_after; i++) {
        routes->before.of[i] = record->before[i];
        routes->after.of[i] = record->after[i];
    }
    routes->entries_moved = record->entries_moved;
    text_copy(routes->declined, sizeof(routes->declined), record->declined);
    message_free(record);
    return true;
}
