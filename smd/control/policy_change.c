/* The one way in which commands change the policy: vet it, commit it, and see it through. */
#include <inttypes.h>

#include "smd/control/policy_internal.h"

enum { SWEEPS_AWAITED = 3 };

struct pending {
    struct policy_manager *manager;
    struct call *call;
    json_t *result;
    uint16_t pkey;
    bool only_adds;
    unsigned sweeps;
};

json_t *json_version_id(const Smd__PolicyVersion *version)
{
    return json_sprintf("%08" PRIx64, version->id >> 32);
}

void draft_set_added(Smd__PolicyVersion *draft, const struct policy_manager *manager,
                     const struct partitions *added)
{
    const struct policy *policy = policy_current(manager->parts.policy);
    VECTOR(uint32_t) retired = {0};
    size_t size;
    FILE *out = open_memstream(&draft->added, &size);

    partitions_write(out, added);
    fclose(out);
    bool *listed = NEW_ARRAY(bool, PKEY_FULL);
    for (; policy; policy = policy->rival) {
        EACH(pkey, policy->retired)
            listed[*pkey & ~PKEY_FULL] = true;
        EACH(partition, policy->partitions.list)
            listed[partition->pkey] |= partition->added;
    }
    for (uint32_t pkey = 1; pkey < PKEY_DEFAULT; pkey++)
        if (listed[pkey] && !partitions_find(added, pkey))
            PUSH(retired, pkey);
    free(listed);
    draft->retired = retired.items;
    draft->n_retired = retired.count;
}

void draft_clear_added(Smd__PolicyVersion *draft)
{
    free(draft->added);
    free(draft->retired);
}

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
static bool fits_routing(const struct policy_manager *manager, const struct policy *policy,
                         struct error *error)
{
    const struct policy *now = policy_current(manager->parts.policy);
    const struct subnet *subnet = state_subnet(manager->parts.state);

    if (!subnet || strcmp(now->routing_engine, policy->routing_engine) != 0 ||
        !policy_fits_vls(now, vls_in_use(&subnet->routing), error))
        return true;
    return policy_fits_vls(policy, vls_in_use(&subnet->routing), error) ||
           fail_within(error, "QoS does not fit %s", subnet->routing.engine);
}

struct policy *policy_vet(const struct policy_manager *manager, const Smd__PolicyVersion *draft,
                          struct error *error)
{
    struct policy *policy = policy_compile(draft, error);

    if (policy && policy_fits_engines(policy, error) && fits_routing(manager, policy, error) &&
        admits_members(manager, policy, error))
        return policy;
    policy_unref(policy);
    return NULL;
}

static bool same_keys(const port_keys *a, const port_keys *b)
{
    bool same = a->count == b->count;

    for (size_t i = 0; same && i < a->count; i++)
        same = a->items[i].pkey == b->items[i].pkey &&
               a->items[i].membership == b->items[i].membership;
    return same;
}

static json_int_t count_ports_affected(const struct subnet *subnet, const struct policy *before,
                                       const struct policy *after)
{
    port_keys old = {0}, new = {0};
    json_int_t count = 0;

    if (!subnet)
        return 0;
    EACH_PORT(port, subnet->topology)
        if (port_is_end(port)) {
            policy_port_keys(before, subnet->topology, port, subnet->sm_guid, &old);
            policy_port_keys(after, subnet->topology, port, subnet->sm_guid, &new);
            count += !same_keys(&old, &new);
        }
    free(old.items);
    free(new.items);
    return count;
}

static void describe(const struct policy_manager *manager, const struct policy_change *change,
                     const struct policy *after)
{
    const struct policy *before = policy_current(manager->parts.policy);
    text_list lines = policy_diff((struct compiled_version){policy_head(manager->versions), before},
                                  (struct compiled_version){change->draft, after});

    json_object_set_new(change->result, "changes", json_texts(lines));
    json_object_set_new(
        change->result, "ports",
        json_integer(count_ports_affected(state_subnet(manager->parts.state), before, after)));
    json_object_set_new(change->result, "dry_run", json_boolean(change->dry_run));
    json_t *warnings = json_object_get(change->result, "warnings");
    EACH(warning, after->warnings) {
        bool is_old = false;

        EACH(old, before->warnings)
            is_old |= strcmp(*old, *warning) == 0;
        if (!is_old || change->by_operator)
            json_array_append_new(warnings, json_printable(*warning));
        if (!is_old && !change->dry_run)
            events_add(manager->parts.events, LEVEL_WARNING, "policy", "%s", *warning);
    }
}

static void end_pending(struct pending *pending, enum outcome outcome, const char *why)
{
    if (outcome == OUTCOME_OK)
        call_succeed(pending->call, json_incref(pending->result));
    else
        call_fail(pending->call, outcome, "%s", why);
    json_decref(pending->result);
    free(pending);
}

static void add_warning(struct pending *pending, const char *text)
{
    if (text && *text)
        json_array_append_new(json_object_get(pending->result, "warnings"), json_printable(text));
}

/* A problem elsewhere in the fabric does not fail a command whose own ports are right. */
static void on_swept(void *context, const char *problem)
{
    struct pending *pending = context;
    const struct policy_parts *parts = &pending->manager->parts;
    const struct policy *policy = policy_current(parts->policy);
    const struct subnet *subnet = state_subnet(parts->state);
    struct error error;

    if (!subnet || !sweeper_status(parts->sweeper).has_finished) {
        end_pending(
            pending, OUTCOME_UNAVAILABLE,
            "the change is stored, but the master stopped before the ports had it; ask again");
    } else if (!pending->pkey || !policy_governs(policy, pending->pkey) ||
               policy_key_is_installed(policy, subnet, pending->pkey, pending->only_adds, &error)) {
        add_warning(pending, problem);
        for (unsigned kind = 0; kind < POLICY_WARNINGS; kind++)
            add_warning(pending, policy_warning(parts->policy, kind));
        end_pending(pending, OUTCOME_OK, NULL);
    } else if (problem && ++pending->sweeps < SWEEPS_AWAITED) {
        sweeper_await(parts->sweeper, on_swept, pending);
    } else {
        fail_within(&error, "the change is stored, but is not on the fabric");
        end_pending(pending, OUTCOME_FAILED, error.text);
    }
}

static void on_stored(void *context, bool passed)
{
    struct pending *pending = context;

    if (passed)
        sweeper_await(pending->manager->parts.sweeper, on_swept, pending);
    else
        end_pending(pending, OUTCOME_UNAVAILABLE,
                    "the master changed meanwhile, and the change may or may not hold; ask again");
}

bool policy_may_change(const struct policy_manager *manager, const struct policy_change *change,
                       struct error *error)
{
    if (policy_versions_fault(manager->versions))
        return fail(error, "the master cannot read the cluster's policy; hand over to a newer smd");
    if (policy_heads(manager->versions).n_versions > 1 && !change->settles && !change->dry_run)
        return fail(error, "a split has left rival policies; choose one first, with `smctl policy "
                           "history` and `smctl policy confirm ID`");
    return policy_is_confirmed(manager->versions) || change->by_operator ||
           fail(error, "the master may have missed a change, and no peer is there to say; start "
                       "one, or run `smctl policy confirm`");
}

static bool has_room(const struct policy_manager *manager, const struct policy *policy,
                     uint16_t pkey, struct error *error)
{
    const struct subnet *subnet = state_subnet(manager->parts.state);

    return !pkey || !subnet || policy_key_fits(policy, subnet, pkey, error) ||
           !policy_key_fits(policy_current(manager->parts.policy), subnet, pkey,
                            &(struct error){0});
}

static enum outcome attempt(struct policy_manager *manager, struct call *call,
                            const struct policy_change *change, struct error *error)
{
    if (!policy_may_change(manager, change, error))
        return OUTCOME_UNAVAILABLE;
    struct policy *policy = policy_vet(manager, change->draft, error);
    if (!policy)
        return OUTCOME_INVALID;
    bool fits = has_room(manager, policy, change->pkey, error);
    if (fits)
        describe(manager, change, policy);
    policy_unref(policy);
    if (!fits)
        return OUTCOME_FAILED;
    bool differs = policy_heads(manager->versions).n_versions > 1 ||
                   !policy_versions_agree(change->draft, policy_head(manager->versions));
    if (differs && !change->dry_run)
        policy_commit(manager->versions, change->draft, call_origin(call), change->summary);
    if (change->by_operator && !change->dry_run)
        policy_set_confirmed(manager->versions, true);
    json_object_set_new(change->result, "changed", json_boolean(differs));
    json_object_set_new(change->result, "version",
                        json_integer((json_int_t)policy_head(manager->versions)->number));
    return OUTCOME_OK;
}

void policy_change(struct policy_manager *manager, struct call *call, struct policy_change change)
{
    struct pending *pending = NEW(struct pending);
    struct error error = {""};

    change.result = change.result ? change.result : json_object();
    if (!json_object_get(change.result, "warnings"))
        json_object_set_new(change.result, "warnings", json_array());
    *pending = (struct pending){manager, call, change.result, change.pkey, change.only_adds};
    enum outcome outcome = attempt(manager, call, &change, &error);
    if (outcome != OUTCOME_OK || change.dry_run)
        end_pending(pending, outcome, error.text);
    else
        replica_barrier(manager->parts.replica, STORED, on_stored, pending);
}
