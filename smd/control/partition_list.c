/* "partition-list" and "partition-show". */
#include "base/text.h"
#include "smd/control/policy_internal.h"

bool partition_read_reference(const char *text, uint16_t *pkey, const char **called,
                              struct error *error)
{
    if (!*text)
        return fail(error, "give a partition's name, or its P_Key");
    if (text_to_number(text, &(uint64_t){0}))
        return pkey_from_text(text, pkey, error);
    *called = text;
    return true;
}

static const char *source_name(bool added)
{
    return added ? "command" : "file";
}

static json_t *describe_member(const struct subnet *subnet, const struct partition_member *member)
{
    const struct port *port = subnet && member->guid ? subnet_find_end(subnet, member->guid) : NULL;

    return json_pack("{so ss? so ss sb ss}", "guid",
                     member->guid ? json_guid(member->guid) : json_null(), "set",
                     member->set ? port_set_names[member->set] : NULL, "name",
                     port ? json_printable(port_label(subnet->topology, port).text) : json_null(),
                     "membership", membership_names[member->membership], "index0", member->index0,
                     "source", source_name(member->added));
}

static json_t *describe_partition(const struct subnet *subnet, const struct partition *partition,
                                  bool with_members)
{
    const struct preset_group *broadcast = partition_broadcast(partition);
    json_t *result = json_pack(
        "{so so ss sb si so so sI}", "pkey", json_hex(partition->pkey), "name",
        json_printable(partition->name), "source", source_name(partition->added), "ipoib",
        broadcast != NULL, "sl", partition->sl, "mtu",
        broadcast ? json_integer(mtu_code_to_bytes(broadcast->mtu)) : json_null(), "rate_gbps",
        broadcast ? json_real(rate_code_to_mbps(broadcast->rate) / 1000.0) : json_null(),
        "member_count", (json_int_t)partition->members.count);

    if (!with_members)
        return result;
    json_t *members = json_array();
    EACH(member, partition->members)
        json_array_append_new(members, describe_member(subnet, member));
    json_object_set_new(result, "members", members);
    return result;
}

struct listing {
    const struct policy *policy;
    const struct subnet *subnet; /* may be NULL */
    struct partitions merged;
};

static json_t *end_listing(struct listing *listing, json_t *result)
{
    partitions_clear(&listing->merged);
    policy_unref(listing->policy);
    subnet_unref(listing->subnet);
    free(listing);
    return result;
}

static json_t *build_list(void *inputs, json_t *arguments, struct failure *failure)
{
    struct listing *listing = inputs;
    json_t *list = json_array();

    policy_merge_partitions(listing->policy, &listing->merged);
    EACH(partition, listing->merged.list)
        json_array_append_new(
            list, describe_partition(listing->subnet, partition, flag_at(arguments, "members")));
    return end_listing(listing, json_pack("{so}", "partitions", list));
}

static json_t *build_one(void *inputs, json_t *arguments, struct failure *failure)
{
    struct listing *listing = inputs;
    struct policy_answer answer = {POLICY_INVALID};
    const char *called = NULL;

    if (!partition_read_reference(text_at(arguments, "pkey"), &answer.pkey, &called,
                                  &answer.error) ||
        !tenant_find(listing->policy, called, &answer.pkey, &answer))
        return end_listing(listing,
                           fail_with(failure, outcome_of(answer.outcome), "%s", answer.error.text));
    policy_merge_partition(listing->policy, answer.pkey, &listing->merged);
    return end_listing(listing,
                       describe_partition(listing->subnet, listing->merged.list.items, true));
}

static void start_listing(const struct policy_manager *manager, struct call *call,
                          answer_builder *build)
{
    struct listing listing = {policy_ref(policy_current(manager->parts.policy)),
                              subnet_ref(state_subnet(manager->parts.state))};

    call_answer_on_worker(call, build, xmemdup(&listing, sizeof(listing)));
}

void serve_partition_list(void *manager, struct call *call, json_t *arguments)
{
    start_listing(manager, call, build_list);
}

void serve_partition_show(void *manager, struct call *call, json_t *arguments)
{
    start_listing(manager, call, build_one);
}
