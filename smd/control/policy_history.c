/* Showing versions of the policy, comparing them, and choosing among them. */
#include "routing/routing.h"
#include "smd/control/policy_internal.h"
#include "smd/policy/diff.h"

/* Fails the call if there is none; release any other with message_free. */
static Smd__PolicyVersion *find_version(const struct policy_manager *manager, struct call *call,
                                        const char *name, bool previous)
{
    struct policy_answer answer = {0};
    Smd__PolicyVersion *version = policy_find_version(manager, name, previous, &answer);

    if (!version)
        call_fail(call, outcome_of(&answer), "%s", answer.error.text);
    return version;
}

static json_t *describe_version(const struct policy_manager *manager,
                                const Smd__PolicyVersion *version)
{
    return json_pack("{sI so sI so so sb}", "version", (json_int_t)version->number, "id",
                     json_version_id(version), "time_ms", (json_int_t)version->time_ms, "author",
                     json_printable(version->author), "summary", json_printable(version->summary),
                     "in_force", policy_is_in_force(manager, version));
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

/* What a worker compiles. */
struct shown_versions {
    Smd__PolicyVersion *from, *to;
    const struct tenants *tenants; /* if `to` is in force */
    json_t *heading;
};

static json_t *end_showing(struct shown_versions *shown, json_t *result)
{
    message_free(shown->from);
    message_free(shown->to);
    tenants_unref(shown->tenants);
    json_decref(shown->heading);
    free(shown);
    return result;
}

static json_t *build_show(void *inputs, json_t *arguments, struct failure *failure)
{
    struct shown_versions *shown = inputs;
    struct error error;
    struct policy *compiled = policy_compile(shown->to, &error);

    if (!compiled)
        return end_showing(shown, fail_with(failure, OUTCOME_FAILED, "%s", error.text));
    const struct policy *policy = policy_with_tenants(compiled, shown->tenants);
    json_object_update_new(shown->heading, describe_content(shown->to, policy));
    policy_unref(policy);
    policy_unref(compiled);
    return end_showing(shown, json_incref(shown->heading));
}

void serve_policy_show(void *context, struct call *call, json_t *arguments)
{
    const struct policy_manager *manager = context;
    struct shown_versions shown = {
        .to = find_version(manager, call, string_at(arguments, "version"), false)};

    if (!shown.to)
        return;
    shown.heading = describe_version(manager, shown.to);
    if (policy_is_in_force(manager, shown.to))
        shown.tenants = tenants_ref(policy_current(manager->parts.policy)->tenants);
    call_answer_on_worker(call, build_show, xmemdup(&shown, sizeof(shown)));
}

void serve_policy_history(void *context, struct call *call, json_t *arguments)
{
    const struct policy_manager *manager = context;
    policy_history history = policy_history_read(manager->stores.versions);
    json_t *versions = json_array();

    EACH(version, history)
        json_array_append_new(versions, describe_version(manager, *version));
    policy_history_clear(&history);
    call_succeed(call, json_pack("{so}", "versions", versions));
}

static json_t *build_diff(void *inputs, json_t *arguments, struct failure *failure)
{
    struct shown_versions *shown = inputs;
    struct error error;
    struct compiled_version before = {shown->from, policy_compile(shown->from, &error)};
    struct compiled_version after = {shown->to, policy_compile(shown->to, &error)};
    json_t *result = before.policy && after.policy
                         ? json_pack("{sI sI so}", "from", (json_int_t)shown->from->number, "to",
                                     (json_int_t)shown->to->number, "changes",
                                     json_texts(policy_diff(before, after)))
                         : fail_with(failure, OUTCOME_FAILED, "%s", error.text);

    policy_unref(before.policy);
    policy_unref(after.policy);
    return end_showing(shown, result);
}

void serve_policy_diff(void *manager, struct call *call, json_t *arguments)
{
    struct shown_versions shown = {find_version(manager, call, string_at(arguments, "from"), true)};

    shown.to = shown.from ? find_version(manager, call, string_at(arguments, "to"), false) : NULL;
    if (shown.to)
        call_answer_on_worker(call, build_diff, xmemdup(&shown, sizeof(shown)));
    else
        message_free(shown.from);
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
