/* "replace" and "forget": what becomes of the LID and the memberships of a port that is gone. */
#include <inttypes.h>

#include "base/text.h"
#include "fabric/lookup.h"
#include "smd/control/policy_internal.h"
#include "smd/state/lid_records.h"

/* A port that is gone has no name, but may still be known by its LID. */
static bool find_gone(const struct policy_manager *manager, const char *text,
                      struct lid_claim *gone, struct error *error)
{
    const struct subnet *subnet = state_subnet(manager->parts.state);
    uint64_t number = 0;
    bool is_lid = text && text_to_number(text, &number) && number <= MAX_UNICAST_LID;

    *gone = (struct lid_claim){0};
    if (!is_lid && !lookup_port_guid(subnet, text, &gone->port_guid, error))
        return fail_within(error, "give the port GUID or the LID that the old port had");
    lid_book book = lid_records_read(manager->parts.replica);
    EACH(claim, book)
        if (is_lid ? claim->lid == number : claim->port_guid == gone->port_guid)
            *gone = *claim;
    free(book.items);
    if (!gone->port_guid)
        return fail(error, "no port has had LID %" PRIu64, number);
    const struct port *port = subnet ? topology_find_port(subnet->topology, gone->port_guid) : NULL;
    return !port || fail(error, "%s is still on the fabric; unplug it first",
                         port_label(subnet->topology, port).text);
}

static size_t count_memberships(const struct policy *policy, uint64_t guid, bool added)
{
    size_t count = 0;

    EACH(partition, policy->partitions.list)
        EACH(member, partition->members)
            count += member->guid == guid && member->added == added;
    return count;
}

/* With no successor, the memberships are dropped. */
static void pass_on_added(struct partitions *added, uint64_t old, uint64_t successor)
{
    EACH(partition, added->list) {
        size_t kept = 0;

        EACH(member, partition->members) {
            if (member->guid == old && !successor)
                continue;
            member->guid = member->guid == old ? successor : member->guid;
            partition->members.items[kept++] = *member;
        }
        partition->members.count = kept;
    }
}

/* The files go on naming the first of a line of ports. The caller frees `items`. */
static guid_list pass_on_files(const Smd__PolicyVersion *head, uint64_t old, uint64_t successor)
{
    guid_list pairs = {0};
    bool stands_in = false;

    for (size_t i = 0; i + 1 < head->n_replaced; i += 2) {
        uint64_t named = head->replaced[i], stand_in = head->replaced[i + 1];

        stands_in |= stand_in == old || named == old;
        stand_in = stand_in == old ? successor : stand_in;
        if (stand_in && stand_in != named) {
            PUSH(pairs, named);
            PUSH(pairs, stand_in);
        }
    }
    if (successor && !stands_in) {
        PUSH(pairs, old);
        PUSH(pairs, successor);
    }
    return pairs;
}

static void hand_over(struct policy_manager *manager, struct call *call, struct lid_claim old,
                      uint64_t successor)
{
    const struct policy *policy = policy_current(manager->parts.policy);
    Smd__PolicyVersion draft = *policy_head(manager->versions);
    size_t in_file = count_memberships(policy, old.port_guid, false);
    size_t memberships = in_file + count_memberships(policy, old.port_guid, true);
    struct partitions added;
    struct error error;

    if (!old.lid && !memberships) {
        call_fail(call, OUTCOME_NOT_FOUND, "port 0x%016" PRIx64 " has no LID and no membership",
                  old.port_guid);
        return;
    }
    if (!policy_may_change(manager, &(struct policy_change){0}, &error)) {
        call_fail(call, OUTCOME_UNAVAILABLE, "%s", error.text);
        return;
    }
    lid_records_put(manager->parts.replica, (struct lid_claim){old.port_guid});
    if (successor && old.lid)
        lid_records_put(manager->parts.replica,
                        (struct lid_claim){successor, old.lid, old.lmc, true});
    policy_version_added(&draft, &added, &error);
    pass_on_added(&added, old.port_guid, successor);
    guid_list pairs = pass_on_files(&draft, old.port_guid, successor);
    if (in_file || draft.n_replaced || *draft.files->qos_path || *draft.files->roots_path) {
        draft.replaced = pairs.items;
        draft.n_replaced = pairs.count;
    }
    draft_set_added(&draft, manager, &added);
    char *summary = xasprintf("%s 0x%016" PRIx64, successor ? "replace" : "forget", old.port_guid);
    json_t *result = json_pack("{so so si sI s[]}", "old", json_guid(old.port_guid), "new",
                               successor ? json_guid(successor) : json_null(), "lid", old.lid,
                               "memberships", (json_int_t)memberships, "warnings");
    if (in_file && !successor)
        json_array_append_new(
            json_object_get(result, "warnings"),
            json_string("the partition file still names it; edit that, and reload"));
    policy_change(manager, call, (struct policy_change){&draft, summary, .result = result});
    free(summary);
    free(pairs.items);
    draft_clear_added(&draft);
    partitions_clear(&added);
}

static void run_replace(void *context, struct call *call, json_t *arguments)
{
    struct policy_manager *manager = context;
    struct lid_claim old;
    uint64_t successor;
    struct error error;

    if (!find_gone(manager, string_at(arguments, "old"), &old, &error) ||
        !lookup_port_guid(state_subnet(manager->parts.state), string_at(arguments, "new"),
                          &successor, &error))
        call_fail(call, OUTCOME_INVALID, "%s", error.text);
    else if (successor == old.port_guid)
        call_fail(call, OUTCOME_INVALID, "those are the same port");
    else
        hand_over(manager, call, old, successor);
}

static void run_forget(void *manager, struct call *call, json_t *arguments)
{
    struct lid_claim old;
    struct error error;

    if (find_gone(manager, string_at(arguments, "old"), &old, &error))
        hand_over(manager, call, old, 0);
    else
        call_fail(call, OUTCOME_INVALID, "%s", error.text);
}

const struct command replace_commands[] = {
    {"replace", COMMAND_CHANGES | COMMAND_ON_MASTER, run_replace, "old new"},
    {"forget", COMMAND_CHANGES | COMMAND_ON_MASTER, run_forget, "old"},
    {0},
};
