/* Seeing a change through, and telling whoever asked for it. */
#include <stdarg.h>

#include "base/text.h"
#include "smd/policy/internal.h"

bool policy_refuse(struct policy_answer *answer, enum policy_outcome outcome, const char *format,
                   ...)
{
    va_list arguments;

    va_start(arguments, format);
    text_vformat(answer->error.text, sizeof(answer->error.text), format, arguments);
    va_end(arguments);
    answer->outcome = outcome;
    return false;
}

void policy_send_answer(const struct policy_manager *manager, const struct policy_request *request,
                        struct policy_answer *answer)
{
    answer->version = policy_head(manager->stores.versions)->number;
    request->done(request->context, answer);
    text_list_clear(&answer->changes);
    text_list_clear(&answer->warnings);
    *answer = (struct policy_answer){0};
}

static bool keys_differ(const struct subnet *subnet, const struct port *port,
                        const struct policy *before, const struct policy *after)
{
    port_keys old = {0}, new = {0};

    policy_port_keys(before, subnet->topology, port, subnet->sm_guid, &old);
    policy_port_keys(after, subnet->topology, port, subnet->sm_guid, &new);
    bool differ = old.count != new.count;
    for (size_t i = 0; !differ && i < old.count; i++)
        differ = old.items[i].pkey != new.items[i].pkey ||
                 old.items[i].membership != new.items[i].membership;
    free(old.items);
    free(new.items);
    return differ;
}

size_t policy_count_ports(const struct subnet *subnet, const guid_list *guids,
                          const struct policy *before, const struct policy *after)
{
    size_t count = 0;

    if (subnet && guids) {
        EACH(guid, *guids) {
            const struct port *port = subnet_find_end(subnet, *guid);

            count += port && keys_differ(subnet, port, before, after);
        }
    } else if (subnet) {
        EACH_PORT(port, subnet->topology)
            count += port_is_end(port) && keys_differ(subnet, port, before, after);
        EACH(vport, subnet->vports.list)
            count += keys_differ(subnet, vport, before, after);
    }
    return count;
}

static void finish_one(struct policy_wait *wait)
{
    if (!--wait->outstanding)
        wait->done(wait->context);
}

static void on_stored(void *context, bool passed)
{
    struct policy_wait *wait = context;

    if (!passed)
        wait->lost = "the master changed meanwhile, and the change may or may not hold; ask again";
    finish_one(wait);
}

static void on_swept(void *context, const char *problem)
{
    struct policy_wait *wait = context;
    const struct policy_parts *parts = &wait->manager->parts;

    fail(&wait->problem, "%s", problem ? problem : "");
    if (!wait->lost &&
        (!state_subnet(parts->state) || !sweeper_status(parts->sweeper).has_finished))
        wait->lost =
            "the change is stored, but the master stopped before the ports had it; ask again";
    finish_one(wait);
}

void policy_await(struct policy_wait *wait)
{
    wait->outstanding = 2;
    wait->lost = NULL;
    replica_barrier(wait->manager->parts.replica, STORED, on_stored, wait);
    sweeper_await(wait->manager->parts.sweeper, on_swept, wait);
}

static void add_warning(struct policy_answer *answer, const char *text)
{
    if (*text)
        PUSH(answer->warnings, xstrdup(text));
}

void policy_note_wait(const struct policy_wait *wait, struct policy_answer *answer)
{
    if (wait->lost)
        policy_refuse(answer, POLICY_UNAVAILABLE, "%s", wait->lost);
    add_warning(answer, wait->problem.text);
    for (unsigned kind = 0; kind < POLICY_WARNINGS; kind++)
        add_warning(answer, policy_warning(wait->manager->parts.policy, kind));
}
