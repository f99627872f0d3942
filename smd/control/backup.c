/* The command "backup". */
#include "sync/backup.h"
#include "smd/control/control.h"
#include "smd/state/records.h"

static json_t *build_backup(void *records, json_t *arguments, struct failure *failure)
{
    struct batch *kept = batch_new();

    EACH(record, ((struct batch *)records)->changes) {
        enum record_type type = record_type_of(record->key);

        if (type == RECORD_TYPES || record_rows[type].keeping != RECORD_BULKY)
            batch_add(kept, record->key, record->value, true);
    }
    json_t *backup = backup_from_records(kept);
    batch_unref(kept);
    batch_unref(records);
    return backup;
}

static void on_exported(void *call, struct batch *records)
{
    call_answer_on_worker(call, build_backup, records);
}

void serve_backup(void *replica, struct call *call, json_t *arguments)
{
    replica_export(replica, on_exported, call);
}
