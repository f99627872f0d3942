/* "reload": the member that is asked reads its files on a worker, and the master applies them. */
#include <openssl/evp.h>

#include "smd/control/policy_internal.h"
#include "smd/policy/reload.h"

struct reloading {
    struct policy_manager *manager;
    struct call *call;
    bool dry_run;
    uint64_t digest;
    json_t *notes;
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

void serve_policy_apply(void *manager, struct call *call, json_t *arguments)
{
    Smd__PolicyFiles *files = decode_files(json_object_get(arguments, "files"));

    if (!files) {
        call_fail(call, OUTCOME_INVALID, "the files are malformed; use \"reload\"");
        return;
    }
    struct policy_call *waiting = policy_call_new(call, arguments);
    waiting->files = files;
    policy_apply_files(manager, files, policy_call_request(waiting));
}

static void answer(void *context, enum outcome outcome, json_t *result, const char *error)
{
    struct reloading *reloading = context;

    if (outcome == OUTCOME_OK) {
        result = json_deep_copy(result);
        json_array_extend(json_object_get(result, "warnings"), reloading->notes);
        if (!reloading->dry_run)
            reload_files_seen(reloading->manager, reloading->digest);
        call_succeed(reloading->call, result);
    } else {
        call_fail(reloading->call, outcome, "%s%s", error,
                  outcome == OUTCOME_INVALID ? ". Nothing has changed" : "");
    }
    json_decref(reloading->notes);
    free(reloading);
}

static void ask_master(struct reloading *reloading, const Smd__PolicyFiles *files)
{
    json_t *arguments =
        json_pack("{so sb}", "files", encode_files(files), "dry_run", reloading->dry_run);

    control_run(call_control(reloading->call), "policy-apply", arguments,
                call_origin(reloading->call), answer, reloading);
    json_decref(arguments);
}

static void on_read(void *context, const struct files_read *result)
{
    struct reloading *reloading = context;

    reloading->digest = result->digest;
    EACH(note, result->notes)
        json_array_append_new(reloading->notes, json_printable(*note));
    if (result->files)
        ask_master(reloading, result->files);
    else
        answer(reloading, result->stopping ? OUTCOME_UNAVAILABLE : OUTCOME_INVALID, NULL,
               result->error.text);
}

void serve_reload(void *manager, struct call *call, json_t *arguments)
{
    struct reloading *reloading = NEW(struct reloading);

    *reloading =
        (struct reloading){manager, call, flag_at(arguments, "dry_run"), .notes = json_array()};
    reload_read_files(manager, on_read, reloading);
}
