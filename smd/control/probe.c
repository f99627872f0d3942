#include "smd/control/probe.h"

#include "fabric/lookup.h"
#include "smd/control/control.h"

static void on_probed(void *call, json_t *report)
{
    if (report)
        call_succeed(call, report);
    else
        call_fail(call, OUTCOME_UNAVAILABLE, "smd is stopping");
}

void serve_probe(void *context, struct call *call, json_t *arguments)
{
    const struct probe_sources *sources = context;
    const struct subnet *subnet = state_subnet(sources->state);
    const char *name = string_at(arguments, "node");
    struct found found = {0};
    struct error error;

    if (!subnet)
        call_fail(call, OUTCOME_UNAVAILABLE,
                  "this member does not know the fabric yet; see `smctl status`");
    else if (name && !lookup(subnet, name, &found, &error))
        call_fail(call, OUTCOME_NOT_FOUND, "%s", error.text);
    else if (!prober_start(sources->prober, subnet, found.node, on_probed, call, &error))
        call_fail(call, OUTCOME_UNAVAILABLE, "%s", error.text);
}
