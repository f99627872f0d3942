#include "smd/policy/reload.h"

#include <utlist.h>

#include "smd/policy/drift.h"
#include "smd/policy/in_force.h"
#include "smd/policy/internal.h"
#include "smd/policy/keys.h"
#include "smd/state/records.h"
#include "smd/state/stream_version.h"

enum { SETTINGS_STREAM = 2 };

struct reading {
    struct policy_manager *manager; /* NULL once that is gone */
    files_listener *done;           /* NULL when the files are only being watched */
    void *context;
    struct settings earlier, own;
    Smd__SettingsNote *note;
    struct files_read result;
    struct reading *prev, *next;
};

static bool same_engine(const Smd__PolicyFiles *a, const Smd__PolicyFiles *b)
{
    struct settings first, second;
    struct error unused;

    policy_files_settings(a, &first, &unused);
    policy_files_settings(b, &second, &unused);
    bool same = first.routing_engine && second.routing_engine &&
                strcmp(first.routing_engine, second.routing_engine) == 0;
    settings_clear(&first);
    settings_clear(&second);
    return same;
}

/* The version in force, with other files. It borrows from both. */
static Smd__PolicyVersion version_with_files(const struct policy_manager *manager,
                                             const Smd__PolicyFiles *files)
{
    Smd__PolicyVersion draft = *policy_head(manager->stores.versions);

    if (!same_engine(draft.files, files))
        draft.engine = "";
    draft.files = (Smd__PolicyFiles *)files;
    return draft;
}

static bool prepare_reload(struct policy_change *change)
{
    Smd__PolicyVersion draft = version_with_files(change->manager, change->files);

    change->manager->settings.are_edited &= change->request.dry_run;
    draft.settings = setting_values_merge(draft.settings, change->settings);
    change_propose(change, &draft, "reload");
    message_free(draft.settings);
    return true;
}

void policy_apply_files(struct policy_manager *manager, const Smd__PolicyFiles *files,
                        const Smd__SettingValues *settings, struct policy_request request)
{
    static const struct change_kind kind = {prepare_reload, .by_operator = true};

    change_submit(manager,
                  (struct policy_change){&kind, request, .files = files, .settings = settings});
}

/* Remembers that the operator has had these files applied, or seen them set aside. */
static void reload_files_seen(struct policy_manager *manager, uint64_t digest)
{
    Smd__PolicyFilesSeen seen = SMD__POLICY_FILES_SEEN__INIT;

    seen.digest = digest;
    record_put(manager->parts.replica, record_only(RECORD_POLICY_FILES_SEEN), &seen.base);
}

void reload_accepted(struct policy_manager *manager, uint64_t digest, const struct settings *own)
{
    Smd__SettingsNote *note = message_copy(&policy_peers_own_settings(manager->peers)->base);

    reload_files_seen(manager, digest);
    in_force_reloaded(manager, own);
    drift_set_member(note, &manager->settings.own, manager->parts.in_force);
    policy_peers_set_settings(manager->peers, note);
}

static void note_files(struct policy_manager *manager, const Smd__PolicyFiles *files,
                       uint64_t digest)
{
    policy_peers_set_files(manager->peers, digest);
    if (files) {
        manager->own_m_key = files->m_key;
        manager->bad_files.text[0] = '\0';
    }
    keys_try_all(manager);
}

static Smd__SettingsNote *digests_of(const Smd__PolicyFiles *files,
                                     const Smd__SettingValues *settings)
{
    Smd__PolicyVersion version = policy_version_of(files);

    version.settings = (Smd__SettingValues *)settings;
    return drift_digests(&version);
}

/* Only the watch trusts a file's timestamp. */
static bool read_settings(struct reading *reading)
{
    const struct settings *earlier = &reading->earlier;
    struct error *error = &reading->result.error;

    if (!earlier->read_again)
        settings_copy(&reading->own, earlier);
    else if (!earlier->read_again(earlier->reader_context, &reading->own, error))
        return false;
    settings_read_files(&reading->own, reading->done ? NULL : earlier);
    return settings_check_files(&reading->own, error);
}

static void read_files(void *context)
{
    struct reading *reading = context;
    struct files_read *result = &reading->result;

    if (!read_settings(reading) ||
        !(result->files = policy_files_read(&reading->own, &result->error)))
        return;
    result->digest = policy_files_digest(result->files);
    result->own = &reading->own;
    result->settings = setting_values_of(&reading->own);
    reading->note = digests_of(result->files, result->settings);
}

static void warn_of_setting(const struct policy_manager *manager, const struct setting *setting,
                            struct files_read *result)
{
    const struct setting_file *file = setting_field(result->own, setting);
    const struct replica *replica = manager->parts.replica;

    if (setting->type == SETTING_FILE && file->problem)
        PUSH(result->notes, xasprintf("%s; %s stays as it is", file->problem, setting->name));
    else if (setting_is_same(manager->parts.in_force, result->own, setting))
        return;
    else if (setting->applies == AT_RESTART)
        PUSH(result->notes,
             xasprintf("%s takes effect only when this member restarts", setting->name));
    else if (setting_value_named(result->settings, setting->name) &&
             !members_all_speak(replica, SETTINGS_STREAM))
        PUSH(result->notes,
             xasprintf("a member of an earlier release takes %s from its own file, and as master "
                       "does not pass it on",
                       setting->name));
}

static void note_settings(struct reading *reading)
{
    struct policy_manager *manager = reading->manager;

    in_force_note_own(manager, &reading->own);
    drift_set_member(reading->note, &reading->own, manager->parts.in_force);
    policy_peers_set_settings(manager->peers, reading->note);
    reading->note = NULL;
    EACH_SETTING(setting)
        if (reading->done)
            warn_of_setting(manager, setting, &reading->result);
}

static void report_reading(struct reading *reading)
{
    struct policy_manager *manager = reading->manager;
    const struct files_read *result = &reading->result;

    DL_DELETE(manager->readings, reading);
    if (!result->files)
        manager->bad_files = result->error;
    if (!result->files || result->digest != policy_peers_own_files(manager->peers))
        note_files(manager, result->files, result->digest);
    if (result->files)
        note_settings(reading);
    if (reading->done)
        reading->done(reading->context, result);
    else
        timer_start(&manager->watch_files, WATCH_FILES_MS);
}

static void on_read(void *context)
{
    struct reading *reading = context;

    if (reading->manager)
        report_reading(reading);
    text_list_clear(&reading->result.notes);
    message_free((void *)reading->result.files);
    message_free((void *)reading->result.settings);
    message_free(reading->note);
    settings_clear(&reading->earlier);
    settings_clear(&reading->own);
    free(reading);
}

void reload_read_files(struct policy_manager *manager, files_listener *done, void *context)
{
    struct reading *reading = NEW(struct reading);

    *reading = (struct reading){manager, done, context};
    settings_copy(&reading->earlier, manager->parts.settings->read_again ? &manager->settings.own
                                                                         : manager->parts.settings);
    DL_APPEND(manager->readings, reading);
    loop_offload(manager->parts.loop, read_files, on_read, reading);
}

static void watch_files(void *manager)
{
    reload_read_files(manager, NULL, NULL);
}

static bool were_in_force(const struct policy_manager *manager, uint64_t digest)
{
    policy_history history = policy_history_read(manager->stores.versions);
    bool found = false;

    EACH(version, history)
        found |= policy_files_digest((*version)->files) == digest;
    policy_history_clear(&history);
    return found;
}

/* A lone member has nobody whose policy could be newer, so files that were edited while it was down
 * are meant to apply. Files that it has known before are older than the policy. */
static void judge_own_files(struct policy_manager *manager, const Smd__PolicyFiles *own)
{
    const Smd__PolicyVersion *head = policy_head(manager->stores.versions);
    uint64_t digest = policy_files_digest(own);

    if (digest == policy_files_digest(head->files)) {
        if (!policy_files_are_default(own))
            reload_files_seen(manager, digest);
        return;
    }
    Smd__PolicyFilesSeen *seen =
        record_read(manager->parts.replica, record_only(RECORD_POLICY_FILES_SEEN));
    bool is_known = (seen && seen->digest == digest) || were_in_force(manager, digest);
    bool drops_something = (*head->files->partitions_path && !*own->partitions_path) ||
                           (head->files->m_key && !own->m_key);
    message_free(seen);
    if (!manager->parts.settings->has_peers && !is_known && !drops_something)
        manager->edited = message_copy(&own->base);
    else
        log_warning("this member's files differ from policy version %" PRIu64
                    ", which stays in force; `smctl reload --dry-run` shows how",
                    head->number);
}

/* This compiles on the loop, so that the first sweep has the result. It happens once, and only on a
 * member that has no peer to lose an election to. */
void reload_apply_edited(struct policy_manager *manager)
{
    Smd__PolicyVersion draft = version_with_files(manager, manager->edited);
    struct error error;
    struct compiled_policy compiled = {policy_compile(&draft, &error),
                                       policy_files_digest(manager->edited)};

    if (compiled.policy && policy_suits_cluster(manager, compiled.policy, &error)) {
        inlined_take_in(manager->stores);
        inlined_commit(manager->stores, &draft, "smd", "the files, edited before a restart",
                       &compiled);
    } else {
        log_error("%s; the stored policy stays", error.text);
    }
    reload_files_seen(manager, compiled.files_digest);
    policy_unref(compiled.policy);
    message_free(manager->edited);
    manager->edited = NULL;
}

void reload_start(struct policy_manager *manager, const Smd__PolicyFiles *own,
                  const struct error *fault)
{
    Smd__SettingValues *settings = setting_values_of(manager->parts.settings);

    policy_peers_set_settings(manager->peers, own ? digests_of(own, settings) : NULL);
    message_free(settings);
    note_files(manager, own, own ? policy_files_digest(own) : 0);
    if (fault)
        log_error("%s; the stored policy stays", (manager->bad_files = *fault).text);
    else if (own)
        judge_own_files(manager, own);
    timer_init(&manager->watch_files, manager->parts.loop, watch_files, manager);
    if (manager->parts.settings->read_again)
        timer_start(&manager->watch_files, WATCH_FILES_MS);
}

void reload_stop(struct policy_manager *manager)
{
    struct reading *reading;

    DL_FOREACH(manager->readings, reading) {
        if (reading->done)
            reading->done(reading->context,
                          &(struct files_read){.error = {"smd is stopping"}, .stopping = true});
        reading->manager = NULL;
    }
    timer_stop(&manager->watch_files);
    message_free(manager->edited);
}
