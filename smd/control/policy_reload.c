/* "reload": the member that is asked reads its files on a worker, and the master applies them. */
#include <openssl/evp.h>

#include "smd/control/policy_internal.h"
#include "smd/policy/reload.h"

struct reloading {
    struct policy_manager *manager;
    struct call *call;
    bool dry_run;
    uint64_t digest;
    struct settings own;
    json_t *notes;
};

/* JSON holds only UTF-8, and a comment in a file may be anything. */
static json_t *encode(const ProtobufCMessage *message)
{
    struct blob *packed = message_pack(message);
    unsigned char *text = xcalloc(packed->size / 3 * 4 + 5, 1);

    EVP_EncodeBlock(text, packed->bytes, (int)packed->size);
    json_t *encoded = json_pack("{ss sI}", "base64", text, "size", (json_int_t)packed->size);
    free(text);
    blob_unref(packed);
    return encoded;
}

static void *decode(const ProtobufCMessageDescriptor *type, json_t *encoded)
{
    const char *text = string_at(encoded, "base64");
    json_int_t size = number_at(encoded, "size");

    if (!text || size < 0)
        return NULL;
    uint8_t *bytes = xcalloc(strlen(text) + 1, 1);
    void *message = EVP_DecodeBlock(bytes, (const unsigned char *)text, (int)strlen(text)) >= size
                        ? protobuf_c_message_unpack(type, NULL, (size_t)size, bytes)
                        : NULL;
    free(bytes);
    return message;
}

void serve_policy_apply(void *manager, struct call *call, json_t *arguments)
{
    json_t *encoded = json_object_get(arguments, "files");
    Smd__PolicyFiles *files = decode(&smd__policy_files__descriptor, encoded);

    if (!files) {
        call_fail(call, OUTCOME_INVALID, "the files are malformed; use \"reload\"");
        return;
    }
    struct policy_call *waiting = policy_call_new(call, arguments);
    waiting->files = files;
    waiting->settings =
        decode(&smd__setting_values__descriptor, json_object_get(encoded, "settings"));
    policy_apply_files(manager, files, waiting->settings, policy_call_request(waiting));
}

static void answer(void *context, enum outcome outcome, json_t *result, const char *error)
{
    struct reloading *reloading = context;

    if (outcome == OUTCOME_OK) {
        result = json_deep_copy(result);
        json_array_extend(json_object_get(result, "warnings"), reloading->notes);
        if (!reloading->dry_run)
            reload_accepted(reloading->manager, reloading->digest, &reloading->own);
        call_succeed(reloading->call, result);
    } else {
        call_fail(reloading->call, outcome, "%s%s", error,
                  outcome == OUTCOME_INVALID ? ". Nothing has changed" : "");
    }
    json_decref(reloading->notes);
    settings_clear(&reloading->own);
    free(reloading);
}

/* The settings go inside "files", since a master of release 0.1 refuses an argument that it lacks.
 */
static void ask_master(struct reloading *reloading, const struct files_read *read)
{
    json_t *files = encode(&read->files->base);

    json_object_set_new(files, "settings", encode(&read->settings->base));
    settings_copy(&reloading->own, read->own);
    json_t *arguments = json_pack("{so sb}", "files", files, "dry_run", reloading->dry_run);

    call_run_another(reloading->call, "policy-apply", arguments, answer, reloading);
    json_decref(arguments);
}

static void on_read(void *context, const struct files_read *result)
{
    struct reloading *reloading = context;

    reloading->digest = result->digest;
    EACH(note, result->notes)
        json_array_append_new(reloading->notes, json_printable(*note));
    if (result->files)
        ask_master(reloading, result);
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
