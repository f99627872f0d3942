#include <inttypes.h>

#include "smd/control/policy_internal.h"
#include "smd/state/lid_records.h"

enum { REVIEW_MS = 100 };

static const char seen_key[] = "local/policy-files";

static void try_every_m_key(struct steward *steward)
{
    VECTOR(uint64_t) keys = {0};

    for (const struct policy *policy = policy_current(steward->parts.policy); policy;
         policy = policy->rival) {
        PUSH(keys, policy->m_key.current);
        PUSH(keys, policy->m_key.next);
        PUSH(keys, policy->m_key.previous);
    }
    PUSH(keys, steward->own_m_key);
    smps_set_m_keys(steward->parts.smps, keys.items, keys.count,
                    policy_current(steward->parts.policy)->m_key_protection);
    free(keys.items);
}

static void on_policy(void *context, const struct policy *before, const struct policy *after)
{
    struct steward *steward = context;

    try_every_m_key(steward);
    sweeper_replan(steward->parts.sweeper);
}

void steward_note_files(struct steward *steward, const Smd__PolicyFiles *files)
{
    policy_peers_set_files(steward->peers, files ? policy_files_digest(files) : 0);
    if (files) {
        steward->own_m_key = files->m_key;
        steward->bad_files.text[0] = '\0';
    }
    try_every_m_key(steward);
}

void steward_files_seen(struct steward *steward, uint64_t digest)
{
    Smd__PolicyFilesSeen seen = SMD__POLICY_FILES_SEEN__INIT;

    seen.digest = digest;
    replica_put(steward->parts.replica, seen_key, &seen.base, STORED);
}

size_t steward_count_laggards(const struct steward *steward, struct label *name)
{
    struct cluster_report report = cluster_report(steward->parts.cluster);
    size_t count = 0;

    EACH(sm, report.sms)
        if (sm->is_self ? !policy_versions_are_stored(steward->versions)
                        : sm->is_member && !policy_peer_has_stored(steward->peers, sm->guid)) {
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

void steward_use_keys(struct steward *steward, const char *author)
{
    Smd__PolicyVersion draft = *policy_head(steward->versions);

    if (!version_has_next_keys(&draft))
        return;
    if (draft.m_key != draft.files->m_key)
        draft.previous_m_key = draft.m_key;
    draft.previous_sm_key = draft.sm_key;
    draft.m_key = draft.files->m_key;
    draft.sm_key = draft.files->sm_key;
    draft.keys_settled = false;
    policy_commit(steward->versions, &draft, author, "start using the new keys");
}

/* Each step waits until every member has stored the one before. A change of key waits for the last
 * to reach the ports, so that no port is left with a key that has dropped off the ring. */
static void advance_keys(struct steward *steward)
{
    Smd__PolicyVersion draft = *policy_head(steward->versions);

    if ((draft.keys_settled && !version_has_next_keys(&draft)) ||
        steward_count_laggards(steward, &(struct label){""}))
        return;
    if (draft.keys_settled) {
        steward_use_keys(steward, "smd");
    } else if (sweeper_status(steward->parts.sweeper).converged) {
        draft.keys_settled = true;
        policy_commit(steward->versions, &draft, "smd", "stop accepting the old keys");
    }
}

static void apply_edited_files(struct steward *steward)
{
    Smd__PolicyVersion draft = version_with_files(steward, steward->edited);
    struct error error;
    struct policy *policy = policy_vet(steward, &draft, &error);

    if (policy)
        policy_commit(steward->versions, &draft, "smd", "the files, edited before a restart");
    else
        log_error("%s; the stored policy stays", error.text);
    steward_files_seen(steward, policy_files_digest(steward->edited));
    policy_unref(policy);
    message_free(steward->edited);
    steward->edited = NULL;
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
    struct steward *steward = context;
    struct policy_versions *versions = steward->versions;
    const Smd__PolicyVersion *head = policy_head(versions);
    Smd__PolicyHeads heads = policy_heads(versions);

    timer_start(&steward->review, REVIEW_MS);
    policy_versions_record(versions);
    if (!policy_is_confirmed(versions) || policy_versions_fault(versions))
        return;
    if (!heads.n_versions && !policy_files_are_default(head->files))
        policy_commit(versions, head, "smd", "the first master's files");
    else if (heads.n_versions > 1 && heads_agree(heads))
        policy_commit(versions, head, "smd", "join equal policies after a split");
    else if (heads.n_versions == 1 && steward->edited)
        apply_edited_files(steward);
    else if (heads.n_versions == 1)
        advance_keys(steward);
}

static void book_first_lids(const struct steward *steward)
{
    if (!steward->parts.settings->first_lids.count)
        return;
    lid_book book = lid_records_read(steward->parts.replica);
    EACH(claim, steward->parts.settings->first_lids)
        if (!book.count)
            lid_records_put(steward->parts.replica, *claim);
    free(book.items);
}

/* Without a current mirror, a new master may have missed a change of policy as well. */
static void serve(void *context, bool serving)
{
    struct steward *steward = context;

    timer_stop(&steward->review);
    if (!serving)
        return;
    if (steward->parts.settings->has_peers && !state_has_mirror(steward->parts.state))
        policy_set_confirmed(steward->versions, policy_peers_agree(steward->peers));
    book_first_lids(steward);
    review(steward);
}

static bool were_in_force(const struct steward *steward, uint64_t digest)
{
    policy_history history = policy_history_read(steward->versions);
    bool found = false;

    EACH(version, history)
        found |= policy_files_digest((*version)->files) == digest;
    policy_history_clear(&history);
    return found;
}

/* A lone member has nobody whose policy could be newer, so files that were edited while it was down
 * are meant to apply. Files that it has known before are older than the policy. */
static void judge_own_files(struct steward *steward, const Smd__PolicyFiles *own)
{
    const Smd__PolicyVersion *head = policy_head(steward->versions);
    uint64_t digest = policy_files_digest(own);

    if (digest == policy_files_digest(head->files)) {
        if (!policy_files_are_default(own))
            steward_files_seen(steward, digest);
        return;
    }
    Smd__PolicyFilesSeen *seen =
        replica_read(steward->parts.replica, seen_key, &smd__policy_files_seen__descriptor);
    bool is_known = (seen && seen->digest == digest) || were_in_force(steward, digest);
    bool drops_something = (*head->files->partitions_path && !*own->partitions_path) ||
                           (head->files->m_key && !own->m_key);
    message_free(seen);
    if (!steward->parts.settings->has_peers && !is_known && !drops_something)
        steward->edited = message_copy(&own->base);
    else
        log_warning("this member's files differ from policy version %" PRIu64
                    ", which stays in force; `smctl reload --dry-run` shows how",
                    head->number);
}

static bool start_versions(struct steward *steward, struct error *error)
{
    const struct policy_parts *parts = &steward->parts;
    Smd__PolicyFiles *own = policy_files_read(parts->settings, error);
    bool is_good = own && policy_files_check(own, parts->own_guid, NULL, error);

    steward->versions =
        policy_versions_new(parts->loop, parts->replica, parts->events, parts->policy,
                            is_good ? own : NULL, !parts->settings->has_peers);
    if (steward->versions) {
        steward->peers = policy_peers_new(parts->loop, parts->replica, steward->versions);
        steward_note_files(steward, own);
        if (is_good)
            judge_own_files(steward, own);
        else
            log_error("%s; the stored policy stays", (steward->bad_files = *error).text);
    }
    message_free(own);
    return steward->versions;
}

struct steward *steward_new(const struct policy_parts *parts, struct error *error)
{
    const struct command *const tables[] = {reload_commands,   policy_history_commands,
                                            partition_queries, partition_commands,
                                            replace_commands,  export_commands};
    struct steward *steward = NEW(struct steward);

    steward->parts = *parts;
    steward->own_m_key = parts->settings->m_key;
    if (!start_versions(steward, error)) {
        free(steward);
        return NULL;
    }
    EACH(warning, policy_current(parts->policy)->warnings)
        log_warning("%s", *warning);
    timer_init(&steward->review, parts->loop, review, steward);
    timer_init(&steward->watch_files, parts->loop, reload_watch_files, steward);
    if (parts->settings->read_again)
        timer_start(&steward->watch_files, WATCH_FILES_MS);
    policy_watch(parts->policy, on_policy, steward);
    cluster_add_duty(parts->cluster, (struct duty){"the policy", serve, NULL, steward});
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        control_add(parts->control, tables[i], steward);
    return steward;
}

void steward_free(struct steward *steward)
{
    if (!steward)
        return;
    reload_stop(steward);
    timer_stop(&steward->review);
    timer_stop(&steward->watch_files);
    policy_peers_free(steward->peers);
    policy_versions_free(steward->versions);
    message_free(steward->edited);
    free(steward);
}
