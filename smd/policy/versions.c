#include "smd/policy/versions.h"

#include <sys/param.h>

#include "smd/policy/keys.h"
#include "smd/state/records.h"

/* A version that is HORIZON changes ahead is taken for a descendant, whatever it names. */
enum {
    HORIZON = 512,
    MOST_ANCESTORS = 2 * HORIZON,
    HISTORY_VERSIONS = 64,
    HISTORY_BYTES = 16 << 20
};

const char summary_of_inlining[] = "list the partitions, for members of an earlier release";

struct policy_versions {
    struct loop *loop;
    struct replica *replica;
    struct events *events;
    callback *changed;
    void *context;
    policy_history heads;
    Smd__PolicyVersion *provisional;
    bool confirmed, stored;
    uint64_t announced;
    struct timer settle;
    struct blob *wanted, *compiled_from; /* what the heads ask for, and what `compiled` does */
    struct compiled_policy compiled;
    struct compilation *compilation; /* NULL unless one is under way */
    bool wanted_is_own;              /* this member has made every version since `compiled` */
    struct error fault;
};

struct compilation {
    struct policy_versions *versions; /* NULL once that is gone */
    struct blob *source;
    Smd__PolicyVersion *provisional;
    struct compiled_policy result;
    struct error fault;
};

const Smd__PolicyVersion *policy_head(const struct policy_versions *versions)
{
    return versions->heads.count ? versions->heads.items[0] : versions->provisional;
}

struct compiled_policy policy_versions_compiled(const struct policy_versions *versions)
{
    return versions->compiled;
}

bool policy_versions_are_compiled(const struct policy_versions *versions)
{
    return !timer_running(&versions->settle) && versions->wanted == versions->compiled_from;
}

bool policy_versions_may_be_stale(const struct policy_versions *versions)
{
    return !versions->confirmed || policy_versions_fault(versions) ||
           (versions->wanted != versions->compiled_from && !versions->wanted_is_own);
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

bool policy_version_supersedes(const Smd__PolicyVersion *newer, const Smd__PolicyVersion *older)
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

    if (policy && count > 1 && !(policy->other_side = compile_all(list + 1, count - 1, error))) {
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
    else if (!replica_leads(versions->replica) && strcmp(head->summary, summary_of_inlining) != 0)
        log_info("policy version %" PRIu64 " is in force: %s", head->number, head->summary);
}

/* It borrows from the version. */
static Smd__PolicyVersion content_of(const Smd__PolicyVersion *version)
{
    Smd__PolicyVersion content = *version;

    content.id = content.number = content.time_ms = content.inlined_in = 0;
    content.n_ancestors = content.n_retired = 0;
    content.n_dropped_m_keys = content.n_dropped_sm_keys = 0;
    content.author = content.summary = content.added = "";
    content.inlined = NULL;
    return content;
}

static struct blob *pack_contents(const struct policy_versions *versions)
{
    Smd__PolicyHeads packed = SMD__POLICY_HEADS__INIT;

    packed.n_versions = MAX(versions->heads.count, 1U);
    packed.versions = NEW_ARRAY(Smd__PolicyVersion *, packed.n_versions);
    Smd__PolicyVersion *contents = NEW_ARRAY(Smd__PolicyVersion, packed.n_versions);
    for (size_t i = 0; i < packed.n_versions; i++) {
        contents[i] = content_of(i ? versions->heads.items[i] : policy_head(versions));
        packed.versions[i] = &contents[i];
    }
    struct blob *blob = message_pack(&packed.base);
    free(packed.versions);
    free(contents);
    return blob;
}

/* A version from a later release may say what this one cannot read. This member's own policy then
 * stands in, and counts as stale. It takes the cluster's keys, or it would elect a second master.
 */
static void compile(void *context)
{
    struct compilation *compilation = context;
    Smd__PolicyHeads *heads = message_unpack(&smd__policy_heads__descriptor, compilation->source);
    struct policy *policy = compile_all(heads->versions, heads->n_versions, &compilation->fault);

    if (policy) {
        compilation->fault.text[0] = '\0';
    } else {
        keys_keep(compilation->provisional, heads->versions[0]);
        policy = policy_compile(compilation->provisional, &(struct error){0});
    }
    compilation->result =
        (struct compiled_policy){policy, policy_files_digest(heads->versions[0]->files)};
    message_free(heads);
}

static void take_compiled(struct policy_versions *versions, struct compiled_policy compiled,
                          const char *fault)
{
    if (compiled.policy) {
        policy_unref(versions->compiled.policy);
        versions->compiled.policy = policy_ref(compiled.policy);
    }
    versions->compiled.files_digest = compiled.files_digest;
    blob_replace(&versions->compiled_from, blob_ref(versions->wanted));
    versions->wanted_is_own = true;
    fail(&versions->fault, "%s", fault);
    if (*fault)
        log_error("this member cannot use the cluster's policy: %s", fault);
}

static struct compilation *start_compilation(struct policy_versions *versions)
{
    versions->compilation = NEW(struct compilation);
    *versions->compilation = (struct compilation){versions, blob_ref(versions->wanted),
                                                  message_copy(&versions->provisional->base)};
    return versions->compilation;
}

static void end_compilation(struct compilation *compilation)
{
    struct policy_versions *versions = compilation->versions;

    if (versions)
        versions->compilation = NULL;
    if (versions && compilation->source == versions->wanted)
        take_compiled(versions, compilation->result, compilation->fault.text);
    policy_unref(compilation->result.policy);
    blob_unref(compilation->source);
    message_free(compilation->provisional);
    free(compilation);
}

static void on_compiled(void *context);

static void put_in_force(struct policy_versions *versions)
{
    if (versions->wanted != versions->compiled_from && !versions->compilation)
        loop_offload(versions->loop, compile, on_compiled, start_compilation(versions));
    if (policy_versions_are_compiled(versions) && !policy_versions_fault(versions))
        announce(versions);
    versions->changed(versions->context);
}

static void on_compiled(void *context)
{
    struct policy_versions *versions = ((struct compilation *)context)->versions;

    end_compilation(context);
    if (versions)
        put_in_force(versions);
}

/* Heads that ask for the same as before need no compiling. */
static void store_heads(struct policy_versions *versions, bool are_own)
{
    Smd__PolicyHeads heads = policy_heads(versions);
    struct blob *wanted = pack_contents(versions);

    timer_stop(&versions->settle);
    if (heads.n_versions)
        record_put(versions->replica, record_only(RECORD_POLICY_HEADS), &heads.base);
    policy_versions_record(versions);
    if (!blob_equal(wanted, versions->wanted)) {
        blob_replace(&versions->wanted, blob_ref(wanted));
        versions->wanted_is_own &= are_own;
    }
    blob_unref(wanted);
}

static void settle(void *versions)
{
    store_heads(versions, false);
    put_in_force(versions);
}

/* It takes effect a moment later, since a snapshot brings many versions in no order. */
void policy_versions_consider(struct policy_versions *versions, const Smd__PolicyVersion *version)
{
    size_t kept = 0;

    if (!version || !version->files || !version->number)
        return;
    EACH(head, versions->heads)
        if (policy_version_supersedes(*head, version))
            return;
    EACH(head, versions->heads)
        if (policy_version_supersedes(version, *head))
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
    versions->stored |=
        policy_versions_are_compiled(versions) && replica_is_saved(versions->replica);
    return versions->stored;
}

static void on_record(void *versions, const char *key, const struct blob *value)
{
    Smd__PolicyVersion *version = record_unpack(RECORD_POLICY, value);

    policy_versions_consider(versions, version);
    message_free(version);
}

struct policy_versions *policy_versions_new(struct loop *loop, struct replica *replica,
                                            struct events *events, const Smd__PolicyVersion *own,
                                            bool confirmed, callback *changed, void *context)
{
    struct policy_versions *versions = NEW(struct policy_versions);
    Smd__PolicyHeads *stored = record_read(replica, record_only(RECORD_POLICY_HEADS));

    *versions =
        (struct policy_versions){loop, replica, events, changed, context, .confirmed = confirmed};
    timer_init(&versions->settle, loop, settle, versions);
    for (size_t i = 0; stored && i < stored->n_versions; i++)
        policy_versions_consider(versions, stored->versions[i]);
    message_free(stored);
    record_each_packed(replica, RECORD_POLICY, on_record, versions);
    if (!own && !versions->heads.count) {
        policy_versions_free(versions);
        return NULL;
    }
    Smd__PolicyVersion provisional = own ? *own : policy_version_of(policy_head(versions)->files);
    versions->provisional = message_copy(&provisional.base);
    record_watch(replica, RECORD_POLICY, on_record, versions);
    store_heads(versions, false);
    compile(start_compilation(versions));
    end_compilation(versions->compilation);
    if (!policy_versions_fault(versions))
        announce(versions);
    return versions;
}

void policy_versions_free(struct policy_versions *versions)
{
    if (!versions)
        return;
    timer_stop(&versions->settle);
    if (versions->compilation)
        versions->compilation->versions = NULL;
    policy_unref(versions->compiled.policy);
    blob_unref(versions->wanted);
    blob_unref(versions->compiled_from);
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
    if (timer_running(&versions->settle))
        store_heads(versions, false);
    put_in_force(versions);
}

const char *policy_versions_fault(const struct policy_versions *versions)
{
    return versions->fault.text[0] ? versions->fault.text : NULL;
}

static void collect(void *packed, const char *key, const struct blob *value)
{
    PUSH(*(packed_history *)packed, blob_ref((struct blob *)value));
}

static bool is_recorded(const struct policy_versions *versions, const Smd__PolicyVersion *version)
{
    return record_packed(versions->replica, record_key(RECORD_POLICY, version->id));
}

packed_history policy_history_packed(const struct policy_versions *versions)
{
    packed_history packed = {0};

    record_each_packed(versions->replica, RECORD_POLICY, collect, &packed);
    EACH(head, versions->heads)
        if (!is_recorded(versions, *head))
            PUSH(packed, message_pack(&(*head)->base));
    return packed;
}

policy_history policy_history_unpack(packed_history packed)
{
    policy_history history = {0};

    EACH(each, packed) {
        Smd__PolicyVersion *version = record_unpack(RECORD_POLICY, *each);

        if (version && version->files)
            PUSH(history, version);
        else
            message_free(version);
        blob_unref(*each);
    }
    free(packed.items);
    SORT(history, newest_first);
    return history;
}

policy_history policy_history_read(const struct policy_versions *versions)
{
    return policy_history_unpack(policy_history_packed(versions));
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
    for (size_t i = 0;
         i < head->n_ancestors && pruning.kept.count < HISTORY_VERSIONS && bytes < HISTORY_BYTES;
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

/* Generation by generation, so that what is cut off is the oldest of each line. Beyond the
 * horizon, only those that are still in the history need a name. */
static size_t list_ancestors(const struct policy_versions *versions, uint64_t *ancestors)
{
    struct guid_map listed = {0};
    size_t count = 0;

    for (size_t depth = 0; depth < MOST_ANCESTORS; depth++)
        EACH(head, versions->heads) {
            uint64_t id = !depth                          ? (*head)->id
                          : depth <= (*head)->n_ancestors ? (*head)->ancestors[depth - 1]
                                                          : 0;

            if (!id || count == MOST_ANCESTORS || guid_map_get(&listed, id) != NONE ||
                (depth > HORIZON &&
                 !record_packed(versions->replica, record_key(RECORD_POLICY, id))))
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
    struct dropped_keys m_keys, sm_keys;

    keys_list_dropped(&version, policy_heads(versions), &m_keys, &sm_keys);
    version.number = policy_head(versions)->number + 1;
    version.inlined_in = version.number;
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
    if (strcmp(copy->summary, summary_of_inlining) != 0)
        events_add(versions->events, LEVEL_INFO, "policy", "policy version %" PRIu64 ", by %s: %s",
                   copy->number, copy->author, copy->summary);
}

void policy_commit(struct policy_versions *versions, const Smd__PolicyVersion *draft,
                   const char *author, const char *summary, const struct compiled_policy *compiled)
{
    const Smd__PolicyVersion *head = policy_head(versions);

    if (strcmp(head->summary, summary_of_inlining) == 0)
        record_delete(versions->replica, record_key(RECORD_POLICY, head->id));
    /* The first change can be rolled back too. */
    if (!versions->heads.count && draft->files != versions->provisional->files)
        append(versions, versions->provisional, "smd", "the first master's files");
    append(versions, draft, author, summary);
    prune(versions);
    store_heads(versions, true);
    if (compiled)
        take_compiled(versions, *compiled, "");
    put_in_force(versions);
}

static struct blob *pack_placeless(const Smd__PolicyVersion *version)
{
    Smd__PolicyVersion content = content_of(version);
    Smd__PolicyFiles files = policy_files_placeless(version->files);

    content.files = &files;
    content.settings = NULL;
    return message_pack(&content.base);
}

bool policy_versions_agree(const Smd__PolicyVersion *a, const Smd__PolicyVersion *b)
{
    struct blob *first = pack_placeless(a), *second = pack_placeless(b);
    bool agree = blob_equal(first, second) && setting_values_agree(a->settings, b->settings);

    blob_unref(first);
    blob_unref(second);
    return agree;
}
