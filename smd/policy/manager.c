#include "smd/policy/manager.h"

#include "smd/policy/drift.h"
#include "smd/policy/in_force.h"
#include "smd/policy/internal.h"
#include "smd/policy/keys.h"
#include "smd/state/damage.h"
#include "smd/state/lid_records.h"
#include "smd/state/records.h"
#include "smd/state/stream_version.h"

enum { REVIEW_MS = 100 };

static void report_contested(struct policy_manager *manager, const struct tenants *before,
                             const struct tenants *after)
{
    if (!tenants_totals(after)->contested)
        return;
    EACH_CHANGED_KEY(pkey, before, after) {
        const struct tenant *old = tenants_at(before, pkey), *new = tenants_at(after, pkey);

        if (new &&new->contested && !(old && old->contested))
            events_add(manager->parts.events, LEVEL_WARNING, "partition",
                       "both sides of a split changed partition 0x%04x, so %s", pkey,
                       new->deleted ? "it stays deleted"
                                    : "only the members that it had on both remain");
    }
}

void policy_manager_refresh(void *context)
{
    struct policy_manager *manager = context;
    const struct policy *now = policy_current(manager->parts.policy);
    const struct policy *compiled = policy_versions_compiled(manager->stores.versions).policy;
    const struct tenants *tenants = inlined_over_records(manager->stores);
    bool is_incomplete = damage_hides_policy(manager->parts.replica);
    bool may_be_stale = is_incomplete || policy_versions_may_be_stale(manager->stores.versions);

    in_force_follow(manager);
    if (now->base != compiled || now->tenants != tenants || now->may_be_stale != may_be_stale ||
        now->is_incomplete != is_incomplete) {
        struct policy *policy = policy_with_tenants(compiled ? compiled : now, tenants);

        policy->may_be_stale = may_be_stale;
        policy->is_incomplete = is_incomplete;
        policy->dropped_sm_keys = keys_dropped_sm_keys(policy_heads(manager->stores.versions));
        report_contested(manager, now->tenants, tenants);
        policy_install(manager->parts.policy, policy);
        keys_try_all(manager);
        sweeper_replan(manager->parts.sweeper);
    }
    tenants_unref(tenants);
}

static void on_damage(void *manager, const char *key, const struct blob *value)
{
    policy_manager_refresh(manager);
}

static void on_stores_changed(void *context)
{
    struct policy_manager *manager = context;

    policy_manager_refresh(manager);
    timer_start(&manager->next_change, 0);
    tenant_queue_proceed(manager->tenant_queue);
}

void policy_manager_commit(struct policy_manager *manager, const Smd__PolicyVersion *draft,
                           const char *summary)
{
    inlined_take_in(manager->stores);
    inlined_commit(manager->stores, draft, "smd", summary, NULL);
}

static bool heads_agree(Smd__PolicyHeads heads)
{
    for (size_t i = 1; i < heads.n_versions; i++)
        if (!policy_versions_agree(heads.versions[0], heads.versions[i]))
            return false;
    return true;
}

/* Under a master that cannot, the newer member with the lowest GUID does it, and offers the result.
 */
static bool inlines_tenants(const struct policy_manager *manager)
{
    const struct replica *replica = manager->parts.replica;
    struct peer_view master = replica_peer(replica, replica_leader(replica));
    bool is_first = true;

    for (size_t i = 0; i < replica_peer_count(replica); i++) {
        struct peer_view peer = replica_peer_at(replica, i);

        is_first &= !peer.linked || peer.version < TENANT_RECORDS_STREAM ||
                    peer.id > manager->parts.own_guid;
    }
    return manager->serving ||
           (master.linked && master.version < TENANT_RECORDS_STREAM && is_first);
}

/* A cluster whose members all have the defaults needs no version. */
static bool needs_first_version(const struct policy_manager *manager)
{
    const Smd__PolicyVersion *own = policy_head(manager->stores.versions);

    return !policy_files_are_default(own->files) || !setting_values_are_default(own->settings) ||
           manager->parts.in_force->lmc || policy_peers_differ(manager->peers);
}

static void review_as_master(struct policy_manager *manager)
{
    const Smd__PolicyVersion *head = policy_head(manager->stores.versions);
    Smd__PolicyHeads heads = policy_heads(manager->stores.versions);

    if (!heads.n_versions && needs_first_version(manager))
        in_force_commit_first(manager);
    else if (heads.n_versions > 1 && heads_agree(heads))
        policy_manager_commit(manager, head, "join equal policies after a split");
    else if (heads.n_versions == 1 && manager->edited)
        reload_apply_edited(manager);
    else if (heads.n_versions == 1)
        keys_advance(manager);
    if (policy_heads(manager->stores.versions).n_versions == 1)
        in_force_complete(manager);
}

static void review(void *context)
{
    struct policy_manager *manager = context;
    struct policy_stores stores = manager->stores;

    timer_start_on_beat(&manager->review, REVIEW_MS);
    policy_versions_record(stores.versions);
    if (policy_versions_may_be_stale(stores.versions) ||
        policy_current(manager->parts.policy)->is_incomplete ||
        !policy_versions_are_compiled(stores.versions))
        return;
    if (manager->serving)
        review_as_master(manager);
    if (policy_heads(stores.versions).n_versions <= 1 && inlines_tenants(manager) &&
        !inlined_are_current(stores) && !members_all_speak(stores.replica, TENANT_RECORDS_STREAM)) {
        log_debug("a member of an earlier release needs the partitions in a policy version");
        inlined_take_in(stores);
        inlined_renew(stores);
    }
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

    manager->serving = serving;
    if (!serving)
        return;
    tenant_store_record(manager->stores.tenants);
    damage_forget_mended(manager->parts.replica);
    if (manager->parts.settings->has_peers && !state_has_mirror(manager->parts.state))
        policy_set_confirmed(manager->stores.versions, policy_peers_agree(manager->peers));
    policy_manager_refresh(manager);
    in_force_take_over(manager);
    book_first_lids(manager);
    review(manager);
}

static bool open_stores(struct policy_manager *manager, struct error *error)
{
    const struct policy_parts *parts = &manager->parts;
    Smd__PolicyFiles *own = policy_files_read(parts->settings, error);
    bool is_good = own && policy_files_check(own, parts->own_guid, NULL, error);
    Smd__PolicyVersion first = is_good ? policy_version_of(own) : (Smd__PolicyVersion){0};

    first.settings = setting_values_unasked(parts->settings);
    struct policy_versions *versions =
        policy_versions_new(parts->loop, parts->replica, parts->events, is_good ? &first : NULL,
                            !parts->settings->has_peers, on_stores_changed, manager);

    if (versions) {
        manager->stores =
            (struct policy_stores){parts->replica, versions,
                                   tenant_store_new(parts->loop, parts->replica, parts->own_guid,
                                                    on_stores_changed, manager)};
        manager->peers = policy_peers_new(parts->loop, manager->stores, &manager->review);
        in_force_start(manager);
        policy_manager_refresh(manager);
        reload_start(manager, own, is_good ? NULL : error);
    }
    message_free(first.settings);
    message_free(own);
    return versions;
}

struct policy_manager *policy_manager_new(const struct policy_parts *parts, struct error *error)
{
    struct policy_manager *manager = NEW(struct policy_manager);

    manager->parts = *parts;
    manager->own_m_key = parts->settings->m_key;
    if (!open_stores(manager, error)) {
        free(manager);
        return NULL;
    }
    EACH(warning, policy_current(parts->policy)->warnings)
        log_warning("%s", *warning);
    record_watch(parts->replica, RECORD_DAMAGE, on_damage, manager);
    manager->tenant_queue = tenant_queue_new(manager);
    timer_init(&manager->next_change, parts->loop, changes_proceed, manager);
    timer_init(&manager->review, parts->loop, review, manager);
    timer_start(&manager->review, REVIEW_MS);
    cluster_add_task(parts->cluster, (struct master_task){"the policy", serve, NULL, manager});
    return manager;
}

void policy_manager_free(struct policy_manager *manager)
{
    if (!manager)
        return;
    reload_stop(manager);
    in_force_stop(manager);
    message_free(manager->settings.digests);
    changes_stop(manager);
    tenant_queue_free(manager->tenant_queue);
    timer_stop(&manager->review);
    policy_peers_free(manager->peers);
    tenant_store_free(manager->stores.tenants);
    policy_versions_free(manager->stores.versions);
    free(manager);
}

const Smd__SettingsNote *policy_manager_digests(struct policy_manager *manager)
{
    const Smd__PolicyVersion *head = policy_head(manager->stores.versions);
    struct settings_state *state = &manager->settings;

    if (!state->digests || state->digested != head->id) {
        message_free(state->digests);
        state->digests = drift_digests(head);
        state->digested = head->id;
    }
    return state->digests;
}
