/* Showing versions of the policy, comparing them, and choosing among them. */
#include <inttypes.h>

#include "base/text.h"
#include "routing/routing.h"
#include "smd/control/policy_internal.h"

static bool is_head(const struct policy_manager *manager, const Smd__PolicyVersion *version)
{
    Smd__PolicyHeads heads = policy_heads(manager->versions);

    for (size_t i = 0; i < heads.n_versions; i++)
        if (heads.versions[i]->id == version->id)
            return true;
    return !heads.n_versions;
}

static bool is_called(const Smd__PolicyVersion *version, const char *name)
{
    json_t *id = json_version_id(version);
    uint64_t number;
    bool fits = strcasecmp(name, json_string_value(id)) == 0 ||
                (text_to_number(name, &number) && number == version->number);

    json_decref(id);
    return fits;
}

/* By number or by ID. Without a name it is the one in force, or else its parent. Fails the call if
 * there is none; release any other with message_free. */
static Smd__PolicyVersion *find_version(const struct policy_manager *manager, struct call *call,
                                        const char *name, bool parent)
{
    const Smd__PolicyVersion *head = policy_head(manager->versions);
    Smd__PolicyVersion *found = NULL;
    size_t count = 0;

    if (!name && !parent)
        return message_copy(&head->base);
    policy_history history = policy_history_read(manager->versions);
    EACH(version, history)
        if (name ? is_called(*version, name)
                 : head->n_ancestors && head->ancestors[0] == (*version)->id) {
            found = *version;
            count++;
        }
    found = count == 1 ? message_copy(&found->base) : NULL;
    policy_history_clear(&history);
    if (count > 1)
        call_fail(call, OUTCOME_INVALID, "%zu versions have that number; give an ID", count);
    else if (!count && name)
        call_fail(call, OUTCOME_NOT_FOUND, "version '%.20s' is not in `smctl policy history`",
                  name);
    else if (!count)
        call_fail(call, OUTCOME_NOT_FOUND, "no earlier version is on record");
    return found;
}

static json_t *describe_version(const struct policy_manager *manager,
                                const Smd__PolicyVersion *version)
{
    return json_pack("{sI so sI so so sb}", "version", (json_int_t)version->number, "id",
                     json_version_id(version), "time_ms", (json_int_t)version->time_ms, "author",
                     json_printable(version->author), "summary", json_printable(version->summary),
                     "in_force", is_head(manager, version));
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

static json_t *describe_content(const Smd__PolicyVersion *version, const struct policy *policy)
{
    const Smd__PolicyFiles *files = version->files;
    json_t *warnings = json_array();
    char *partitions = NULL;
    size_t size;
    FILE *out = open_memstream(&partitions, &size);

    partitions_write(out, &policy->partitions);
    fclose(out);
    EACH(warning, policy->warnings)
        json_array_append_new(warnings, json_printable(*warning));
    json_t *content = json_pack(
        "{so so so so so so so so so}", "routing_engine", json_printable(policy->routing_engine),
        "keys", describe_keys(version), "settings", json_lines(files->settings), "partitions_file",
        json_printable(files->partitions_path), "partitions", json_lines(partitions), "qos_file",
        json_printable(files->qos_path), "qos", json_lines(files->qos), "root_file",
        json_printable(files->roots_path), "warnings", warnings);
    free(partitions);
    return content;
}

static void run_show(void *manager, struct call *call, json_t *arguments)
{
    Smd__PolicyVersion *version =
        find_version(manager, call, string_at(arguments, "version"), false);
    struct error error;
    struct policy *policy = version ? policy_compile(version, &error) : NULL;

    if (policy) {
        json_t *result = describe_version(manager, version);

        json_object_update_new(result, describe_content(version, policy));
        call_succeed(call, result);
    } else if (version) {
        call_fail(call, OUTCOME_FAILED, "%s", error.text);
    }
    policy_unref(policy);
    message_free(version);
}

static void run_history(void *context, struct call *call, json_t *arguments)
{
    const struct policy_manager *manager = context;
    policy_history history = policy_history_read(manager->versions);
    json_t *versions = json_array();

    EACH(version, history)
        json_array_append_new(versions, describe_version(manager, *version));
    policy_history_clear(&history);
    call_succeed(call, json_pack("{so}", "versions", versions));
}

static void answer_diff(struct call *call, const Smd__PolicyVersion *from,
                        const Smd__PolicyVersion *to)
{
    struct error error;
    struct compiled_version before = {from, policy_compile(from, &error)};
    struct compiled_version after = {to, policy_compile(to, &error)};

    if (before.policy && after.policy)
        call_succeed(call, json_pack("{sI sI so}", "from", (json_int_t)from->number, "to",
                                     (json_int_t)to->number, "changes",
                                     json_texts(policy_diff(before, after))));
    else
        call_fail(call, OUTCOME_FAILED, "%s", error.text);
    policy_unref(before.policy);
    policy_unref(after.policy);
}

static void run_diff(void *manager, struct call *call, json_t *arguments)
{
    Smd__PolicyVersion *from = find_version(manager, call, string_at(arguments, "from"), true);
    Smd__PolicyVersion *to =
        from ? find_version(manager, call, string_at(arguments, "to"), false) : NULL;

    if (to)
        answer_diff(call, from, to);
    message_free(from);
    message_free(to);
}

/* Keys never go back by this road: the ports may no longer have them. */
static void keep_keys(Smd__PolicyVersion *draft, const Smd__PolicyVersion *head)
{
    draft->files->m_key = head->files->m_key;
    draft->files->sm_key = head->files->sm_key;
    draft->files->sa_key = head->files->sa_key;
    draft->m_key = head->m_key;
    draft->previous_m_key = head->previous_m_key;
    draft->sm_key = head->sm_key;
    draft->previous_sm_key = head->previous_sm_key;
    draft->keys_settled = head->keys_settled;
}

static void reinstate(struct policy_manager *manager, struct call *call,
                      const Smd__PolicyVersion *version, struct policy_change change)
{
    Smd__PolicyVersion draft = *version;
    char *summary = xasprintf("%s version %" PRIu64, change.summary, version->number);
    struct partitions added;

    policy_version_added(version, &added, &(struct error){0});
    draft_set_added(&draft, manager, &added);
    change.draft = &draft;
    change.summary = summary;
    change.by_operator = true;
    policy_change(manager, call, change);
    draft_clear_added(&draft);
    partitions_clear(&added);
    free(summary);
}

static void run_rollback(void *context, struct call *call, json_t *arguments)
{
    struct policy_manager *manager = context;
    Smd__PolicyVersion *version =
        find_version(manager, call, string_at(arguments, "version"), true);

    if (!version)
        return;
    keep_keys(version, policy_head(manager->versions));
    reinstate(manager, call, version,
              (struct policy_change){.summary = "roll back to",
                                     .dry_run = flag_at(arguments, "dry_run")});
    message_free(version);
}

/* The side that loses may have changed the keys, and ports on that side still have its M_Key. */
static void keep_rival_keys(Smd__PolicyVersion *version, Smd__PolicyHeads heads)
{
    for (size_t i = 0; i < heads.n_versions; i++) {
        const Smd__PolicyVersion *rival = heads.versions[i];

        if (rival->m_key && rival->m_key != version->m_key)
            version->previous_m_key = rival->m_key;
        if (rival->sm_key != version->sm_key)
            version->previous_sm_key = rival->sm_key;
        version->keys_settled &= rival->m_key == version->m_key && rival->sm_key == version->sm_key;
    }
}

static void run_confirm(void *context, struct call *call, json_t *arguments)
{
    struct policy_manager *manager = context;
    const char *name = string_at(arguments, "version");
    bool forked = policy_heads(manager->versions).n_versions > 1;

    if (forked && !name) {
        call_fail(
            call, OUTCOME_INVALID,
            "a split has left rival policies; give the ID of one, from `smctl policy history`");
        return;
    }
    if (!forked && !name && flag_at(arguments, "keys"))
        policy_manager_use_keys(manager, call_origin(call));
    Smd__PolicyVersion *version = find_version(manager, call, name, false);
    if (version && !is_head(manager, version)) {
        call_fail(call, OUTCOME_INVALID, "that version is not in force; roll back to it instead");
    } else if (version) {
        keep_rival_keys(version, policy_heads(manager->versions));
        reinstate(manager, call, version,
                  (struct policy_change){.summary = "choose", .settles = true});
    }
    message_free(version);
}

static void run_engine(void *context, struct call *call, json_t *arguments)
{
    struct policy_manager *manager = context;
    Smd__PolicyVersion draft = *policy_head(manager->versions);
    const char *chain = string_at(arguments, "chain");
    struct error error = {"give a chain of engines"};

    if (!chain || !*chain || !routing_check_chain(chain, &error)) {
        call_fail(call, OUTCOME_INVALID, "%s", error.text);
        return;
    }
    char *summary = xasprintf("route by %s", chain);
    if (strcmp(chain, policy_current(manager->parts.policy)->routing_engine) != 0)
        draft.engine = (char *)chain;
    policy_change(
        manager, call,
        (struct policy_change){&draft, summary, .dry_run = flag_at(arguments, "dry_run")});
    free(summary);
}

const struct command policy_history_commands[] = {
    {"policy-show", 0, run_show, "version"},
    {"policy-history", 0, run_history},
    {"policy-diff", 0, run_diff, "from to"},
    {"policy-rollback", COMMAND_CHANGES | COMMAND_ON_MASTER, run_rollback, "version dry_run?"},
    {"policy-confirm", COMMAND_CHANGES | COMMAND_ON_MASTER, run_confirm, "version keys?"},
    {"routing-engine", COMMAND_CHANGES | COMMAND_ON_MASTER, run_engine, "chain dry_run?"},
    {0},
};
