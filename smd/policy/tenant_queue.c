/* Edits of the tenants' partitions go in rounds. A round takes those that are waiting, commits
 * them, and ends when the standbys have them and one sweep has written them. An edit's work is in
 * proportion to its own partition. */
#include <utlist.h>

#include "fabric/pkey_table.h"
#include "smd/config/partitions_file.h"
#include "smd/policy/diff.h"
#include "smd/policy/internal.h"
#include "smd/policy/tenant_edit.h"

/* A round goes on in the next turn of the loop once its edits have had to look at this many ports.
 * Any edit counts as a few. */
enum { PORTS_EACH_TURN = 16384, PORTS_EACH_EDIT = 64, SWEEPS_AWAITED = 3 };

/* The first keeps an offer to a peer within one frame. */
enum { MOST_MEMBERS = 1 << 18 };

/* A new master goes on well ahead of the last key, in case the old one is still giving keys out. */
enum { FIRST_CHOSEN_PKEY = 0x100, KEYS_LEFT_TO_PREDECESSOR = 0x1000 };

struct queued_edit {
    const struct tenant_edit *edit;
    struct policy_request request;
    struct policy_answer answer;
    guid_list ports; /* those that it is about, unless it is about all */
    bool is_about_all;
    unsigned sweeps;
    struct queued_edit *prev, *next;
};

struct tenant_queue {
    struct policy_manager *manager;
    struct queued_edit *waiting, *committed, *swept;
    size_t still_to_take; /* of those that were waiting when the round began */
    struct timer turn;
    struct policy_wait wait;
    bool *held;        /* by P_Key: whether a port has it; NULL until a round needs it */
    bool *given;       /* likewise: whether a tenant has been given it */
    unsigned last_key; /* that was chosen, in `term` */
    uint64_t term;
};

static void end_edit(struct tenant_queue *queue, struct queued_edit *queued)
{
    policy_send_answer(queue->manager, &queued->request, &queued->answer);
    free(queued->ports.items);
    free(queued);
}

static void survey_keys(struct tenant_queue *queue, const struct tenants *tenants)
{
    const struct policy_parts *parts = &queue->manager->parts;
    const struct subnet *subnet = state_subnet(parts->state);

    queue->held = NEW_ARRAY(bool, PKEY_FULL);
    queue->given = NEW_ARRAY(bool, PKEY_FULL);
    users_mark_keys(parts->replica, queue->given);
    if (subnet)
        EACH_PORT(port, subnet->topology)
            EACH_PKEY(held, subnet->topology, port)
                queue->held[held.pkey & ~PKEY_FULL] = true;
    if (queue->term == replica_stamp(parts->replica).epoch)
        return;
    queue->term = replica_stamp(parts->replica).epoch;
    queue->last_key = 0;
    EACH_TENANT_KEY(pkey, tenants)
        if (!queue->last_key ||
            tenants_at(tenants, pkey)->made > tenants_at(tenants, queue->last_key)->made)
            queue->last_key = pkey;
    if (queue->last_key && parts->settings->has_peers)
        queue->last_key += KEYS_LEFT_TO_PREDECESSOR;
}

/* Keys go round, and those that were never used come first: an absent port may still hold one that
 * was deleted. */
static uint16_t choose_key(void *context, const struct policy *policy, const Smd__Ranges *keys)
{
    const unsigned lowest = keys ? 1 : FIRST_CHOSEN_PKEY, span = PKEY_DEFAULT - lowest;
    struct tenant_queue *queue = context;
    uint16_t used_before = 0;

    if (!queue->held)
        survey_keys(queue, policy->tenants);
    unsigned first = queue->last_key < lowest ? 0 : queue->last_key + 1 - lowest;
    for (unsigned step = 0; step < span; step++) {
        uint16_t pkey = (uint16_t)(lowest + (first + step) % span);
        bool was_used = tenants_at(policy->tenants, pkey);

        if (keys ? !ranges_cover(keys, pkey, pkey) : queue->given[pkey])
            continue;
        if (queue->held[pkey] || (was_used && used_before) || policy_partition(policy, pkey))
            continue;
        if (!was_used)
            return pkey;
        used_before = pkey;
    }
    return used_before;
}

static bool only_adds(const struct tenant_edit *edit)
{
    return edit->verb == TENANT_CREATE || edit->verb == TENANT_SET_QOS ||
           (edit->verb == TENANT_ADD && !edit->replaces);
}

/* An edit that withdraws a key without knowing who had it, as when it is asked again, must look at
 * every port. */
static void list_ports(struct queued_edit *queued, const struct partition *old)
{
    const struct tenant_edit *edit = queued->edit;
    const member_list lists[] = {edit->members,
                                 old && !only_adds(edit) ? old->members : (member_list){0}};
    struct guid_map listed = {0};

    queued->is_about_all = !only_adds(edit) && (!old || !queued->answer.changed);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        EACH(member, lists[i]) {
            queued->is_about_all |= member->set != ONE_PORT;
            if (!member->guid || guid_map_get(&listed, member->guid) != NONE)
                continue;
            guid_map_put(&listed, member->guid, 0);
            PUSH(queued->ports, member->guid);
        }
    guid_map_clear(&listed);
}

static const guid_list *ports_of(const struct queued_edit *queued)
{
    return queued->is_about_all ? NULL : &queued->ports;
}

/* An earlier release must be able to read the tenants as a partition file. */
static bool is_within_limits(const struct tenants *before, const struct tenants *after,
                             struct error *error)
{
    const struct tenant_totals *old = tenants_totals(before), *new = tenants_totals(after);

    if (new->members > MOST_MEMBERS &&new->members > old->members)
        return fail(error, "commands have added the limit of %d members", MOST_MEMBERS);
    if (new->sets > PARTITIONS_MOST_SETS &&new->sets > old->sets)
        return fail(error, "commands may use ALL and its like %d times", PARTITIONS_MOST_SETS);
    return new->groups <= PARTITIONS_MOST_GROUPS || new->groups <= old->groups ||
           fail(error, "commands have made the limit of %d IPoIB partitions",
                PARTITIONS_MOST_GROUPS);
}

static bool vet(const struct tenant_queue *queue, struct queued_edit *queued,
                const struct policy *before, const struct policy *after)
{
    const struct subnet *subnet = state_subnet(queue->manager->parts.state);
    struct policy_answer *answer = &queued->answer;
    struct error error;

    if ((queued->edit->group.sl && !policy_suits_routing(queue->manager, after, &error)) ||
        !policy_rate_suits_members(queue->manager, queued->edit->group.rate, &error))
        return policy_refuse(answer, POLICY_INVALID, "%s", error.text);
    if (!is_within_limits(before->tenants, after->tenants, &error) ||
        (subnet && !policy_key_fits(after, subnet, ports_of(queued), answer->pkey, &error) &&
         policy_key_fits(before, subnet, ports_of(queued), answer->pkey, &(struct error){0})))
        return policy_refuse(answer, POLICY_FAILED, "%s", error.text);
    return true;
}

static void describe(struct tenant_queue *queue, struct queued_edit *queued,
                     const struct policy *before, const struct policy *after)
{
    static const char *const verbs[] = {[TENANT_CREATE] = "create",
                                        [TENANT_ADD] = "add",
                                        [TENANT_REMOVE] = "remove",
                                        [TENANT_DELETE] = "delete",
                                        [TENANT_SET_QOS] = "qos"};
    const struct policy_parts *parts = &queue->manager->parts;
    struct policy_answer *answer = &queued->answer;
    const struct partition *partition = tenants_find(after->tenants, answer->pkey);
    bool is_first = partition && !tenants_totals(before->tenants)->partitions &&
                    !partitions_find(&after->partitions, answer->pkey);
    char *warning = is_first ? policy_isolation_warning(after, partition) : NULL;

    answer->changes = policy_diff_tenants(before, after);
    answer->ports = policy_count_ports(state_subnet(parts->state), ports_of(queued), before, after);
    if (warning)
        PUSH(answer->warnings, warning);
    if (queued->request.dry_run)
        return;
    if (!queued->edit->pkey && !policy_partition(before, answer->pkey))
        queue->last_key = answer->pkey;
    if (queued->edit->is_routine)
        return;
    events_add(parts->events, LEVEL_INFO, "partition", "partition %s 0x%04x, by %s",
               verbs[queued->edit->verb], answer->pkey, queued->request.author);
    if (warning)
        events_add(parts->events, LEVEL_WARNING, "policy", "%s", warning);
}

/* The other side of a split may have granted what is withdrawn here to no effect. Only a record
 * can contest that. Beside an earlier release, each record would cost a version of the policy. */
static bool is_worth_restating(const struct tenant_queue *queue, const struct queued_edit *queued,
                               const struct policy *before)
{
    uint16_t pkey = queued->answer.pkey;

    return !only_adds(queued->edit) && !queued->request.dry_run &&
           queue->manager->parts.settings->has_peers &&
           (tenants_at(before->tenants, pkey) || (pkey && policy_partition(before, pkey))) &&
           !inlined_need_version(queue->manager->stores);
}

/* Moves `*policy` on to what the edit makes of it, unless that is refused or only tried. */
static bool apply(struct tenant_queue *queue, struct queued_edit *queued, uint64_t made,
                  const struct policy **policy)
{
    const struct policy *before = *policy;
    struct edit_context context = {before, state_subnet(queue->manager->parts.state), made,
                                   choose_key, queue};
    struct policy_answer *answer = &queued->answer;
    struct tenant tenant;

    if (!tenant_edit_apply(&context, queued->edit, &tenant, answer))
        return false;
    const struct tenant *old = tenants_at(before->tenants, answer->pkey);
    answer->changed = !tenant_same(old, &tenant) || (old && old->contested);
    if (answer->pkey)
        list_ports(queued, tenants_find(before->tenants, answer->pkey));
    if (!answer->changed && !is_worth_restating(queue, queued, before)) {
        partition_clear(&tenant.partition);
        return true;
    }
    struct tenants *tenants = tenants_copy(before->tenants);
    tenants_put(tenants, tenant);
    const struct policy *after = policy_with_tenants(before, tenants);
    tenants_unref(tenants);
    bool good = !answer->changed || vet(queue, queued, before, after);
    if (good && answer->changed)
        describe(queue, queued, before, after);
    *policy = good && !queued->request.dry_run ? after : before;
    policy_unref(*policy == after ? before : after);
    return good;
}

static void commit(struct tenant_queue *queue, const struct tenants *before,
                   const struct tenants *after)
{
    struct policy_stores stores = queue->manager->stores;

    inlined_take_in(stores);
    tenant_store_apply(stores.tenants, before, after);
    if (inlined_need_version(stores))
        inlined_renew(stores);
    policy_manager_refresh(queue->manager);
}

static size_t work_of(const struct tenant_queue *queue, const struct queued_edit *queued)
{
    const struct subnet *subnet = state_subnet(queue->manager->parts.state);

    return PORTS_EACH_EDIT + queued->ports.count +
           (queued->is_about_all && subnet ? subnet->topology->ports.count : 0);
}

static void commit_waiting(struct tenant_queue *queue)
{
    static const struct change_kind plain;
    struct policy_manager *manager = queue->manager;
    const struct policy *before = policy_ref(policy_current(manager->parts.policy));
    const struct policy *after = policy_ref(before);
    uint64_t made =
        tenant_store_next_number(manager->stores.tenants) +
        tenants_totals(before->tenants)->keys; /* after any that are yet to be taken in */

    for (size_t work = 0; queue->waiting && queue->still_to_take && work < PORTS_EACH_TURN;
         queue->still_to_take--) {
        struct queued_edit *queued = queue->waiting;
        bool good = policy_may_change(manager, &plain, queued->request.dry_run, &queued->answer) &&
                    apply(queue, queued, made++, &after);

        work += work_of(queue, queued);
        DL_DELETE(queue->waiting, queued);
        if (good && !queued->request.dry_run)
            DL_APPEND(queue->committed, queued);
        else
            end_edit(queue, queued);
    }
    if (after != before)
        commit(queue, before->tenants, after->tenants);
    policy_unref(before);
    policy_unref(after);
    free(queue->held);
    free(queue->given);
    queue->held = queue->given = NULL;
}

/* A problem elsewhere in the fabric does not fail an edit whose own ports are right. */
static bool is_on_fabric(const struct tenant_queue *queue, const struct queued_edit *queued,
                         struct error *error)
{
    const struct policy *policy = policy_current(queue->manager->parts.policy);
    uint16_t pkey = queued->answer.pkey;

    return !pkey || !policy_governs(policy, pkey) ||
           policy_key_is_installed(policy, state_subnet(queue->manager->parts.state),
                                   ports_of(queued), pkey, only_adds(queued->edit), error);
}

static void answer_swept(struct tenant_queue *queue)
{
    struct error error;

    for (size_t work = 0; queue->swept && work < PORTS_EACH_TURN;) {
        struct queued_edit *queued = queue->swept;

        work += work_of(queue, queued);
        DL_DELETE(queue->swept, queued);
        if (queue->wait.lost || is_on_fabric(queue, queued, &error)) {
            policy_note_wait(&queue->wait, &queued->answer);
        } else if (++queued->sweeps < SWEEPS_AWAITED) {
            DL_APPEND(queue->committed, queued);
            continue;
        } else {
            policy_refuse(&queued->answer, POLICY_FAILED,
                          "the change is stored, but is not on the fabric: %s", error.text);
        }
        end_edit(queue, queued);
    }
    tenant_queue_proceed(queue);
}

static void end_round(void *context)
{
    struct tenant_queue *queue = context;

    queue->swept = queue->committed;
    queue->committed = NULL;
    do
        answer_swept(queue);
    while (queue->swept && queue->wait.lost);
}

static void take_turn(void *context)
{
    struct tenant_queue *queue = context;
    const struct queued_edit *queued;

    if (queue->swept) {
        answer_swept(queue);
        return;
    }
    if (queue->wait.outstanding || !policy_versions_are_compiled(queue->manager->stores.versions))
        return;
    policy_manager_refresh(queue->manager);
    if (!queue->still_to_take)
        DL_COUNT(queue->waiting, queued, queue->still_to_take);
    commit_waiting(queue);
    if (queue->committed && !queue->still_to_take)
        policy_await(&queue->wait);
    else
        tenant_queue_proceed(queue);
}

void tenant_queue_proceed(struct tenant_queue *queue)
{
    if (queue->waiting || queue->committed || queue->swept)
        timer_start_within(&queue->turn, 0);
}

void tenant_edit_submit(struct policy_manager *manager, const struct tenant_edit *edit,
                        struct policy_request request)
{
    struct queued_edit *queued = NEW(struct queued_edit);

    *queued = (struct queued_edit){edit, request};
    DL_APPEND(manager->tenant_queue->waiting, queued);
    tenant_queue_proceed(manager->tenant_queue);
}

struct tenant_queue *tenant_queue_new(struct policy_manager *manager)
{
    struct tenant_queue *queue = NEW(struct tenant_queue);

    *queue = (struct tenant_queue){manager, .wait = {manager, end_round, queue}};
    timer_init(&queue->turn, manager->parts.loop, take_turn, queue);
    return queue;
}

void tenant_queue_free(struct tenant_queue *queue)
{
    struct queued_edit *queued, *next;

    DL_CONCAT(queue->committed, queue->swept);
    DL_CONCAT(queue->committed, queue->waiting);
    DL_FOREACH_SAFE(queue->committed, queued, next) {
        policy_refuse(&queued->answer, POLICY_UNAVAILABLE, "smd is stopping");
        end_edit(queue, queued);
    }
    timer_stop(&queue->turn);
    free(queue);
}
