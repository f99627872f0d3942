#include "smd/policy/tables_file.h"

#include "smd/policy/internal.h"
#include "smd/policy/reload.h"

struct rereading {
    struct policy_manager *manager;
    struct policy_request request;
    Smd__SettingValues *tables; /* NULL unless they have been edited */
};

static bool prepare(struct policy_change *change)
{
    Smd__PolicyVersion draft = *policy_head(change->manager->stores.versions);

    draft.settings = setting_values_merge(draft.settings, change->settings);
    change_propose(change, &draft, "read lfts_file again");
    message_free(draft.settings);
    return true;
}

static void finish(void *context, const struct policy_answer *answer)
{
    struct rereading *rereading = context;

    if (rereading->tables && answer->outcome == POLICY_DONE)
        rereading->manager->settings.tables_offered = rereading->tables->values[0]->digest;
    rereading->request.done(rereading->request.context, answer);
    message_free(rereading->tables);
    free(rereading);
}

static void propose(struct rereading *rereading, const Smd__SettingValue *value)
{
    static const struct change_kind kind = {prepare};
    Smd__SettingValues tables = SMD__SETTING_VALUES__INIT;

    tables.values = (Smd__SettingValue **)&value;
    tables.n_values = 1;
    rereading->tables = message_copy(&tables.base);
    change_submit(rereading->manager,
                  (struct policy_change){&kind,
                                         {rereading->request.author, false, finish, rereading},
                                         .settings = rereading->tables});
}

static void on_read(void *context, const struct files_read *result)
{
    struct rereading *rereading = context;
    const struct setting_file *file = result->files ? &result->own->lfts_file : NULL;
    struct policy_answer answer = {POLICY_DONE};

    if (!file || file->problem) {
        policy_refuse(&answer, result->stopping ? POLICY_UNAVAILABLE : POLICY_INVALID, "%s",
                      file ? file->problem : result->error.text);
    } else if (file->digest && file->digest != rereading->manager->settings.tables_offered) {
        propose(rereading, setting_value_named(result->settings, "lfts_file"));
        return;
    }
    finish(rereading, &answer);
}

void tables_file_read_again(struct policy_manager *manager, struct policy_request request)
{
    struct rereading *rereading = NEW(struct rereading);

    *rereading = (struct rereading){manager, request};
    reload_read_files(manager, on_read, rereading);
}
