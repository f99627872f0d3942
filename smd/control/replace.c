/* "replace" and "forget": what becomes of the LID and the memberships of a port that is gone. */
#include "base/text.h"
#include "fabric/lookup.h"
#include "smd/control/policy_internal.h"
#include "smd/state/lid_records.h"

/* A port that is gone has no name, but may still be known by its LID. */
static bool find_old(const struct policy_manager *manager, const char *text, struct lid_claim *old,
                     struct error *error)
{
    const struct subnet *subnet = state_subnet(manager->parts.state);
    uint64_t number = 0;
    bool is_lid = text && text_to_number(text, &number) && number <= MAX_UNICAST_LID;

    *old = (struct lid_claim){0};
    if (!is_lid && !lookup_port_guid(subnet, text, &old->port_guid, error))
        return fail_within(error, "give the port GUID or the LID that the old port had");
    lid_book book = lid_records_read(manager->parts.replica);
    EACH(claim, book)
        if (is_lid ? claim->lid == number : claim->port_guid == old->port_guid)
            *old = *claim;
    free(book.items);
    return true;
}

static bool is_gone(const struct policy_manager *manager, const char *text, uint64_t guid,
                    struct error *error)
{
    const struct subnet *subnet = state_subnet(manager->parts.state);

    if (!guid)
        return fail(error, "no port has had LID %.20s", text);
    const struct port *port = subnet ? topology_find_port(subnet->topology, guid) : NULL;
    return !port || fail(error, "%s is still on the fabric; unplug it first",
                         port_label(subnet->topology, port).text);
}

static void add_memberships(const struct policy_answer *answer, json_t *result)
{
    json_object_set_new(result, "memberships", json_integer((json_int_t)answer->memberships));
}

static json_t *describe_ports(struct lid_claim old, uint64_t successor)
{
    return json_pack("{so so si}", "old", old.port_guid ? json_guid(old.port_guid) : json_null(),
                     "new", successor ? json_guid(successor) : json_null(), "lid", old.lid);
}

/* What a repeat finds: the old port has nothing left, or its LID is the new port's already. */
static bool is_done(const struct policy_manager *manager, struct lid_claim old, uint64_t successor)
{
    return !old.port_guid || old.port_guid == successor ||
           (!old.lid &&
            !policy_count_memberships(policy_current(manager->parts.policy), old.port_guid));
}

static void succeed_unchanged(struct call *call, struct lid_claim old, uint64_t successor)
{
    json_t *result = describe_ports(old, successor);

    json_object_update_new(result, json_pack("{sb si s[] s[]}", "changed", false, "memberships", 0,
                                             "changes", "warnings"));
    call_succeed(call, result);
}

static void pass_on(struct policy_manager *manager, struct call *call, struct lid_claim old,
                    uint64_t successor)
{
    struct policy_call *waiting = policy_call_new(call, NULL);

    waiting->describe = add_memberships;
    json_object_update_new(waiting->result, describe_ports(old, successor));
    policy_replace_port(manager, old, successor, policy_call_request(waiting));
}

void serve_replace(void *context, struct call *call, json_t *arguments)
{
    struct policy_manager *manager = context;
    const char *old_text = string_at(arguments, "old"), *new_text = string_at(arguments, "new");
    struct lid_claim old;
    uint64_t successor = 0;
    struct error error;
    bool are_known = find_old(manager, old_text, &old, &error) &&
                     (!new_text || lookup_port_guid(state_subnet(manager->parts.state), new_text,
                                                    &successor, &error));

    if (are_known && flag_at(arguments, "missing_ok") && is_done(manager, old, successor))
        succeed_unchanged(call, old, successor);
    else if (!are_known || !is_gone(manager, old_text, old.port_guid, &error))
        call_fail(call, OUTCOME_INVALID, "%s", error.text);
    else if (successor == old.port_guid)
        call_fail(call, OUTCOME_INVALID, "those are the same port");
    else
        pass_on(manager, call, old, successor);
}

/* Its row has no "new". */
void serve_forget(void *manager, struct call *call, json_t *arguments)
{
    serve_replace(manager, call, arguments);
}
