/* The command "backup". */
#include "sync/backup.h"
#include "smd/control/control.h"

static json_t *build_backup(void *records, json_t *arguments, struct failure *failure)
{
    json_t *backup = backup_from_records(records);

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
