#include "smd/control/adaptive.h"

#include "routing/adaptive_report.h"
#include "smd/control/forms.h"
#include "smd/control/status.h"
#include "smd/state/adaptive_state.h"

static const char *why_off(const struct adaptive_state *state)
{
    return state->fault.text[0] ? state->fault.text : state->obstacle.text;
}

json_t *adaptive_describe(const struct replica *replica)
{
    struct adaptive_state state;

    if (!adaptive_state_read(replica, &state))
        return json_null();
    json_t *report = report_adaptive(&state.summary);
    json_object_set_new(report, "problem",
                        *why_off(&state) ? json_printable(why_off(&state)) : json_null());
    return report;
}

void adaptive_warn(const struct replica *replica, const struct subnet *subnet, json_t *status)
{
    struct adaptive_state state;
    struct error foreign;
    bool is_asked = adaptive_state_read(replica, &state);

    if (*why_off(&state))
        status_warn(status, "adaptive routing is off: %s", why_off(&state));
    if (subnet->has_foreign_adaptive && count_foreign_adaptive(subnet->topology, &foreign))
        status_warn(status, "%s%s", foreign.text, is_asked ? "" : "; " FOREIGN_ADAPTIVE_ADVICE);
}
