#include "smd/policy/tenant_edit.h"

#include <ctype.h>

#include "base/text.h"
#include "smd/policy/internal.h"

struct editing {
    const struct edit_context *context;
    const struct policy *policy;
    const struct tenant_edit *edit;
    struct policy_answer *answer;
    const struct partition *in_force; /* NULL if there is none yet */
    struct tenant tenant;
};

bool tenant_find(const struct policy *policy, const char *called, uint16_t *pkey,
                 struct policy_answer *answer)
{
    if (*pkey)
        return policy_partition(policy, *pkey) ||
               policy_refuse(answer, POLICY_NOT_FOUND, "no partition has the P_Key 0x%04x", *pkey);
    unsigned count = policy_count_named(policy, called, pkey);
    if (count > 1)
        return policy_refuse(answer, POLICY_INVALID,
                             "two partitions are called '%.64s'; give the P_Key", called);
    return count ||
           policy_refuse(answer, POLICY_NOT_FOUND, "no partition is called '%.64s'", called);
}

/* Starts from what commands have made of the key so far. */
static void open_key(struct editing *editing, uint16_t pkey)
{
    const struct tenant *old = tenants_at(editing->policy->tenants, pkey);

    editing->answer->pkey = pkey;
    editing->in_force = policy_partition(editing->policy, pkey);
    editing->tenant = old && !old->deleted
                          ? tenant_copy(old)
                          : (struct tenant){{.pkey = pkey}, editing->context->made};
    editing->tenant.contested = false;
    if (editing->in_force)
        text_copy(editing->tenant.partition.name, PARTITION_NAME_SIZE, editing->in_force->name);
}

/* Only one that is given by its key can be missing and yet be made. */
static bool open_partition(struct editing *editing, bool may_make)
{
    uint16_t pkey = editing->edit->pkey;
    struct policy_answer *answer = editing->answer;

    if (!tenant_find(editing->policy, editing->edit->called, &pkey, answer)) {
        if (answer->outcome != POLICY_NOT_FOUND || (!may_make && !editing->edit->missing_ok))
            return false;
        answer->outcome = may_make && !pkey ? POLICY_INVALID : POLICY_DONE;
    }
    if (pkey)
        open_key(editing, pkey);
    return answer->outcome == POLICY_DONE;
}

static struct guid_map index_named(const struct tenant_edit *edit)
{
    struct guid_map named = {0};

    EACH(member, edit->members)
        guid_map_put(&named, member_identity(member), (uint32_t)(member - edit->members.items));
    return named;
}

/* A member that is there already keeps its place, so that asking twice changes nothing. */
static void put_members(struct editing *editing)
{
    const struct tenant_edit *edit = editing->edit;
    member_list *members = &editing->tenant.partition.members;
    struct guid_map named = index_named(edit);
    size_t kept = 0;

    EACH(member, *members) {
        uint32_t at = guid_map_get(&named, member_identity(member));

        guid_map_put(&named, member_identity(member), NONE);
        if (at != NONE || !edit->replaces)
            members->items[kept++] = at == NONE ? *member : edit->members.items[at];
    }
    members->count = kept;
    EACH(member, edit->members)
        if (guid_map_get(&named, member_identity(member)) == member - edit->members.items)
            PUSH(*members, *member);
    guid_map_clear(&named);
}

static bool check_name(struct editing *editing, const char *name)
{
    size_t length = 0;
    uint16_t namesake;

    while (isalnum((unsigned char)name[length]) || (name[length] && strchr("._-", name[length])))
        length++;
    if (name[length] || !isalpha((unsigned char)*name) || length >= PARTITION_NAME_SIZE)
        return policy_refuse(editing->answer, POLICY_INVALID,
                             "a name is a letter, and then up to 62 letters, digits, dots, dashes "
                             "and underscores");
    return !policy_count_named(editing->policy, name, &namesake) ||
           policy_refuse(editing->answer, POLICY_INVALID, "'%s' is the name of partition 0x%04x",
                         name, namesake);
}

/* One that exists keeps its name and its groups, though it may gain IPoIB. */
static bool make_partition(struct editing *editing)
{
    const struct tenant_edit *edit = editing->edit;
    struct partition *partition = &editing->tenant.partition;
    struct preset_group group = edit->group;

    if (!editing->in_force) {
        if (edit->name && !check_name(editing, edit->name))
            return false;
        snprintf(partition->name, PARTITION_NAME_SIZE, "pkey_%04x", partition->pkey);
        if (edit->name)
            text_copy(partition->name, PARTITION_NAME_SIZE, edit->name);
        partition->sl = group.sl;
    }
    group.mtu = group.mtu ? group.mtu : editing->policy->ipoib_mtu;
    group.rate = group.rate ? group.rate : editing->policy->ipoib_rate;
    if (edit->ipoib && !(editing->in_force && partition_broadcast(editing->in_force)))
        partition_add_broadcast(partition, group);
    return true;
}

static bool open_by_name_or_choose(struct editing *editing)
{
    uint16_t pkey = 0;

    if (!editing->edit->name || !policy_count_named(editing->policy, editing->edit->name, &pkey))
        pkey = editing->context->choose_key(editing->context->context, editing->policy,
                                            editing->edit->keys);
    if (pkey)
        open_key(editing, pkey);
    return pkey || policy_refuse(editing->answer, POLICY_INVALID, "no P_Key is free");
}

/* Hosts are using what the partition has, so only a command that is meant for that changes it. */
static bool check_same_qos(const struct editing *editing)
{
    const struct tenant_edit *edit = editing->edit;
    const struct partition *partition = editing->in_force;
    const struct preset_group *group = partition_broadcast(partition);
    const char *other = NULL;

    if (edit->has_sl && edit->group.sl != partition->sl)
        other = "SL";
    else if (group && edit->group.mtu && edit->group.mtu != group->mtu)
        other = "MTU";
    else if (group && edit->group.rate && edit->group.rate != group->rate)
        other = "rate";
    return !other ||
           policy_refuse(editing->answer, POLICY_INVALID,
                         "'%s' exists with another %s; `smctl partition qos` changes that",
                         partition->name, other);
}

static bool create(struct editing *editing)
{
    const struct tenant_edit *edit = editing->edit;

    if (edit->pkey || edit->called ? !open_partition(editing, true)
                                   : !open_by_name_or_choose(editing))
        return false;
    if (edit->name && editing->in_force && strcmp(editing->in_force->name, edit->name) != 0)
        return policy_refuse(editing->answer, POLICY_INVALID, "0x%04x is the P_Key of '%s'",
                             editing->in_force->pkey, editing->in_force->name);
    if ((editing->in_force && !check_same_qos(editing)) || !make_partition(editing))
        return false;
    if ((edit->group.mtu || edit->group.rate) && !edit->ipoib &&
        !(editing->in_force && partition_broadcast(editing->in_force)))
        PUSH(editing->answer->warnings, xstrdup("without IPoIB, an MTU or a rate has no effect"));
    put_members(editing);
    return true;
}

static bool add(struct editing *editing)
{
    bool may_create = editing->edit->may_create;

    if (!open_partition(editing, may_create) || (may_create && !make_partition(editing)))
        return false;
    if (editing->answer->pkey == PKEY_DEFAULT && !editing->policy->has_partition_file)
        return policy_refuse(editing->answer, POLICY_INVALID,
                             "without a partition file, every port is in the default partition");
    put_members(editing);
    return true;
}

static bool is_from_file(const struct editing *editing, const struct partition_member *member)
{
    const struct subnet *subnet = editing->context->subnet;
    const struct topology *topology = subnet ? subnet->topology : NULL;

    return policy_file_grants(editing->policy, editing->answer->pkey, member, topology,
                              subnet && member->guid ? topology_find_port(topology, member->guid)
                                                     : NULL,
                              subnet ? subnet->sm_guid : 0);
}

/* Taking back what a command added is fine. To claim to have removed what the file grants is not.
 */
static bool remove_members(struct editing *editing)
{
    if (!open_partition(editing, false))
        return false;
    member_list *members = &editing->tenant.partition.members;
    struct guid_map named = index_named(editing->edit), removed = {0};
    size_t kept = 0;
    EACH(member, *members)
        if (guid_map_get(&named, member_identity(member)) == NONE)
            members->items[kept++] = *member;
        else
            guid_map_put(&removed, member_identity(member), 0);
    members->count = kept;
    editing->tenant.deleted = !editing->in_force;
    bool good = true;
    EACH(member, editing->edit->members)
        if (good && editing->in_force && guid_map_get(&removed, member_identity(member)) == NONE &&
            is_from_file(editing, member))
            good = policy_refuse(editing->answer, POLICY_INVALID,
                                 "the partition file puts that port in 0x%04x; edit it, and reload",
                                 editing->answer->pkey);
    guid_map_clear(&named);
    guid_map_clear(&removed);
    return good;
}

static bool delete_partition(struct editing *editing)
{
    if (!open_partition(editing, false))
        return false;
    if (partitions_find(&editing->policy->partitions, editing->answer->pkey))
        return policy_refuse(
            editing->answer, POLICY_INVALID,
            editing->answer->pkey == PKEY_DEFAULT
                ? "the default partition cannot be deleted"
                : "the partition file defines that partition; edit it, and reload");
    editing->tenant.deleted = true;
    return true;
}

static bool set_qos(struct editing *editing)
{
    const struct tenant_edit *edit = editing->edit;
    struct partition *partition = &editing->tenant.partition;

    if (!open_partition(editing, false))
        return false;
    if (partitions_find(&editing->policy->partitions, editing->answer->pkey))
        return policy_refuse(editing->answer, POLICY_INVALID,
                             "the partition file defines that partition; edit it, and reload");
    if (!partition->groups.count && (edit->group.mtu || edit->group.rate))
        return policy_refuse(editing->answer, POLICY_INVALID,
                             "only a partition with IPoIB has an MTU and a rate");
    partition->sl = edit->has_sl ? edit->group.sl : partition->sl;
    EACH(group, partition->groups) {
        group->mtu = edit->group.mtu ? edit->group.mtu : group->mtu;
        group->rate = edit->group.rate ? edit->group.rate : group->rate;
        group->sl = edit->has_sl ? edit->group.sl : group->sl;
    }
    return true;
}

static bool is_named_for_job(const char *name)
{
    return name && strncasecmp(name, "job-", strlen("job-")) == 0;
}

/* A job takes over the partition that has its name, so a tenant neither makes nor changes one. */
static bool is_within_keys(const struct editing *editing)
{
    const struct tenant_edit *edit = editing->edit;
    uint16_t pkey = editing->answer->pkey;

    if (!edit->keys)
        return true;
    if (pkey && !ranges_cover(edit->keys, pkey, pkey))
        return policy_refuse(editing->answer, POLICY_FORBIDDEN,
                             "0x%04x is not one of this tenant's keys", pkey);
    if (is_named_for_job(edit->name) ||
        (editing->in_force && is_named_for_job(editing->in_force->name)))
        return policy_refuse(editing->answer, POLICY_FORBIDDEN,
                             "a partition called job-NAME is a job's, and no tenant's");
    return true;
}

bool tenant_edit_apply(const struct edit_context *context, const struct tenant_edit *edit,
                       struct tenant *tenant, struct policy_answer *answer)
{
    static bool (*const verbs[])(struct editing *) = {[TENANT_CREATE] = create,
                                                      [TENANT_ADD] = add,
                                                      [TENANT_REMOVE] = remove_members,
                                                      [TENANT_DELETE] = delete_partition,
                                                      [TENANT_SET_QOS] = set_qos};
    struct editing editing = {context, context->policy, edit, answer};
    struct partition *partition = &editing.tenant.partition;
    bool good = verbs[edit->verb](&editing);

    good = is_within_keys(&editing) && good;
    /* What adds nothing to a partition of the file must not outlive that. */
    editing.tenant.deleted |= partitions_find(&context->policy->partitions, partition->pkey) &&
                              !partition->members.count && !partition->groups.count;
    if (!good || editing.tenant.deleted)
        partition_clear(partition);
    *tenant = editing.tenant;
    return good;
}
