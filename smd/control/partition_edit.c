/* The commands that change partitions. */
#include "smd/control/host_list.h"
#include "smd/control/policy_internal.h"

static bool read_membership(const char *kind, uint8_t *membership, struct error *error)
{
    for (*membership = BOTH_MEMBER; kind && *membership; --*membership)
        if (strcasecmp(kind, membership_names[*membership]) == 0)
            return true;
    return fail(error, "a membership is full, limited or both");
}

/* "memberships" has one for each of "members", which must then be one port each. */
static bool read_each_membership(json_t *arguments, member_list members, struct error *error)
{
    json_t *kinds = json_object_get(arguments, "memberships");
    struct guid_map seen = {0};
    bool good = true;

    if (json_object_get(arguments, "membership"))
        return fail(error, "give 'membership' or 'memberships', and not both");
    if (json_array_size(kinds) != members.count ||
        json_array_size(json_object_get(arguments, "members")) != members.count)
        return fail(error, "'memberships' must have one entry for each GUID");
    for (size_t i = 0; good && i < members.count; i++) {
        struct partition_member *member = &members.items[i];
        uint32_t earlier = guid_map_get(&seen, member_identity(member));

        good = read_membership(json_string_value(json_array_get(kinds, i)), &member->membership,
                               error) &&
               (earlier == NONE || earlier == member->membership ||
                fail(error, "'memberships' gives one GUID two memberships"));
        guid_map_put(&seen, member_identity(member), member->membership);
    }
    guid_map_clear(&seen);
    return good;
}

static bool read_members(const struct subnet *subnet, json_t *arguments, member_list *members,
                         struct error *error)
{
    json_t *given = json_object_get(arguments, "members"), *item;
    const char *kind = string_at(arguments, "membership");
    const char **texts = NEW_ARRAY(const char *, json_array_size(given));
    uint8_t membership = FULL_MEMBER;
    bool good = true;
    size_t index;

    json_array_foreach(given, index, item)
        good = good && (texts[index] = json_string_value(item));
    good = (good || fail(error, "members must be a list of texts")) &&
           (!kind || read_membership(kind, &membership, error)) &&
           host_list_resolve(subnet, texts, json_array_size(given), members, error);
    EACH(member, *members) {
        member->membership = membership;
        member->index0 = flag_at(arguments, "index0");
    }
    free(texts);
    return good && (!json_object_get(arguments, "memberships") ||
                    read_each_membership(arguments, *members, error));
}

static bool read_group(json_t *arguments, struct preset_group *group, struct error *error)
{
    json_t *mtu = json_object_get(arguments, "mtu");
    json_t *rate = json_object_get(arguments, "rate_gbps");
    json_t *sl = json_object_get(arguments, "sl");

    for (unsigned code = 1; code <= 5; code++)
        if (json_integer_value(mtu) == mtu_code_to_bytes(code))
            group->mtu = (uint8_t)code;
    if (mtu && !group->mtu)
        return fail(error, "an MTU is 256, 512, 1024, 2048 or 4096");
    if (rate && (json_number_value(rate) < 2.5 || json_number_value(rate) > 2400))
        return fail(error, "a rate is from 2.5 to 2400 Gb/s");
    if (json_integer_value(sl) >= SL_COUNT)
        return fail(error, "an SL is from 0 to 15");
    if (rate)
        group->rate = (uint8_t)rate_code_from_mbps((unsigned)(json_number_value(rate) * 1000));
    group->sl = (uint8_t)json_integer_value(sl);
    return true;
}

static bool read_edit(const struct subnet *subnet, json_t *arguments, struct tenant_edit *edit,
                      struct error *error)
{
    edit->name = string_at(arguments, "name");
    edit->may_create = flag_at(arguments, "create");
    edit->replaces = flag_at(arguments, "replace");
    edit->missing_ok = flag_at(arguments, "missing_ok");
    edit->has_sl = json_object_get(arguments, "sl");
    edit->ipoib = flag_at(arguments, "ipoib");
    return ((edit->verb == TENANT_CREATE && !json_object_get(arguments, "pkey")) ||
            partition_read_reference(text_at(arguments, "pkey"), &edit->pkey, &edit->called,
                                     error)) &&
           read_members(subnet, arguments, &edit->members, error) &&
           read_group(arguments, &edit->group, error);
}

static json_t *describe_members(const struct subnet *subnet, const struct tenant_edit *edit)
{
    json_t *absent = json_array(), *guids = json_array();

    EACH(member, edit->members) {
        if (!member->guid || edit->verb == TENANT_REMOVE)
            continue;
        json_array_append_new(guids, json_guid(member->guid));
        if (!subnet || !subnet_find_end(subnet, member->guid))
            json_array_append_new(absent, json_guid(member->guid));
    }
    return json_pack("{sn so so}", "pkey", "guids", guids, "absent", absent);
}

static void add_pkey(const struct policy_answer *answer, json_t *result)
{
    json_object_set_new(result, "pkey", json_hex(answer->pkey));
}

/* A tenant may take anyone out of its own partition, but put in only its own hosts. Its keys are
 * checked with the edit, which alone knows the key that a name stands for. */
static bool hold_to_limits(const struct replica *replica, const struct caller *caller,
                           struct tenant_edit *edit, struct error *error)
{
    if (caller->role != ROLE_TENANT)
        return true;
    Smd__Ranges *hosts =
        record_read(replica, record_named(RECORD_USER_HOSTS, "%s", caller->account));
    bool good = true;
    EACH(member, edit->members) {
        if (!good || edit->verb == TENANT_REMOVE)
            break;
        good = member->set ? ranges_cover(hosts, 1, UINT64_MAX) ||
                                 fail(error, "%s goes beyond this tenant's hosts",
                                      port_set_names[member->set])
                           : ranges_cover(hosts, member->guid, member->guid) ||
                                 fail(error, "0x%016" PRIx64 " is not one of this tenant's hosts",
                                      member->guid);
    }
    message_free(hosts);
    if (good)
        edit->keys = record_read(replica, record_named(RECORD_USER_KEYS, "%s", caller->account));
    return good && (edit->keys || fail(error, "this tenant has no keys"));
}

static void run_edit(struct policy_manager *manager, struct call *call, json_t *arguments,
                     enum tenant_verb verb)
{
    const struct subnet *subnet = state_subnet(manager->parts.state);
    struct tenant_edit edit = {verb};
    struct error error;

    bool is_valid = read_edit(subnet, arguments, &edit, &error);
    if (!is_valid || !hold_to_limits(manager->parts.replica, call_caller(call), &edit, &error)) {
        free(edit.members.items);
        call_fail(call, is_valid ? OUTCOME_FORBIDDEN : OUTCOME_INVALID, "%s", error.text);
        return;
    }
    struct policy_call *waiting = policy_call_new(call, arguments);
    waiting->edit = edit;
    waiting->describe = add_pkey;
    json_object_update_new(waiting->result, describe_members(subnet, &edit));
    tenant_edit_submit(manager, &waiting->edit, policy_call_request(waiting));
}

void serve_partition_create(void *manager, struct call *call, json_t *arguments)
{
    run_edit(manager, call, arguments, TENANT_CREATE);
}

void serve_partition_qos(void *manager, struct call *call, json_t *arguments)
{
    run_edit(manager, call, arguments, TENANT_SET_QOS);
}

void serve_partition_delete(void *manager, struct call *call, json_t *arguments)
{
    run_edit(manager, call, arguments, TENANT_DELETE);
}

void serve_partition_add(void *manager, struct call *call, json_t *arguments)
{
    run_edit(manager, call, arguments, TENANT_ADD);
}

void serve_partition_remove(void *manager, struct call *call, json_t *arguments)
{
    run_edit(manager, call, arguments, TENANT_REMOVE);
}
