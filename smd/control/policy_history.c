/* Showing versions of the policy, comparing them, and choosing among them. */
#include "routing/routing.h"
#include "smd/control/policy_internal.h"
#include "smd/policy/diff.h"

/* What a worker reads. Each version holds whole files, so it is the worker that unpacks them. */
struct archive {
    packed_history packed;
    policy_history history;
    Smd__PolicyVersion *head;
    VECTOR(uint64_t) in_force; /* the versions' IDs */
    const struct tenants *tenants;
    json_t *(*answer)(const struct archive *archive, json_t *arguments, struct failure *failure);
};

static json_t *build_answer(void *inputs, json_t *arguments, struct failure *failure)
{
    struct archive *archive = inputs;

    archive->history = policy_history_unpack(archive->packed);
    json_t *result = archive->answer(archive, arguments, failure);
    policy_history_clear(&archive->history);
    message_free(archive->head);
    free(archive->in_force.items);
    tenants_unref(archive->tenants);
    free(archive);
    return result;
}

static void consult(const struct policy_manager *manager, struct call *call, struct archive archive)
{
    Smd__PolicyHeads heads = policy_heads(manager->stores.versions);

    archive.packed = policy_history_packed(manager->stores.versions);
    archive.head = message_copy(&policy_head(manager->stores.versions)->base);
    archive.tenants = tenants_ref(policy_current(manager->parts.policy)->tenants);
    for (size_t i = 0; i < heads.n_versions; i++)
        PUSH(archive.in_force, heads.versions[i]->id);
    call_answer_on_worker(call, build_answer, xmemdup(&archive, sizeof(archive)));
}

static bool is_in_force(const struct archive *archive, const Smd__PolicyVersion *version)
{
    EACH(id, archive->in_force)
        if (*id == version->id)
            return true;
    return !archive->in_force.count;
}

static const Smd__PolicyVersion *find_version(const struct archive *archive, const char *name,
                                              bool previous, struct failure *failure)
{
    struct policy_answer answer = {0};
    const Smd__PolicyVersion *version =
        policy_history_find(archive->history, archive->head, name, previous, &answer);

    if (!version)
        fail_with(failure, outcome_of(answer.outcome), "%s", answer.error.text);
    return version;
}

static json_t *describe_version(const struct archive *archive, const Smd__PolicyVersion *version)
{
    return json_pack("{sI so sI so so sb}", "version", (json_int_t)version->number, "id",
                     json_version_id(version), "time_ms", (json_int_t)version->time_ms, "author",
                     json_printable(version->author), "summary", json_printable(version->summary),
                     "in_force", is_in_force(archive, version));
}

static json_t *describe_keys(const Smd__PolicyVersion *version)
{
    const Smd__PolicyFiles *files = version->files;

    return json_pack("{ss ss ss}", "m_key",
                     version->m_key != files->m_key ? "changing"
                     : version->m_key               ? "set"
                                                    : "none",
                     "sm_key",
                     version->sm_key != files->sm_key ? "changing"
                     : version->sm_key != 1           ? "set"
                                                      : "default",
                     "sa_key", files->sa_key != 1 ? "set" : "default");
}

static json_t *describe_settings(const Smd__PolicyVersion *version)
{
    json_t *lines = json_lines(version->files->settings);

    EACH_VALUE(value, version->settings) {
        char *text = setting_value_text(*value);
        char *line = xasprintf("%s = %s;", (*value)->name, text);

        if (!(*value)->is_default)
            json_array_append_new(lines, json_printable(line));
        free(line);
        free(text);
    }
    return lines;
}

static json_t *describe_content(const Smd__PolicyVersion *version, const struct policy *policy)
{
    const Smd__PolicyFiles *files = version->files;
    json_t *warnings = json_array();
    char *partitions = NULL;
    size_t size;
    FILE *out = open_memstream(&partitions, &size);

    struct partitions merged = {0};

    policy_merge_partitions(policy, &merged);
    partitions_write(out, &merged);
    partitions_clear(&merged);
    fclose(out);
    EACH(warning, policy->warnings)
        json_array_append_new(warnings, json_printable(*warning));
    json_t *content = json_pack(
        "{so so so so so so so so so}", "routing_engine", json_printable(policy->routing_engine),
        "keys", describe_keys(version), "settings", describe_settings(version), "partitions_file",
        json_printable(files->partitions_path), "partitions", json_lines(partitions), "qos_file",
        json_printable(files->qos_path), "qos", json_lines(files->qos), "root_file",
        json_printable(files->roots_path), "warnings", warnings);
    free(partitions);
    return content;
}

static json_t *answer_show(const struct archive *archive, json_t *arguments,
                           struct failure *failure)
{
    const Smd__PolicyVersion *version =
        find_version(archive, string_at(arguments, "version"), false, failure);
    struct error error;

    if (!version)
        return NULL;
    struct policy *compiled = policy_compile(version, &error);
    if (!compiled)
        return fail_with(failure, OUTCOME_FAILED, "%s", error.text);
    const struct policy *policy =
        policy_with_tenants(compiled, is_in_force(archive, version) ? archive->tenants : NULL);
    json_t *result = describe_version(archive, version);
    json_object_update_new(result, describe_content(version, policy));
    policy_unref(policy);
    policy_unref(compiled);
    return result;
}

void serve_policy_show(void *manager, struct call *call, json_t *arguments)
{
    consult(manager, call, (struct archive){.answer = answer_show});
}

static json_t *answer_history(const struct archive *archive, json_t *arguments,
                              struct failure *failure)
{
    json_t *versions = json_array();

    EACH(version, archive->history)
        json_array_append_new(versions, describe_version(archive, *version));
    return json_pack("{so}", "versions", versions);
}

void serve_policy_history(void *manager, struct call *call, json_t *arguments)
{
    consult(manager, call, (struct archive){.answer = answer_history});
}

static json_t *answer_diff(const struct archive *archive, json_t *arguments,
                           struct failure *failure)
{
    const Smd__PolicyVersion *from =
        find_version(archive, string_at(arguments, "from"), true, failure);
    const Smd__PolicyVersion *to =
        from ? find_version(archive, string_at(arguments, "to"), false, failure) : NULL;
    struct error error;

    if (!to)
        return NULL;
    struct compiled_version before = {from, policy_compile(from, &error)};
    struct compiled_version after = {to, policy_compile(to, &error)};
    json_t *result =
        before.policy && after.policy
            ? json_pack("{sI sI so}", "from", (json_int_t)from->number, "to",
                        (json_int_t)to->number, "changes", json_texts(policy_diff(before, after)))
            : fail_with(failure, OUTCOME_FAILED, "%s", error.text);
    policy_unref(before.policy);
    policy_unref(after.policy);
    return result;
}

void serve_policy_diff(void *manager, struct call *call, json_t *arguments)
{
    consult(manager, call, (struct archive){.answer = answer_diff});
}

void serve_policy_rollback(void *manager, struct call *call, json_t *arguments)
{
    policy_roll_back(manager, string_at(arguments, "version"),
                     policy_call_request(policy_call_new(call, arguments)));
}

void serve_policy_confirm(void *manager, struct call *call, json_t *arguments)
{
    policy_confirm(manager, string_at(arguments, "version"), flag_at(arguments, "keys"),
                   policy_call_request(policy_call_new(call, arguments)));
}

void serve_routing_engine(void *manager, struct call *call, json_t *arguments)
{
    const char *chain = string_at(arguments, "chain");
    struct error error = {"give a chain of engines"};

    if (chain && *chain && routing_check_chain(chain, &error))
        policy_set_engine(manager, chain, policy_call_request(policy_call_new(call, arguments)));
    else
        call_fail(call, OUTCOME_INVALID, "%s", error.text);
}
