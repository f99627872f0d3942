#include "smd/control/backup.h"

#include "sync/backup.h"

static void run_backup(void *replica, struct call *call, json_t *arguments)
{
    struct batch *records = replica_export(replica);

    call_succeed(call, backup_from_records(records));
    batch_unref(records);
}

const struct command backup_commands[] = {
    {"backup", COMMAND_CHANGES | COMMAND_SOCKET_ONLY, run_backup},
    {0},
};
