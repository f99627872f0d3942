/* The commands that change partitions. What they add is kept beside the partition file, which they
 * never contradict, so that a reload and a command cannot undo each other. */
#include <ctype.h>
#include <inttypes.h>

#include "smd/config/partitions_file.h"
#include "smd/control/host_list.h"
#include "smd/control/policy_internal.h"

enum { FIRST_CHOSEN_PKEY = 0x100 };

struct edit {
    struct policy_manager *manager;
    const struct policy *policy;
    json_t *arguments;
    struct partitions added;
    uint16_t pkey;
    bool only_adds;
    member_list members;
    enum outcome refusal;
    struct error error;
};

static const struct partition *in_force(const struct edit *edit)
{
    return partitions_find(&edit->policy->partitions, edit->pkey);
}

static bool read_members(struct edit *edit)
{
    json_t *given = json_object_get(edit->arguments, "members"), *item;
    const char *kind = string_at(edit->arguments, "membership");
    const char **texts = NEW_ARRAY(const char *, json_array_size(given));
    unsigned membership = kind ? BOTH_MEMBER : FULL_MEMBER;
    bool good = true;
    size_t index;

    json_array_foreach(given, index, item)
        good = good && (texts[index] = json_string_value(item));
    while (kind && membership && strcasecmp(kind, membership_names[membership]) != 0)
        membership--;
    good = (good || fail(&edit->error, "members must be a list of texts")) &&
           (membership || fail(&edit->error, "a membership is full, limited or both")) &&
           host_list_resolve(state_subnet(edit->manager->parts.state), texts,
                             json_array_size(given), &edit->members, &edit->error);
    EACH(member, edit->members) {
        member->membership = (uint8_t)membership;
        member->index0 = flag_at(edit->arguments, "index0");
    }
    free(texts);
    return good;
}

static struct guid_map index_named(const struct edit *edit)
{
    struct guid_map named = {0};

    EACH(member, edit->members)
        guid_map_put(&named, member_identity(member), (uint32_t)(member - edit->members.items));
    return named;
}

/* A member that is there already keeps its place, so that asking twice changes nothing. */
static void put_members(struct edit *edit, bool drop_others)
{
    struct partition *partition =
        partitions_ensure(&edit->added, edit->pkey, in_force(edit) ? in_force(edit)->name : "");
    struct guid_map named = index_named(edit);
    size_t kept = 0;

    EACH(member, partition->members) {
        uint32_t at = guid_map_get(&named, member_identity(member));

        if (at != NONE || !drop_others)
            partition->members.items[kept++] = at == NONE ? *member : edit->members.items[at];
        guid_map_put(&named, member_identity(member), NONE);
    }
    partition->members.count = kept;
    edit->only_adds = !drop_others;
    EACH(member, edit->members)
        if (guid_map_get(&named, member_identity(member)) == member - edit->members.items)
            PUSH(partition->members, *member);
    guid_map_clear(&named);
}

static bool check_name(struct edit *edit, const char *name)
{
    const struct partition *namesake = partitions_find_name(&edit->policy->partitions, name);
    size_t length = 0;

    while (isalnum((unsigned char)name[length]) || (name[length] && strchr("._-", name[length])))
        length++;
    if (name[length] || !isalpha((unsigned char)*name) || length >= PARTITION_NAME_SIZE)
        return fail(&edit->error, "a name is a letter, and then up to 62 letters, digits, dots, "
                                  "dashes and underscores");
    return !namesake || namesake->pkey == edit->pkey ||
           fail(&edit->error, "'%s' is the name of partition 0x%04x", name, namesake->pkey);
}

static bool read_group(struct edit *edit, struct preset_group *group)
{
    json_t *mtu = json_object_get(edit->arguments, "mtu");
    json_t *rate = json_object_get(edit->arguments, "rate_gbps");
    json_t *sl = json_object_get(edit->arguments, "sl");

    *group =
        (struct preset_group){.mtu = edit->policy->ipoib_mtu, .rate = edit->policy->ipoib_rate};
    for (unsigned code = 1; mtu && code <= 5; code++)
        group->mtu =
            json_integer_value(mtu) == mtu_code_to_bytes(code) ? (uint8_t)code : group->mtu;
    if (mtu && json_integer_value(mtu) != mtu_code_to_bytes(group->mtu))
        return fail(&edit->error, "an MTU is 256, 512, 1024, 2048 or 4096");
    if (rate && (json_number_value(rate) < 2.5 || json_number_value(rate) > 1200))
        return fail(&edit->error, "a rate is from 2.5 to 1200 Gb/s");
    if (json_integer_value(sl) >= SL_COUNT)
        return fail(&edit->error, "an SL is from 0 to 15");
    if (rate)
        group->rate = (uint8_t)rate_code_from_mbps((unsigned)(json_number_value(rate) * 1000));
    group->sl = (uint8_t)json_integer_value(sl);
    return true;
}

/* Keys that were never used go first: an absent port may still hold one that was deleted. */
static bool choose_key(struct edit *edit)
{
    const struct subnet *subnet = state_subnet(edit->manager->parts.state);
    enum { UNUSED, USED_BEFORE, IN_USE };
    uint8_t *use = NEW_ARRAY(uint8_t, PKEY_FULL);

    EACH(pkey, edit->policy->retired)
        use[*pkey & PKEY_DEFAULT] = USED_BEFORE;
    EACH(partition, edit->policy->partitions.list)
        use[partition->pkey] = IN_USE;
    if (subnet)
        EACH_PORT(port, subnet->topology)
            EACH_PKEY(held, subnet->topology, port)
                use[held.pkey & PKEY_DEFAULT] = IN_USE;
    for (unsigned pkey = PKEY_DEFAULT - 1; pkey >= FIRST_CHOSEN_PKEY; pkey--)
        if (use[pkey] != IN_USE && (!edit->pkey || use[pkey] <= use[edit->pkey]))
            edit->pkey = (uint16_t)pkey;
    free(use);
    return edit->pkey || fail(&edit->error, "no P_Key is free");
}

/* One that exists keeps its name and its groups, though it may gain IPoIB. */
static bool make_partition(struct edit *edit)
{
    const char *name = string_at(edit->arguments, "name");
    const struct partition *existing = in_force(edit);
    struct preset_group group;
    char usual_name[16];

    if (!read_group(edit, &group) || (name && !existing && !check_name(edit, name)))
        return false;
    snprintf(usual_name, sizeof(usual_name), "pkey_%04x", edit->pkey);
    struct partition *partition = partitions_ensure(&edit->added, edit->pkey,
                                                    existing ? existing->name
                                                    : name   ? name
                                                             : usual_name);
    if (!existing)
        partition->sl = group.sl;
    if (flag_at(edit->arguments, "ipoib") && !(existing && partition_broadcast(existing)))
        partition_add_broadcast(partition, group);
    return true;
}

static bool find_partition(struct edit *edit, bool may_be_missing)
{
    if (!partition_named(edit->policy, text_at(edit->arguments, "pkey"), &edit->pkey, &edit->error))
        return false;
    if (!in_force(edit) && !may_be_missing)
        edit->refusal = OUTCOME_NOT_FOUND;
    return in_force(edit) || may_be_missing;
}

static bool create(struct edit *edit)
{
    const char *name = string_at(edit->arguments, "name");
    const struct partition *named =
        name ? partitions_find_name(&edit->policy->partitions, name) : NULL;

    if (json_object_get(edit->arguments, "pkey")) {
        if (!find_partition(edit, true) || !edit->pkey)
            return false;
    } else if (named) {
        edit->pkey = named->pkey;
    } else if (!choose_key(edit)) {
        return false;
    }
    if (name && in_force(edit) && strcmp(in_force(edit)->name, name) != 0)
        return fail(&edit->error, "0x%04x is the P_Key of '%s'", edit->pkey, in_force(edit)->name);
    if (!read_members(edit) || !make_partition(edit))
        return false;
    put_members(edit, false);
    return true;
}

static bool add(struct edit *edit)
{
    bool may_create = flag_at(edit->arguments, "create");

    if (!find_partition(edit, may_create) || !edit->pkey || !read_members(edit) ||
        (may_create && !make_partition(edit)))
        return false;
    if (edit->pkey == PKEY_DEFAULT && !edit->policy->has_partition_file)
        return fail(&edit->error,
                    "without a partition file, every port is in the default partition");
    put_members(edit, flag_at(edit->arguments, "replace"));
    return true;
}

static bool is_from_file(const struct edit *edit, const struct partition_member *member,
                         const struct guid_map *named)
{
    const struct subnet *subnet = state_subnet(edit->manager->parts.state);

    if (member->added || guid_map_get(named, member_identity(member)) != NONE)
        return !member->added;
    EACH(gone, edit->members) {
        const struct port *port = subnet && member->set && gone->guid
                                      ? topology_find_port(subnet->topology, gone->guid)
                                      : NULL;

        if (!member->set ||
            (port && port_set_holds(member->set, subnet->topology, port, subnet->sm_guid)))
            return port;
    }
    return false;
}

/* Taking back what a command added is fine. To claim to have removed what the file grants is not.
 */
static bool remove_members(struct edit *edit)
{
    if (!find_partition(edit, flag_at(edit->arguments, "missing_ok")) || !read_members(edit))
        return false;
    if (!in_force(edit))
        return true;
    struct partition *partition = partitions_find(&edit->added, edit->pkey);
    struct guid_map named = index_named(edit);
    size_t kept = 0;
    for (size_t i = 0; partition && i < partition->members.count; i++) {
        struct partition_member member = partition->members.items[i];

        if (guid_map_get(&named, member_identity(&member)) == NONE)
            partition->members.items[kept++] = member;
        else
            guid_map_put(&named, member_identity(&member), NONE);
    }
    if (partition)
        partition->members.count = kept;
    size_t left = 0;
    EACH(member, edit->members)
        if (guid_map_get(&named, member_identity(member)) != NONE)
            edit->members.items[left++] = *member;
    edit->members.count = left;
    bool good = true;
    EACH(member, in_force(edit)->members)
        if (good && is_from_file(edit, member, &named))
            good = fail(&edit->error,
                        "the partition file puts that port in 0x%04x; edit it, and reload",
                        edit->pkey);
    guid_map_clear(&named);
    edit->members.count = 0;
    return good;
}

static bool delete_partition(struct edit *edit)
{
    if (!find_partition(edit, flag_at(edit->arguments, "missing_ok")))
        return false;
    if (in_force(edit) && !in_force(edit)->added)
        return fail(&edit->error,
                    edit->pkey == PKEY_DEFAULT
                        ? "the default partition cannot be deleted"
                        : "the partition file defines that partition; edit it, and reload");
    partitions_remove(&edit->added, edit->pkey);
    return true;
}

static json_t *describe_edit(const struct edit *edit)
{
    const struct subnet *subnet = state_subnet(edit->manager->parts.state);
    json_t *absent = json_array(), *guids = json_array();

    EACH(member, edit->members) {
        if (member->guid)
            json_array_append_new(guids, json_guid(member->guid));
        if (member->guid && (!subnet || !topology_find_port(subnet->topology, member->guid)))
            json_array_append_new(absent, json_guid(member->guid));
    }
    return json_pack("{so so so}", "pkey", json_hex(edit->pkey), "guids", guids, "absent", absent);
}

static void commit_edit(struct edit *edit, struct call *call, const char *verb)
{
    Smd__PolicyVersion draft = *policy_head(edit->manager->versions);
    const struct partition *left = partitions_find(&edit->added, edit->pkey);
    char *summary = xasprintf("partition %s 0x%04x", verb, edit->pkey);

    /* Nothing is added to the file's partition any more, so it must not outlive the file's. */
    if (left && in_force(edit) && !in_force(edit)->added && !left->members.count &&
        !left->groups.count)
        partitions_remove(&edit->added, edit->pkey);
    draft_set_added(&draft, edit->manager, &edit->added);
    if (strlen(draft.added) > PARTITIONS_FILE_LIMIT)
        call_fail(call, OUTCOME_FAILED, "commands have added the limit of %d MiB of partitions",
                  PARTITIONS_FILE_LIMIT >> 20);
    else
        policy_change(edit->manager, call,
                      (struct policy_change){&draft, summary, edit->pkey, edit->only_adds,
                                             .dry_run = flag_at(edit->arguments, "dry_run"),
                                             .result = describe_edit(edit)});
    draft_clear_added(&draft);
    free(summary);
}

static void run_edit(struct policy_manager *manager, struct call *call, json_t *arguments,
                     const char *verb, bool (*change)(struct edit *edit))
{
    struct edit edit = {manager, policy_ref(policy_current(manager->parts.policy)), arguments,
                        .refusal = OUTCOME_INVALID};

    if (policy_version_added(policy_head(manager->versions), &edit.added, &edit.error) &&
        change(&edit))
        commit_edit(&edit, call, verb);
    else
        call_fail(call, edit.refusal, "%s", edit.error.text);
    partitions_clear(&edit.added);
    free(edit.members.items);
    policy_unref(edit.policy);
}

static void run_create(void *manager, struct call *call, json_t *arguments)
{
    run_edit(manager, call, arguments, "create", create);
}

static void run_delete(void *manager, struct call *call, json_t *arguments)
{
    run_edit(manager, call, arguments, "delete", delete_partition);
}

static void run_add(void *manager, struct call *call, json_t *arguments)
{
    run_edit(manager, call, arguments, "add", add);
}

static void run_remove(void *manager, struct call *call, json_t *arguments)
{
    run_edit(manager, call, arguments, "remove", remove_members);
}

const struct command partition_commands[] = {
    {"partition-create", COMMAND_CHANGES | COMMAND_ON_MASTER, run_create,
     "name pkey members[ membership index0? ipoib? mtu# rate_gbps. sl# dry_run?"},
    {"partition-delete", COMMAND_CHANGES | COMMAND_ON_MASTER, run_delete,
     "pkey missing_ok? dry_run?"},
    {"partition-add", COMMAND_CHANGES | COMMAND_ON_MASTER, run_add,
     "pkey members[ membership index0? create? replace? name ipoib? mtu# rate_gbps. sl# dry_run?"},
    {"partition-remove", COMMAND_CHANGES | COMMAND_ON_MASTER, run_remove,
     "pkey members[ missing_ok? dry_run?"},
    {0},
};
