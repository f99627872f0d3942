/* The command "backup". */
#include "sync/backup.h"
#include "smd/control/control.h"

static json_t *build_backup(void *records, json_t *arguments, struct failure *failure)
{
    json_t *backup = backup_from_records(records);

    batch_unref(records);
    return backup;
}

void serve_backup(void *replica, struct call *call, json_t *arguments)
{
    call_answer_on_worker(call, build_backup, replica_export(replica));
}
