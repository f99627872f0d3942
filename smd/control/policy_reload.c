/* "reload": the member that is asked reads its files on a worker, and the master applies them. */
#include <openssl/evp.h>
#include <utlist.h>

#include "smd/config/policy_settings.h"
#include "smd/control/policy_internal.h"

struct reading {
    struct policy_manager *manager; /* NULL once that is gone */
    struct call *call;              /* NULL when the files are only being watched */
    bool dry_run;
    const struct settings *settings;
    Smd__PolicyFiles *files;
    text_list notes;
    struct error error;
    struct reading *prev, *next;
};

/* JSON holds only UTF-8, and a comment in a file may be anything. */
static json_t *encode_files(const Smd__PolicyFiles *files)
{
    struct blob *packed = message_pack(&files->base);
    unsigned char *text = xcalloc(packed->size / 3 * 4 + 5, 1);

    EVP_EncodeBlock(text, packed->bytes, (int)packed->size);
    json_t *encoded = json_pack("{ss sI}", "base64", text, "size", (json_int_t)packed->size);
    free(text);
    blob_unref(packed);
    return encoded;
}

static Smd__PolicyFiles *decode_files(json_t *encoded)
{
    const char *text = string_at(encoded, "base64");
    json_int_t size = number_at(encoded, "size");

    if (!text || size < 0)
        return NULL;
    uint8_t *bytes = xcalloc(strlen(text) + 1, 1);
    Smd__PolicyFiles *files =
        EVP_DecodeBlock(bytes, (const unsigned char *)text, (int)strlen(text)) >= size
            ? smd__policy_files__unpack(NULL, (size_t)size, bytes)
            : NULL;
    free(bytes);
    return files;
}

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

Smd__PolicyVersion version_with_files(const struct policy_manager *manager,
                                      const Smd__PolicyFiles *files)
{
    Smd__PolicyVersion draft = *policy_head(manager->versions);

    if (!same_engine(draft.files, files))
        draft.engine = "";
    draft.files = (Smd__PolicyFiles *)files;
    return draft;
}

static void run_apply(void *context, struct call *call, json_t *arguments)
{
    struct policy_manager *manager = context;
    Smd__PolicyFiles *files = decode_files(json_object_get(arguments, "files"));

    if (!files) {
        call_fail(call, OUTCOME_INVALID, "the files are malformed; use \"reload\"");
        return;
    }
    Smd__PolicyVersion draft = version_with_files(manager, files);
    policy_change(manager, call,
                  (struct policy_change){&draft, "reload", .by_operator = true,
                                         .dry_run = flag_at(arguments, "dry_run")});
    message_free(files);
}

static void end_reading(struct reading *reading)
{
    if (reading->manager)
        DL_DELETE(reading->manager->readings, reading);
    json_decref(json_texts(reading->notes));
    message_free(reading->files);
    free(reading);
}

static void answer(struct reading *reading, enum outcome outcome, json_t *result, const char *error)
{
    if (reading->call && outcome == OUTCOME_OK) {
        EACH(note, reading->notes)
            json_array_append_new(json_object_get(result, "warnings"), json_printable(*note));
        if (!reading->dry_run)
            policy_manager_files_seen(reading->manager, policy_files_digest(reading->files));
        call_succeed(reading->call, json_incref(result));
    } else if (reading->call) {
        call_fail(reading->call, outcome, "%s%s", error,
                  outcome == OUTCOME_INVALID ? ". Nothing has changed" : "");
    }
    end_reading(reading);
}

static void on_applied(void *reading, const Smd__Reply *reply)
{
    json_t *result = json_loads(reply->result, 0, NULL);

    answer(reading, (enum outcome)reply->outcome, result, reply->error);
    json_decref(result);
}

/* As a request, since the command holds keys and so is closed to HTTP. */
static void ask_master(struct reading *reading)
{
    Smd__Request request = SMD__REQUEST__INIT;
    json_t *arguments =
        json_pack("{so sb}", "files", encode_files(reading->files), "dry_run", reading->dry_run);

    request.command = "policy-apply";
    request.arguments = json_dumps(arguments, JSON_COMPACT);
    control_run_request(reading->manager->parts.control, &request, call_origin(reading->call),
                        on_applied, reading);
    free(request.arguments);
    json_decref(arguments);
}

static void read_files(void *context)
{
    struct reading *reading = context;
    const struct settings *settings = reading->settings;
    struct settings fresh;

    if (settings->read_again(settings->reader_context, &fresh, &reading->error))
        reading->files = policy_files_read(&fresh, &reading->error);
    settings_read_files(&fresh, settings);
    EACH_SETTING(setting)
        if (reading->files && !reading->notes.count && !setting_is_in_policy_files(setting) &&
            !setting_is_same(settings, &fresh, setting))
            PUSH(reading->notes,
                 xstrdup("settings outside the policy have changed too, and those take "
                         "effect only when this member restarts"));
    settings_clear(&fresh);
}

static void on_read(void *context)
{
    struct reading *reading = context;
    struct policy_manager *manager = reading->manager;

    if (manager && !reading->files)
        manager->bad_files = reading->error;
    if (manager && (!reading->files ||
                    policy_files_digest(reading->files) != policy_peers_own_files(manager->peers)))
        policy_manager_note_files(manager, reading->files);
    if (manager && !reading->call)
        timer_start(&manager->watch_files, WATCH_FILES_MS);
    if (manager && reading->call && reading->files)
        ask_master(reading);
    else
        answer(reading, OUTCOME_INVALID, NULL, reading->error.text);
}

static void start_reading(struct policy_manager *manager, struct call *call, bool dry_run)
{
    struct reading *reading = NEW(struct reading);

    *reading = (struct reading){manager, call, dry_run, manager->parts.settings};
    DL_APPEND(manager->readings, reading);
    if (reading->settings->read_again) {
        loop_offload(manager->parts.loop, read_files, on_read, reading);
        return;
    }
    reading->files = policy_files_read(manager->parts.settings, &reading->error);
    on_read(reading);
}

void reload_watch_files(void *manager)
{
    start_reading(manager, NULL, false);
}

void reload_stop(struct policy_manager *manager)
{
    struct reading *reading;

    DL_FOREACH(manager->readings, reading) {
        if (reading->call)
            call_fail(reading->call, OUTCOME_UNAVAILABLE, "smd is stopping");
        reading->call = NULL;
        reading->manager = NULL;
    }
}

static void run_reload(void *manager, struct call *call, json_t *arguments)
{
    start_reading(manager, call, flag_at(arguments, "dry_run"));
}

const struct command reload_commands[] = {
    {"reload", COMMAND_CHANGES, run_reload, "dry_run?"},
    {"policy-apply", COMMAND_CHANGES | COMMAND_ON_MASTER | COMMAND_SOCKET_ONLY, run_apply,
     "files{ dry_run?"},
    {0},
};
