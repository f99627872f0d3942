#include "smd/control/status.h"

#include <stdarg.h>

#include "base/text.h"
#include "base/version.h"
#include "smd/control/device_status.h"

static json_t *describe_sm(const struct sm_report *sm)
{
    return json_pack("{so so si si ss sb sb sb si so sI ss ss}", "name", json_printable(sm->name),
                     "guid", json_guid(sm->guid), "priority", sm->priority, "advertised_priority",
                     sm->advertised_priority, "state", sm_report_state(sm), "in_sync", sm->in_sync,
                     "self", sm->is_self, "foreign", !sm->is_member, "lid", sm->lid, "lag_ms",
                     sm->lag == NEVER ? json_null() : json_integer((json_int_t)sm->lag),
                     "batches_behind", (json_int_t)sm->batches_behind, "version", sm->version,
                     "note", sm->note);
}

static json_t *describe_subnet(const struct subnet *subnet)
{
    if (!subnet)
        return json_null();
    struct census census = subnet->census;

    return json_pack("{si si si si si so so}", "switches", census.switches, "aggregation_nodes",
                     census.aggregation_nodes, "adapter_ports", census.adapter_ports, "links",
                     census.links, "top_lid", subnet->top_lid, "engine",
                     json_printable(subnet->routing.engine), "declined",
                     json_printable(subnet->routing.declined));
}

static json_t *describe_sweep(const struct status_sources *sources)
{
    struct sweep_status sweep = sweeper_status(sources->sweeper);
    struct smp_counts counts = smps_counts(sources->smps);

    return json_pack("{ss? sI so sI sI sI sI sI}", "stage", sweep.stage, "nodes_found",
                     (json_int_t)sweep.nodes_found, "problem",
                     sweep.problem ? json_printable(sweep.problem) : json_null(), "count",
                     (json_int_t)sweep.sweeps, "last_ms", (json_int_t)sweep.last_duration, "reads",
                     (json_int_t)counts.gets, "writes", (json_int_t)counts.sets, "timeouts",
                     (json_int_t)counts.timeouts);
}

void status_warn(json_t *status, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    text_vformat(text, sizeof(text), format, arguments);
    va_end(arguments);
    json_array_append_new(json_object_get(status, "warnings"), json_string(text));
}

json_t *status_describe(const struct status_sources *sources)
{
    struct cluster_report report = cluster_report(sources->cluster);
    json_t *members = json_array(), *choice = json_null();

    EACH(sm, report.sms) {
        json_array_append_new(members, describe_sm(sm));
        if (sm->guid == report.chosen)
            choice = json_pack("{ss ss}", "name", sm->name, "by",
                               report.chosen_by_operator ? "operator" : "sticky");
    }
    json_t *status = json_pack(
        "{ss ss ss? sb so s{ss sI sI} so so so}", "name", report.self->name, "version", SMD_VERSION,
        "master", report.master ? report.master->name : NULL, "converged", report.converged,
        "members", members, "election", "reason", report.election, "time_ms",
        (json_int_t)report.election_time, "epoch", (json_int_t)report.epoch, "choice", choice,
        "subnet", describe_subnet(state_subnet(sources->state)), "sweep", describe_sweep(sources));
    json_object_set_new(status, "cluster_id", report.id ? json_guid(report.id) : json_null());
    json_object_set_new(status, "saved", json_boolean(report.saved));
    json_object_set_new(status, "warnings", json_array());
    device_status_add(state_subnet(sources->state), report.master && report.master->is_self,
                      status);
    EACH(section, sources->sections)
        section->add(section->context, status);
    free(report.sms.items);
    return status;
}

void serve_status(void *sources, struct call *call, json_t *arguments)
{
    call_succeed(call, status_describe(sources));
}
