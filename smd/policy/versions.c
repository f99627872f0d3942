#include "smd/policy/versions.h"

#include <sys/param.h>

#include "smd/state/records.h"

/* A version that is HORIZON changes ahead is taken for a descendant, whatever it names. */
enum {
    HORIZON = 512,
    MOST_ANCESTORS = 2 * HORIZON,
    HISTORY_VERSIONS = 64,
    HISTORY_BYTES = 16 << 20
};

struct policy_versions {
    struct loop *loop;
    struct replica *replica;
    struct events *events;
    struct policy_state *state;
    policy_history heads;
    Smd__PolicyVersion *provisional;
    bool confirmed, stored;
    uint64_t announced, files_digest;
    struct timer settle;
    struct error fault;
};

const Smd__PolicyVersion *policy_head(const struct policy_versions *versions)
{
    return versions->heads.count ? versions->heads.items[0] : versions->provisional;
}

uint64_t policy_versions_files_digest(const struct policy_versions *versions)
{
    return versions->files_digest;
}

Smd__PolicyHeads policy_heads(const struct policy_versions *versions)
{
    Smd__PolicyHeads heads = SMD__POLICY_HEADS__INIT;

    heads.versions = versions->heads.items;
    heads.n_versions = versions->heads.count;
    return heads;
}

static bool includes(const Smd__PolicyVersion *version, uint64_t id)
{
    for (size_t i = 0; i < version->n_ancestors; i++)
        if (version->ancestors[i] == id)
            return true;
    return version->id == id;
}

static bool supersedes(const Smd__PolicyVersion *newer, const Smd__PolicyVersion *older)
{
    return includes(newer, older->id) || newer->number > older->number + HORIZON;
}

bool policy_versions_know(const struct policy_versions *versions, uint64_t id)
{
    EACH(head, versions->heads)
        if (includes(*head, id))
            return true;
    return false;
}

static int newest_first(const void *left, const void *right)
{
    const Smd__PolicyVersion *a = *(Smd__PolicyVersion *const *)left;
    const Smd__PolicyVersion *b = *(Smd__PolicyVersion *const *)right;

    return a->number != b->number ? COMPARE(b->number, a->number) : COMPARE(b->id, a->id);
}

/* The first of `count` versions, held back by the others. */
static struct policy *compile_all(Smd__PolicyVersion *const *list, size_t count,
                                  struct error *error)
{
    struct policy *policy = policy_compile(*list, error);

    if (policy && count > 1 && !(policy->rival = compile_all(list + 1, count - 1, error))) {
        policy_unref(policy);
        return NULL;
    }
    return policy;
}

static void announce(struct policy_versions *versions)
{
    const Smd__PolicyVersion *head = policy_head(versions);
    uint64_t news = head->id + versions->heads.count;

    if (news == versions->announced)
        return;
    versions->announced = news;
    if (versions->heads.count > 1)
        events_add(versions->events, LEVEL_WARNING, "policy",
                   "a split has left %zu policies; only memberships in all of them apply, until "
                   "`smctl policy confirm` chooses one",
                   versions->heads.count);
    else if (!replica_leads(versions->replica))
        log_info("policy version %" PRIu64 " is in force: %s", head->number, head->summary);
}

/* A version from a later release may say what this one cannot read. The last good policy then
 * stays, and counts as stale. */
static void install(struct policy_versions *versions)
{
    size_t count = versions->heads.count;
    struct policy *policy = compile_all(count ? versions->heads.items : &versions->provisional,
                                        MAX(count, 1U), &versions->fault);
    bool is_sound = policy;

    if (is_sound) {
        versions->fault.text[0] = '\0';
        announce(versions);
    } else {
        log_error("this member cannot use the cluster's policy: %s", versions->fault.text);
        policy = compile_all(&versions->provisional, 1, &(struct error){0});
    }
    if (!policy)
        return;
    policy->may_be_stale = !versions->confirmed || !is_sound;
    policy_install(versions->state, policy);
}

static void settle(void *context)
{
    struct policy_versions *versions = context;
    Smd__PolicyHeads heads = policy_heads(versions);

    timer_stop(&versions->settle);
    if (heads.n_versions)
        record_put(versions->replica, record_only(RECORD_POLICY_HEADS), &heads.base);
    policy_versions_record(versions);
    versions->files_digest = policy_files_digest(policy_head(versions)->files);
    install(versions);
}

/* It takes effect a moment later, since a snapshot brings many versions in no order. */
void policy_versions_consider(struct policy_versions *versions, const Smd__PolicyVersion *version)
{
    size_t kept = 0;

    if (!version || !version->files || !version->number)
        return;
    EACH(head, versions->heads)
        if (supersedes(*head, version))
            return;
    EACH(head, versions->heads)
        if (supersedes(version, *head))
            message_free(*head);
        else
            versions->heads.items[kept++] = *head;
    versions->heads.count = kept;
    PUSH(versions->heads, message_copy(&version->base));
    SORT(versions->heads, newest_first);
    versions->stored = false;
    timer_start(&versions->settle, 0);
}

bool policy_versions_are_stored(struct policy_versions *versions)
{
    versions->stored |= !timer_running(&versions->settle) && replica_is_saved(versions->replica);
    return versions->stored;
}

static void on_record(void *versions, const char *key, const struct blob *value)
{
    Smd__PolicyVersion *version = record_unpack(RECORD_POLICY, value);

    policy_versions_consider(versions, version);
    message_free(version);
}

struct policy_versions *policy_versions_new(struct loop *loop, struct replica *replica,
                                            struct events *events, struct policy_state *state,
                                            const Smd__PolicyFiles *own, bool confirmed)
{
    struct policy_versions *versions = NEW(struct policy_versions);
    Smd__PolicyHeads *stored = record_read(replica, record_only(RECORD_POLICY_HEADS));

    *versions = (struct policy_versions){loop, replica, events, state, .confirmed = confirmed};
    timer_init(&versions->settle, loop, settle, versions);
    for (size_t i = 0; stored && i < stored->n_versions; i++)
        policy_versions_consider(versions, stored->versions[i]);
    message_free(stored);
    record_each_packed(replica, RECORD_POLICY, on_record, versions);
    if (!own && !versions->heads.count) {
        policy_versions_free(versions);
        return NULL;
    }
    Smd__PolicyVersion provisional = policy_version_of(own ? own : policy_head(versions)->files);
    versions->provisional = message_copy(&provisional.base);
    record_watch(replica, RECORD_POLICY, on_record, versions);
    settle(versions);
    return versions;
}

void policy_versions_free(struct policy_versions *versions)
{
    if (!versions)
        return;
    timer_stop(&versions->settle);
    policy_history_clear(&versions->heads);
    message_free(versions->provisional);
    free(versions);
}

bool policy_is_confirmed(const struct policy_versions *versions)
{
    return versions->confirmed;
}

void policy_set_confirmed(struct policy_versions *versions, bool confirmed)
{
    if (versions->confirmed == confirmed)
        return;
    versions->confirmed = confirmed;
    settle(versions);
}

const char *policy_versions_fault(const struct policy_versions *versions)
{
    return versions->fault.text[0] ? versions->fault.text : NULL;
}

static void collect(void *history, const char *key, const struct blob *value)
{
    Smd__PolicyVersion *version = record_unpack(RECORD_POLICY, value);

    if (version && version->files)
        PUSH(*(policy_history *)history, version);
    else
        message_free(version);
}

static bool is_recorded(const struct policy_versions *versions, const Smd__PolicyVersion *version)
{
    return record_packed(versions->replica, record_key(RECORD_POLICY, version->id));
}

policy_history policy_history_read(const struct policy_versions *versions)
{
    policy_history history = {0};

    record_each_packed(versions->replica, RECORD_POLICY, collect, &history);
    EACH(head, versions->heads)
        if (!is_recorded(versions, *head))
            PUSH(history, message_copy(&(*head)->base));
    SORT(history, newest_first);
    return history;
}

void policy_history_clear(policy_history *history)
{
    EACH(version, *history)
        message_free(*version);
    free(history->items);
    *history = (policy_history){0};
}

void policy_versions_record(struct policy_versions *versions)
{
    EACH(head, versions->heads)
        if (replica_leads(versions->replica) && !is_recorded(versions, *head))
            record_put(versions->replica, record_key(RECORD_POLICY, (*head)->id), &(*head)->base);
}

struct pruning {
    struct replica *replica;
    struct guid_map kept;
};

static void prune_one(void *context, const char *key, const struct blob *value)
{
    struct pruning *pruning = context;

    if (guid_map_get(&pruning->kept, record_key_guid(key)) == NONE)
        replica_delete(pruning->replica, key);
}

static void prune(struct policy_versions *versions)
{
    const Smd__PolicyVersion *head = policy_head(versions);
    struct pruning pruning = {versions->replica};
    size_t bytes = 0;

    guid_map_put(&pruning.kept, head->id, 0);
    for (size_t i = 0; i < MIN(head->n_ancestors, HISTORY_VERSIONS - 1U) && bytes < HISTORY_BYTES;
         i++) {
        const struct blob *value =
            record_packed(versions->replica, record_key(RECORD_POLICY, head->ancestors[i]));

        bytes += value ? value->size : 0;
        if (value)
            guid_map_put(&pruning.kept, head->ancestors[i], 0);
    }
    record_each_packed(versions->replica, RECORD_POLICY, prune_one, &pruning);
    guid_map_clear(&pruning.kept);
}

/* Generation by generation, so that what is cut off is the oldest of each line. */
static size_t list_ancestors(const struct policy_versions *versions, uint64_t *ancestors)
{
    struct guid_map listed = {0};
    size_t count = 0;

    for (size_t depth = 0; depth < MOST_ANCESTORS; depth++)
        EACH(head, versions->heads) {
            uint64_t id = !depth                          ? (*head)->id
                          : depth <= (*head)->n_ancestors ? (*head)->ancestors[depth - 1]
                                                          : 0;

            if (!id || count == MOST_ANCESTORS || guid_map_get(&listed, id) != NONE)
                continue;
            guid_map_put(&listed, id, 0);
            ancestors[count++] = id;
        }
    guid_map_clear(&listed);
    return count;
}

/* An ID is shown to anyone, so it owes nothing to the keys. */
static uint64_t choose_id(const struct policy_versions *versions, const Smd__PolicyVersion *version)
{
    Smd__PolicyVersion heading = SMD__POLICY_VERSION__INIT;

    heading.id = replica_leader(versions->replica);
    heading.number = version->number;
    heading.time_ms = version->time_ms;
    heading.summary = version->summary;
    heading.ancestors = version->ancestors;
    heading.n_ancestors = version->n_ancestors;
    return message_digest(&heading.base) | 1;
}

static void append(struct policy_versions *versions, const Smd__PolicyVersion *draft,
                   const char *author, const char *summary)
{
    Smd__PolicyVersion version = *draft;
    uint64_t ancestors[MOST_ANCESTORS];

    version.number = policy_head(versions)->number + 1;
    version.ancestors = ancestors;
    version.n_ancestors = list_ancestors(versions, ancestors);
    version.time_ms = loop_wall_clock(versions->loop);
    version.author = (char *)author;
    version.summary = (char *)summary;
    version.id = choose_id(versions, &version);
    Smd__PolicyVersion *copy = message_copy(&version.base);
    policy_history_clear(&versions->heads);
    PUSH(versions->heads, copy);
    versions->stored = false;
    policy_versions_record(versions);
    events_add(versions->events, LEVEL_INFO, "policy", "policy version %" PRIu64 ", by %s: %s",
               copy->number, copy->author, copy->summary);
}

void policy_commit(struct policy_versions *versions, const Smd__PolicyVersion *draft,
                   const char *author, const char *summary)
{
    /* The first change can be rolled back too. */
    if (!versions->heads.count && draft != versions->provisional)
        append(versions, versions->provisional, "smd", "the first master's files");
    append(versions, draft, author, summary);
    prune(versions);
    settle(versions);
}

static uint64_t content_digest(const Smd__PolicyVersion *version)
{
    Smd__PolicyVersion content = *version;

    content.id = policy_files_digest(version->files);
    content.number = content.time_ms = content.n_ancestors = 0;
    content.author = content.summary = "";
    content.files = NULL;
    return message_digest(&content.base);
}

bool policy_versions_agree(const Smd__PolicyVersion *a, const Smd__PolicyVersion *b)
{
    return content_digest(a) == content_digest(b);
}
