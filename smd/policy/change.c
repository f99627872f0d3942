/* The one way in which a new version is made on request: prepare a draft, compile and compare it on
 * a worker, commit it, and see it through. */
#include <inttypes.h>
#include <stdarg.h>
#include <sys/param.h>
#include <utlist.h>

#include "base/text.h"
#include "routing/routing.h"
#include "smd/policy/diff.h"
#include "smd/policy/internal.h"
#include "smd/state/damage.h"
#include "smd/state/stream_version.h"

/* A worker's. It holds a reference to, or a copy of, all that it reads. */
struct vetting {
    struct policy_change *change;
    Smd__PolicyVersion *head;
    const struct policy *compiled_before, *before;
    const struct tenants *tenants_after;
    const struct subnet *subnet;
    bool confirms;

    struct compiled_policy compiled; /* `policy` is NULL if the draft is bad */
    const struct policy *after;
    bool differs;
    struct policy_answer answer;
    struct error ungranted;
};

static bool admits_members(const struct policy_manager *manager, const struct policy *policy,
                           struct error *error)
{
    struct cluster_report report = cluster_report(manager->parts.cluster);
    bool good = true;

    EACH(sm, report.sms)
        if ((sm->is_member || sm->is_self) &&
            !policy_accepts_sm(policy, sm->guid, policy->sm_key.current))
            good = fail(error, "allowed_sm leaves out the member %s (0x%016" PRIx64 ")", sm->name,
                        sm->guid);
    free(report.sms.items);
    return good;
}

/* Only the fabric shows how many VLs an engine takes. A misfit that is there already is no reason
 * to refuse another change. */
bool policy_suits_routing(const struct policy_manager *manager, const struct policy *policy,
                          struct error *error)
{
    const struct policy *now = policy_current(manager->parts.policy);
    const struct subnet *subnet = state_subnet(manager->parts.state);

    if (!policy_fits_engines(policy, error))
        return false;
    if (!subnet || strcmp(now->routing_engine, policy->routing_engine) != 0 ||
        !policy_fits_vls(now, vls_in_use(&subnet->routing), error))
        return true;
    return policy_fits_vls(policy, vls_in_use(&subnet->routing), error) ||
           fail_within(error, "QoS does not fit %s", subnet->routing.engine);
}

/* A member that speaks version 1 would reject the whole policy over a code that it does not know.
 */
bool policy_rate_suits_members(const struct policy_manager *manager, int code, struct error *error)
{
    enum { LAST_RATE_CODE_OF_VERSION_1 = 24 };

    return code <= LAST_RATE_CODE_OF_VERSION_1 || members_all_speak(manager->parts.replica, 2) ||
           fail(error, "a rate above 1200 Gb/s must wait until every member is upgraded");
}

static int last_rate_code(const struct policy *policy)
{
    int last = policy->ipoib_rate;

    EACH(group, policy->groups)
        last = MAX(last, group->rate);
    EACH(level, policy->qos_rules.levels)
        last = MAX(last, level->rate);
    return last;
}

/* A member that speaks version 1 would reject the whole policy over an engine that it lacks. */
static bool engines_suit_members(const struct policy_manager *manager, const struct policy *policy,
                                 struct error *error)
{
    return !routing_chain_has(policy->routing_engine, "ar_dfp") ||
           members_all_speak(manager->parts.replica, 2) ||
           fail(error, "the engine ar_dfp must wait until every member is upgraded");
}

bool policy_suits_cluster(const struct policy_manager *manager, const struct policy *policy,
                          struct error *error)
{
    return policy_suits_routing(manager, policy, error) && admits_members(manager, policy, error) &&
           engines_suit_members(manager, policy, error) &&
           policy_rate_suits_members(manager, last_rate_code(policy), error);
}

bool policy_may_change(const struct policy_manager *manager, const struct change_kind *kind,
                       bool dry_run, struct policy_answer *answer)
{
    const struct policy_versions *versions = manager->stores.versions;

    if (!manager->serving)
        return policy_refuse(answer, POLICY_UNAVAILABLE, "the master is changing; ask again");
    if (policy_versions_fault(versions))
        return policy_refuse(
            answer, POLICY_UNAVAILABLE,
            "the master cannot read the cluster's policy; hand over to a newer smd");
    if (policy_heads(versions).n_versions > 1 && !kind->settles && !dry_run)
        return policy_refuse(answer, POLICY_UNAVAILABLE,
                             "a split has left conflicting policies; choose one first, with `smctl "
                             "policy history` and `smctl policy confirm ID`");
    if (policy_current(manager->parts.policy)->is_incomplete && !kind->settles && !dry_run)
        return policy_refuse(answer, POLICY_UNAVAILABLE,
                             "damage to a store has taken part of the policy; start a peer, or run "
                             "`smctl policy confirm`");
    return policy_is_confirmed(versions) || kind->by_operator ||
           policy_refuse(answer, POLICY_UNAVAILABLE,
                         "the master may have missed a change, and no peer is there to say; start "
                         "one, or run `smctl policy confirm`");
}

static bool is_granted(const port_keys *keys, uint16_t pkey)
{
    EACH(key, *keys)
        if (key->pkey == (pkey & ~PKEY_FULL))
            return true;
    return false;
}

/* Such keys are likely to be those of jobs that only another member has on record. */
static void find_ungranted_keys(struct vetting *vetting)
{
    const struct topology *topology = vetting->subnet->topology;
    port_keys granted = {0};
    size_t count = 0;

    EACH_PORT(port, topology) {
        if (!port_is_end(port))
            continue;
        policy_port_keys(vetting->after, topology, port, vetting->subnet->sm_guid, &granted);
        EACH_PKEY(held, topology, port)
            if (policy_governs(vetting->after, held.pkey) && !is_granted(&granted, held.pkey) &&
                !count++)
                fail(&vetting->ungranted, "%s loses 0x%04x", port_label(topology, port).text,
                     held.pkey & ~PKEY_FULL);
    }
    if (count)
        fail_within(&vetting->ungranted,
                    "confirming withdraws %zu membership%s that this member has no record of",
                    count, count == 1 ? "" : "s");
    free(granted.items);
}

static bool adds_settings(const Smd__PolicyVersion *head, const Smd__PolicyVersion *draft)
{
    EACH_VALUE(value, draft->settings)
        if (!(*value)->is_default && !setting_value_named(head->settings, (*value)->name))
            return true;
    return false;
}

static void vet(void *context)
{
    struct vetting *vetting = context;
    const Smd__PolicyVersion *draft = vetting->change->draft;
    struct policy_answer *answer = &vetting->answer;

    vetting->compiled.policy = policy_compile(draft, &answer->error);
    if (!vetting->compiled.policy)
        return;
    vetting->compiled.files_digest = policy_files_digest(draft->files);
    vetting->after = policy_with_tenants(vetting->compiled.policy, vetting->tenants_after);
    vetting->differs =
        !policy_versions_agree(draft, vetting->head) || adds_settings(vetting->head, draft);
    answer->changes = policy_diff((struct compiled_version){vetting->head, vetting->before},
                                  (struct compiled_version){draft, vetting->after});
    answer->ports = policy_count_ports(vetting->subnet, NULL, vetting->before, vetting->after);
    if (vetting->confirms && vetting->subnet)
        find_ungranted_keys(vetting);
}

static void free_vetting(struct vetting *vetting)
{
    message_free(vetting->head);
    policy_unref(vetting->compiled_before);
    policy_unref(vetting->before);
    tenants_unref(vetting->tenants_after);
    subnet_unref(vetting->subnet);
    policy_unref(vetting->compiled.policy);
    policy_unref(vetting->after);
    text_list_clear(&vetting->answer.changes);
    free(vetting);
}

static void free_change(struct policy_change *change)
{
    message_free(change->draft);
    free(change);
}

static void end_change(struct policy_change *change)
{
    policy_send_answer(change->manager, &change->request, &change->answer);
    free_change(change);
}

static void leave_queue(struct policy_change *change)
{
    DL_DELETE(change->manager->changes, change);
    timer_start(&change->manager->next_change, 0);
}

static void on_seen_through(void *context)
{
    struct policy_change *change = context;

    policy_note_wait(&change->wait, &change->answer);
    end_change(change);
}

static void pass_on_warning(struct policy_change *change, const char *warning, bool is_news)
{
    if (is_news || change->kind->by_operator)
        PUSH(change->answer.warnings, xstrdup(warning));
    if (is_news && !change->request.dry_run)
        events_add(change->manager->parts.events, LEVEL_WARNING, "policy", "%s", warning);
}

static void describe(struct policy_change *change, struct vetting *vetting)
{
    change->answer.changes = vetting->answer.changes;
    vetting->answer.changes = (text_list){0};
    change->answer.ports = vetting->answer.ports;
    vetting->differs |= policy_heads(change->manager->stores.versions).n_versions > 1;
    change->answer.changed = vetting->differs || tenants_next_change(vetting->before->tenants,
                                                                     vetting->after->tenants, 0);
    EACH(warning, vetting->after->warnings) {
        bool is_old = false;

        EACH(old, vetting->before->warnings)
            is_old |= strcmp(*old, *warning) == 0;
        pass_on_warning(change, *warning, !is_old);
    }
    if (vetting->ungranted.text[0])
        pass_on_warning(change, vetting->ungranted.text, true);
}

/* The caller owns one reference. */
static const struct tenants *edited_tenants(const struct policy_change *change,
                                            const struct tenants *before)
{
    if (!change->kind->edit_tenants)
        return tenants_ref(before);
    struct tenants *after = tenants_copy(before);
    change->kind->edit_tenants(change, before, after);
    return after;
}

static void commit(struct policy_change *change, const struct vetting *vetting)
{
    struct policy_stores stores = change->manager->stores;

    if (change->kind->commit)
        change->kind->commit(change);
    if (change->answer.changed) {
        inlined_take_in(stores);
        const struct tenants *before = tenants_ref(tenant_store_tenants(stores.tenants));
        const struct tenants *after = edited_tenants(change, before);
        tenant_store_apply(stores.tenants, before, after);
        tenants_unref(before);
        tenants_unref(after);
    }
    if (vetting->differs)
        inlined_commit(stores, change->draft, change->request.author, change->summary.text,
                       &vetting->compiled);
    else if (change->answer.changed && inlined_need_version(stores))
        inlined_renew(stores);
    if (change->answer.changed && !vetting->differs)
        events_add(change->manager->parts.events, LEVEL_INFO, "partition", "%s, by %s",
                   change->summary.text, change->request.author);
    if (change->kind->settles)
        damage_accept(stores.replica);
    if (change->kind->by_operator)
        policy_set_confirmed(stores.versions, true);
    policy_manager_refresh(change->manager);
}

static bool is_acceptable(struct policy_change *change, struct vetting *vetting)
{
    if (!policy_may_change(change->manager, change->kind, change->request.dry_run, &change->answer))
        return false;
    return (vetting->after &&
            policy_suits_cluster(change->manager, vetting->after, &vetting->answer.error)) ||
           policy_refuse(&change->answer, POLICY_INVALID, "%s", vetting->answer.error.text);
}

static void conclude(struct policy_change *change, struct vetting *vetting)
{
    leave_queue(change);
    if (is_acceptable(change, vetting))
        describe(change, vetting);
    if (change->answer.outcome != POLICY_DONE || change->request.dry_run) {
        end_change(change);
        return;
    }
    commit(change, vetting);
    change->answer.changed |= change->old.lid || (change->kind->settles && vetting->confirms);
    change->wait = (struct policy_wait){change->manager, on_seen_through, change};
    policy_await(&change->wait);
}

/* A draft of a policy that has changed meanwhile is prepared again. */
static void on_vetted(void *context)
{
    struct vetting *vetting = context;
    struct policy_change *change = vetting->change;
    struct policy_manager *manager = change->manager;

    change->vetting = NULL;
    if (!manager)
        free_change(change);
    else if (policy_versions_are_compiled(manager->stores.versions) &&
             policy_versions_compiled(manager->stores.versions).policy == vetting->compiled_before)
        conclude(change, vetting);
    else
        timer_start(&manager->next_change, 0);
    free_vetting(vetting);
}

static void start_vetting(struct policy_change *change)
{
    const struct policy_parts *parts = &change->manager->parts;
    const struct policy_versions *versions = change->manager->stores.versions;
    const struct policy *before = policy_current(parts->policy);

    change->vetting = NEW(struct vetting);
    *change->vetting = (struct vetting){change,
                                        message_copy(&policy_head(versions)->base),
                                        policy_ref(policy_versions_compiled(versions).policy),
                                        policy_ref(before),
                                        edited_tenants(change, before->tenants),
                                        subnet_ref(state_subnet(parts->state)),
                                        !policy_is_confirmed(versions) ||
                                            damage_hides_policy(change->manager->parts.replica)};
    loop_offload(parts->loop, vet, on_vetted, change->vetting);
}

void changes_proceed(void *context)
{
    struct policy_manager *manager = context;
    struct policy_change *change = manager->changes;

    if (!change || change->vetting || !policy_versions_are_compiled(manager->stores.versions))
        return;
    policy_manager_refresh(manager);
    if (change->kind->prepare(change) &&
        policy_may_change(manager, change->kind, change->request.dry_run, &change->answer)) {
        start_vetting(change);
    } else {
        leave_queue(change);
        end_change(change);
    }
}

void change_submit(struct policy_manager *manager, struct policy_change change)
{
    struct policy_change *own = xmemdup(&change, sizeof(change));

    own->manager = manager;
    DL_APPEND(manager->changes, own);
    timer_start(&manager->next_change, 0);
}

bool change_propose(struct policy_change *change, const Smd__PolicyVersion *draft,
                    const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    text_vformat(change->summary.text, sizeof(change->summary.text), format, arguments);
    va_end(arguments);
    message_free(change->draft);
    change->draft = message_copy(&draft->base);
    return true;
}

void changes_stop(struct policy_manager *manager)
{
    struct policy_change *change, *next;

    DL_FOREACH_SAFE(manager->changes, change, next) {
        policy_refuse(&change->answer, POLICY_UNAVAILABLE, "smd is stopping");
        policy_send_answer(manager, &change->request, &change->answer);
        change->manager = NULL;
        if (!change->vetting)
            free_change(change);
    }
    timer_stop(&manager->next_change);
}
