/* "partition-list" and "partition-show". */
#include "base/text.h"
#include "smd/control/policy_internal.h"

bool partition_named(const struct policy *policy, const char *text, uint16_t *pkey,
                     struct error *error)
{
    const struct partition *named = partitions_find_name(&policy->partitions, text);

    *pkey = 0;
    if (!*text)
        return fail(error, "give a partition's name, or its P_Key");
    if (text_to_number(text, &(uint64_t){0})) {
        if (!pkey_from_text(text, pkey, error))
            return false;
        fail(error, "no partition has the P_Key 0x%04x", *pkey);
        return true;
    }
    EACH(other, policy->partitions.list)
        if (named && other != named && strcmp(other->name, text) == 0)
            return fail(error, "two partitions are called '%.64s'; give the P_Key", text);
    *pkey = named ? named->pkey : 0;
    fail(error, "no partition is called '%.64s'", text);
    return true;
}

static const char *source_name(bool added)
{
    return added ? "command" : "file";
}

static json_t *describe_member(const struct subnet *subnet, const struct partition_member *member)
{
    const struct port *port =
        subnet && member->guid ? topology_find_port(subnet->topology, member->guid) : NULL;

    return json_pack("{so ss? so ss sb ss}", "guid",
                     member->guid ? json_guid(member->guid) : json_null(), "set",
                     member->set ? port_set_names[member->set] : NULL, "name",
                     port ? json_printable(port_label(subnet->topology, port).text) : json_null(),
                     "membership", membership_names[member->membership], "index0", member->index0,
                     "source", source_name(member->added));
}

static json_t *describe_partition(const struct policy_manager *manager,
                                  const struct partition *partition, bool with_members)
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
        json_array_append_new(members, describe_member(state_subnet(manager->parts.state), member));
    json_object_set_new(result, "members", members);
    return result;
}

static void run_list(void *context, struct call *call, json_t *arguments)
{
    const struct policy_manager *manager = context;
    json_t *list = json_array();

    EACH(partition, policy_current(manager->parts.policy)->partitions.list)
        json_array_append_new(
            list, describe_partition(manager, partition, flag_at(arguments, "members")));
    call_succeed(call, json_pack("{so}", "partitions", list));
}

static void run_show(void *context, struct call *call, json_t *arguments)
{
    const struct policy_manager *manager = context;
    const struct policy *policy = policy_current(manager->parts.policy);
    struct error error;
    uint16_t pkey;
    bool is_valid = partition_named(policy, text_at(arguments, "pkey"), &pkey, &error);
    const struct partition *partition = partitions_find(&policy->partitions, pkey);

    if (partition)
        call_succeed(call, describe_partition(manager, partition, true));
    else
        call_fail(call, is_valid ? OUTCOME_NOT_FOUND : OUTCOME_INVALID, "%s", error.text);
}

const struct command partition_queries[] = {
    {"partition-list", 0, run_list, "members?"},
    {"partition-show", 0, run_show, "pkey"},
    {0},
};
