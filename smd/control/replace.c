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

static void add_memberships(const struct policy_answer *answer, json_t *result)
{
    json_object_set_new(result, "memberships", json_integer((json_int_t)answer->memberships));
}

static void pass_on(struct policy_manager *manager, struct call *call, struct lid_claim old,
                    uint64_t successor)
{
    struct policy_call *waiting = policy_call_new(call, NULL);

    waiting->describe = add_memberships;
    json_object_update_new(
        waiting->result, json_pack("{so so si}", "old", json_guid(old.port_guid), "new",
                                   successor ? json_guid(successor) : json_null(), "lid", old.lid));
    policy_replace_port(manager, old, successor, policy_call_request(waiting));
}

void serve_replace(void *context, struct call *call, json_t *arguments)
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
        pass_on(manager, call, old, successor);
}

void serve_forget(void *manager, struct call *call, json_t *arguments)
{
    struct lid_claim old;
    struct error error;

    if (find_gone(manager, string_at(arguments, "old"), &old, &error))
        pass_on(manager, call, old, 0);
    else
        call_fail(call, OUTCOME_INVALID, "%s", error.text);
}
