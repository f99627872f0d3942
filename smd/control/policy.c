#include <inttypes.h>

#include "smd/control/policy_internal.h"
#include "smd/state/lid_records.h"
#include "smd/state/records.h"

enum { REVIEW_MS = 100 };

static void try_every_m_key(struct policy_manager *manager)
{
    VECTOR(uint64_t) keys = {0};

    for (const struct policy *policy = policy_current(manager->parts.policy); policy;
         policy = policy->rival) {
        PUSH(keys, policy->m_key.current);
        PUSH(keys, policy->m_key.next);
        PUSH(keys, policy->m_key.previous);
    }
    PUSH(keys, manager->own_m_key);
    smps_set_m_keys(manager->parts.smps, keys.items, keys.count,
                    policy_current(manager->parts.policy)->m_key_protection);
    free(keys.items);
}

static void on_policy(void *context, const struct policy *before, const struct policy *after)
{
    struct policy_manager *manager = context;

    try_every_m_key(manager);
    sweeper_replan(manager->parts.sweeper);
}

void policy_manager_note_files(struct policy_manager *manager, const Smd__PolicyFiles *files)
{
    policy_peers_set_files(manager->peers, files ? policy_files_digest(files) : 0);
    if (files) {
        manager->own_m_key = files->m_key;
        manager->bad_files.text[0] = '\0';
    }
    try_every_m_key(manager);
}

void policy_manager_files_seen(struct policy_manager *manager, uint64_t digest)
{
    Smd__PolicyFilesSeen seen = SMD__POLICY_FILES_SEEN__INIT;

    seen.digest = digest;
    record_put(manager->parts.replica, record_only(RECORD_POLICY_FILES_SEEN), &seen.base);
}

size_t policy_manager_count_laggards(const struct policy_manager *manager, struct label *name)
{
    struct cluster_report report = cluster_report(manager->parts.cluster);
    size_t count = 0;

    EACH(sm, report.sms)
        if (sm->is_self ? !policy_versions_are_stored(manager->versions)
                        : sm->is_member && !policy_peer_has_stored(manager->peers, sm->guid)) {
            snprintf(name->text, sizeof(name->text), "%s", sm->name);
            count++;
        }
    free(report.sms.items);
    return count;
}

bool version_has_next_keys(const Smd__PolicyVersion *version)
{
    return version->m_key != version->files->m_key || version->sm_key != version->files->sm_key;
}

void policy_manager_use_keys(struct policy_manager *manager, const char *author)
{
    Smd__PolicyVersion draft = *policy_head(manager->versions);

    if (!version_has_next_keys(&draft))
        return;
    if (draft.m_key != draft.files->m_key)
        draft.previous_m_key = draft.m_key;
    draft.previous_sm_key = draft.sm_key;
    draft.m_key = draft.files->m_key;
    draft.sm_key = draft.files->sm_key;
    draft.keys_settled = false;
    policy_commit(manager->versions, &draft, author, "start using the new keys");
}

/* Each step waits until every member has stored the one before. A change of key waits for the last
 * to reach the ports, so that no port is left with a key that has dropped off the ring. */
static void advance_keys(struct policy_manager *manager)
{
    Smd__PolicyVersion draft = *policy_head(manager->versions);

    if ((draft.keys_settled && !version_has_next_keys(&draft)) ||
        policy_manager_count_laggards(manager, &(struct label){""}))
        return;
    if (draft.keys_settled) {
        policy_manager_use_keys(manager, "smd");
    } else if (sweeper_status(manager->parts.sweeper).converged) {
        draft.keys_settled = true;
        policy_commit(manager->versions, &draft, "smd", "stop accepting the old keys");
    }
}

static void apply_edited_files(struct policy_manager *manager)
{
    Smd__PolicyVersion draft = version_with_files(manager, manager->edited);
    struct error error;
    struct policy *policy = policy_vet(manager, &draft, &error);

    if (policy)
        policy_commit(manager->versions, &draft, "smd", "the files, edited before a restart");
    else
        log_error("%s; the stored policy stays", error.text);
    policy_manager_files_seen(manager, policy_files_digest(manager->edited));
    policy_unref(policy);
    message_free(manager->edited);
    manager->edited = NULL;
}

static bool heads_agree(Smd__PolicyHeads heads)
{
    for (size_t i = 1; i < heads.n_versions; i++)
        if (!policy_versions_agree(heads.versions[0], heads.versions[i]))
            return false;
    return true;
}

static void review(void *context)
{
    struct policy_manager *manager = context;
    struct policy_versions *versions = manager->versions;
    const Smd__PolicyVersion *head = policy_head(versions);
    Smd__PolicyHeads heads = policy_heads(versions);

    timer_start(&manager->review, REVIEW_MS);
    policy_versions_record(versions);
    if (!policy_is_confirmed(versions) || policy_versions_fault(versions))
        return;
    if (!heads.n_versions && !policy_files_are_default(head->files))
        policy_commit(versions, head, "smd", "the first master's files");
    else if (heads.n_versions > 1 && heads_agree(heads))
        policy_commit(versions, head, "smd", "join equal policies after a split");
    else if (heads.n_versions == 1 && manager->edited)
        apply_edited_files(manager);
    else if (heads.n_versions == 1)
        advance_keys(manager);
}

static void book_first_lids(const struct policy_manager *manager)
{
    if (!manager->parts.settings->first_lids.count)
        return;
    lid_book book = lid_records_read(manager->parts.replica);
    EACH(claim, manager->parts.settings->first_lids)
        if (!book.count)
            lid_records_put(manager->parts.replica, *claim);
    free(book.items);
}

/* Without a current mirror, a new master may have missed a change of policy as well. */
static void serve(void *context, bool serving)
{
    struct policy_manager *manager = context;

    timer_stop(&manager->review);
    if (!serving)
        return;
    if (manager->parts.settings->has_peers && !state_has_mirror(manager->parts.state))
        policy_set_confirmed(manager->versions, policy_peers_agree(manager->peers));
    book_first_lids(manager);
    review(manager);
}

static bool were_in_force(const struct policy_manager *manager, uint64_t digest)
{
    policy_history history = policy_history_read(manager->versions);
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
    const Smd__PolicyVersion *head = policy_head(manager->versions);
    uint64_t digest = policy_files_digest(own);

    if (digest == policy_files_digest(head->files)) {
        if (!policy_files_are_default(own))
            policy_manager_files_seen(manager, digest);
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

static bool start_versions(struct policy_manager *manager, struct error *error)
{
    const struct policy_parts *parts = &manager->parts;
    Smd__PolicyFiles *own = policy_files_read(parts->settings, error);
    bool is_good = own && policy_files_check(own, parts->own_guid, NULL, error);

    manager->versions =
        policy_versions_new(parts->loop, parts->replica, parts->events, parts->policy,
                            is_good ? own : NULL, !parts->settings->has_peers);
    if (manager->versions) {
        manager->peers = policy_peers_new(parts->loop, parts->replica, manager->versions);
        policy_manager_note_files(manager, own);
        if (is_good)
            judge_own_files(manager, own);
        else
            log_error("%s; the stored policy stays", (manager->bad_files = *error).text);
    }
    message_free(own);
    return manager->versions;
}

struct policy_manager *policy_manager_new(const struct policy_parts *parts, struct error *error)
{
    const struct command *const tables[] = {reload_commands,   policy_history_commands,
                                            partition_queries, partition_commands,
                                            replace_commands,  export_commands};
    struct policy_manager *manager = NEW(struct policy_manager);

    manager->parts = *parts;
    manager->own_m_key = parts->settings->m_key;
    if (!start_versions(manager, error)) {
        free(manager);
        return NULL;
    }
    EACH(warning, policy_current(parts->policy)->warnings)
        log_warning("%s", *warning);
    timer_init(&manager->review, parts->loop, review, manager);
    timer_init(&manager->watch_files, parts->loop, reload_watch_files, manager);
    if (parts->settings->read_again)
        timer_start(&manager->watch_files, WATCH_FILES_MS);
    policy_watch(parts->policy, on_policy, manager);
    cluster_add_task(parts->cluster, (struct master_task){"the policy", serve, NULL, manager});
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        control_add(parts->control, tables[i], manager);
    return manager;
}

void policy_manager_free(struct policy_manager *manager)
{
    if (!manager)
        return;
    reload_stop(manager);
    timer_stop(&manager->review);
    timer_stop(&manager->watch_files);
    policy_peers_free(manager->peers);
    policy_versions_free(manager->versions);
    message_free(manager->edited);
    free(manager);
}
