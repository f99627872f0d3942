/* Keeping the registry true to the policy and the fabric, while this member serves. */
#include "routing/multicast.h"
#include "smd/sa/internal.h"

/* Joins that arrive within BATCH_MS of the first share one update of the switches. */
enum { TICK_MS = 1000, BATCH_MS = 10 };

/* So that losing most of a large fabric does not hold the loop. */
enum { DEPARTURES_EACH_TICK = 1024 };

static void on_tables_changed(void *context)
{
    timer_start_within(&((struct sa *)context)->upkeep.replan, BATCH_MS);
}

static void on_group(void *context, const struct group *group, bool created)
{
    sa_announce_group(context, group, created);
}

/* A host reads a group's parameters only when it joins, and ClientReregister makes it join again
 * (Linux, ipoib_event and ipoib_mcast_join_finish). */
static void have_members_rejoin(struct sa *sa, const struct group *group)
{
    EACH(member, group->members)
        if (sa->parts.reregister)
            sa->parts.reregister(sa->parts.context, member->port);
}

/* IPoIB joins every other group of a partition with the parameters of its broadcast group, and asks
 * for exactly those (Linux, ipoib_mcast_join). RDMA-CM does too, but may have a Q_Key of its own.
 */
static void follow_broadcast(struct sa *sa, const struct group_parameters *old,
                             const struct group_parameters *broadcast)
{
    EACH_ENTRY(group, registry_read(sa->parts.registry)->groups) {
        struct group_parameters wanted = *broadcast;

        if (group->preconfigured || !mgid_ipoib_pkey(group->parameters.mgid) ||
            (group->parameters.pkey ^ broadcast->pkey) & ~PKEY_FULL)
            continue;
        wanted.mgid = group->parameters.mgid;
        if (group->parameters.qkey != old->qkey)
            wanted.qkey = group->parameters.qkey;
        registry_put_group(sa->parts.registry, &wanted, group->mlid, false);
    }
}

static void put_preset(struct sa *sa, const struct preset_group *preset, unsigned capacity)
{
    enum { PRESET_LIFETIME = 18 };
    struct registry *registry = sa->parts.registry;
    struct group_parameters wanted = preset_parameters(preset);
    const struct group *old = registry_group(registry, wanted.mgid);
    uint16_t mlid = old ? old->mlid : registry_choose_mlid(registry, &wanted, capacity, 1);
    uint64_t writes = registry_read(registry)->writes;

    if (!mlid) {
        events_add(sa->parts.events, LEVEL_ERROR, "sa",
                   "cannot create group %s: all %u MLIDs that the switches hold are in use",
                   gid_text(wanted.mgid).text, capacity);
        return;
    }
    /* Hosts copy it into the groups that they create, and it is no part of the policy. */
    wanted.lifetime = old ? old->parameters.lifetime : PRESET_LIFETIME;
    bool existed = old;
    struct group_parameters before = old ? old->parameters : wanted;
    const struct group *group = registry_put_group(registry, &wanted, mlid, true);
    if (!existed || writes == registry_read(registry)->writes)
        return;
    if (mgid_is_ipoib_broadcast(wanted.mgid))
        follow_broadcast(sa, &before, &wanted);
    have_members_rejoin(sa, group);
    if (group->members.count)
        events_add(sa->parts.events, LEVEL_WARNING, "sa",
                   "group %s has new parameters, so its members are told to join again",
                   gid_text(wanted.mgid).text);
}

/* No host can create a broadcast group, so one that came from another SM stays for as long as the
 * policy leaves its partition alone. */
static bool is_preset(const struct policy *policy, const struct group *group)
{
    return policy_has_group(policy, &group->parameters) ||
           (mgid_is_ipoib_broadcast(group->parameters.mgid) &&
            !policy_governs(policy, group->parameters.pkey & ~PKEY_FULL));
}

static void review_preset(struct sa *sa, const struct group *group)
{
    if (!group || !group->preconfigured || is_preset(policy_current(sa->parts.policy), group))
        return;
    struct group_parameters parameters = group->parameters;
    if (group->full_members)
        registry_put_group(sa->parts.registry, &parameters, group->mlid, false);
    else
        registry_drop_group(sa->parts.registry, group);
}

/* Takes the list over. */
static void put_presets(struct sa *sa, preset_groups presets)
{
    const struct subnet *subnet = presets.count ? state_subnet(sa->parts.state) : NULL;
    unsigned capacity = subnet ? multicast_capacity(subnet->topology) : MLID_COUNT;

    EACH(preset, presets)
        put_preset(sa, preset, capacity);
    free(presets.items);
}

static void review_all_presets(struct sa *sa)
{
    preset_groups presets = {0};

    EACH_ENTRY(group, registry_read(sa->parts.registry)->groups)
        review_preset(sa, group);
    policy_groups(policy_current(sa->parts.policy), &presets);
    put_presets(sa, presets);
}

/* A tenant's only group is its broadcast group. */
void sa_upkeep_presets(struct sa *sa, const struct policy *before, const struct policy *after)
{
    preset_groups presets = {0};

    if (!after->base || after->base != before->base) {
        review_all_presets(sa);
        return;
    }
    EACH_CHANGED_KEY(pkey, before->tenants, after->tenants) {
        struct partition named = {.pkey = (uint16_t)pkey};

        partition_add_broadcast(&named, (struct preset_group){0});
        review_preset(sa, registry_group(sa->parts.registry, gid_read(named.groups.items->mgid)));
        partition_clear(&named);
        policy_added_groups(after, pkey, &presets);
    }
    put_presets(sa, presets);
}

/* Notes since when each port that holds something has been missing. Returns those whose grace is
 * over, which the caller clears. */
static struct guid_map find_departed(struct sa *sa, const struct subnet *subnet)
{
    uint32_t now = (uint32_t)(loop_now(sa->parts.loop) / 1000);
    struct guid_map absences = {0}, departed = {0};

    EACH_ENTRY(holder, registry_read(sa->parts.registry)->holders) {
        uint32_t since = guid_map_get(&sa->upkeep.absences, holder->port);

        if (subnet_find_end(subnet, holder->port))
            continue;
        if (since == NONE)
            since = now;
        bool departs = now - since >= sa->parts.settings->registration_grace_s &&
                       departed.count < DEPARTURES_EACH_TICK;
        guid_map_put(departs ? &departed : &absences, holder->port, since);
    }
    guid_map_clear(&sa->upkeep.absences);
    sa->upkeep.absences = absences;
    return departed;
}

static void release_ports(struct sa *sa, const struct guid_map *departed)
{
    struct registry *registry = sa->parts.registry;

    EACH_ENTRY(service, registry_read(registry)->services)
        if (guid_map_get(departed, service->port) != NONE)
            registry_drop_service(registry, service);
    EACH_ENTRY(entry, registry_read(registry)->holders) {
        uint64_t port = entry->port;
        const struct holder *holder;

        if (guid_map_get(departed, port) == NONE)
            continue;
        while ((holder = registry_holder(registry, port))->subscriptions.count)
            registry_drop_subscription(registry, port, holder->subscriptions.items[0].number);
        while ((holder = registry_holder(registry, port))->aliases.count)
            registry_put_alias(registry, port, holder->aliases.items[0]->index, 0);
    }
    events_add(sa->parts.events, LEVEL_INFO, "sa",
               "dropped the registrations of %zu port%s, gone for %u s", departed->count,
               departed->count == 1 ? "" : "s", sa->parts.settings->registration_grace_s);
}

/* The P_Key must be gone from the port, and not granted by the policy either: a port that has just
 * been reset holds no keys, and will get them back. */
static bool has_left_partition(const struct sa_view *view, const struct port *port, uint16_t pkey)
{
    port_keys granted = {0};
    bool found = false;

    if (!port || !view_pkeys(view, port).count || view_membership(view, port, pkey))
        return false;
    policy_port_keys(view->policy, view->topology, port, view->subnet->sm_guid, &granted);
    EACH(grant, granted)
        found |= grant->pkey == (pkey & ~PKEY_FULL);
    free(granted.items);
    return !found;
}

static bool must_leave(struct sa *sa, const struct group *group, const struct group_member *member,
                       const struct guid_map *departed)
{
    const struct alias *alias =
        member->guid == member->port ? NULL : registry_alias(sa->parts.registry, member->guid);

    return guid_map_get(departed, member->port) != NONE ||
           (member->guid != member->port && (!alias || alias->port != member->port)) ||
           has_left_partition(sa->view, subnet_find_end(sa->view->subnet, member->port),
                              group->parameters.pkey);
}

static void review_members(struct sa *sa, const struct guid_map *departed)
{
    EACH_ENTRY(group, registry_read(sa->parts.registry)->groups)
        for (size_t index = group->members.count; index--;) {
            const struct group_member *member = &group->members.items[index];

            if (must_leave(sa, group, member, departed) &&
                !registry_put_member(sa->parts.registry, group,
                                     (struct group_member){member->guid, member->port}))
                break;
        }
}

/* A group that was seeded from another SM waits for its members, but not for ever. */
static void plant_seeds(struct sa *sa)
{
    registry_plant_seeds(sa->parts.registry);
    review_all_presets(sa);
    sa->upkeep.empty_groups_end =
        loop_now(sa->parts.loop) + (millis)sa->parts.settings->registration_grace_s * 1000;
}

static void drop_empty_groups(struct sa *sa)
{
    sa->upkeep.empty_groups_end = NEVER;
    EACH_ENTRY(group, registry_read(sa->parts.registry)->groups)
        if (!group->full_members && !group->preconfigured)
            registry_drop_group(sa->parts.registry, group);
}

static void check_mlids_fit(struct sa *sa)
{
    unsigned capacity = sa->view->mlid_capacity;
    bool overflow = registry_mlid_span(sa->parts.registry) > capacity;

    if (overflow && !sa->upkeep.mlids_overflow)
        events_add(sa->parts.events, LEVEL_WARNING, "sa",
                   "a switch holds only %u MLIDs, and will not forward the groups from 0x%x on",
                   capacity, FIRST_MLID + capacity);
    sa->upkeep.mlids_overflow = overflow;
}

static void tick(void *context)
{
    struct sa *sa = context;
    struct sa_upkeep *upkeep = &sa->upkeep;

    timer_start_on_beat(&upkeep->tick, TICK_MS);
    registry_age_services(sa->parts.registry);
    if (registry_has_seeds(sa->parts.registry))
        plant_seeds(sa);
    if (loop_now(sa->parts.loop) >= upkeep->empty_groups_end)
        drop_empty_groups(sa);
    if (!registry_read(sa->parts.registry)->holders ||
        !(upkeep->review_due || upkeep->absences.count) || !sa_view(sa))
        return;
    check_mlids_fit(sa);
    struct guid_map departed = find_departed(sa, sa->view->subnet);
    if (departed.count)
        release_ports(sa, &departed);
    if (departed.count || upkeep->review_due)
        review_members(sa, &departed);
    upkeep->review_due = false;
    guid_map_clear(&departed);
}

void sa_upkeep_init(struct sa *sa)
{
    timer_init(&sa->upkeep.tick, sa->parts.loop, tick, sa);
    timer_init(&sa->upkeep.replan, sa->parts.loop, sa->parts.replan, sa->parts.context);
}

void sa_upkeep_start(struct sa *sa)
{
    plant_seeds(sa);
    registry_listen(sa->parts.registry,
                    &(struct registry_listener){on_group, on_tables_changed, sa});
    /* At once, so that a first sweep covers it. The last term may have ended inside a batch. */
    sa->parts.replan(sa->parts.context);
    sa->upkeep.review_due = true;
    timer_start(&sa->upkeep.tick, TICK_MS);
}

void sa_upkeep_stop(struct sa *sa)
{
    registry_listen(sa->parts.registry, NULL);
    timer_stop(&sa->upkeep.tick);
    timer_stop(&sa->upkeep.replan);
    guid_map_clear(&sa->upkeep.absences);
}
