#include "smd/sweep/audit.h"

enum { ADAPTERS_EACH_SWEEP = 2048, SWITCHES_EACH_SWEEP = 2 };

static void rotate(struct topology *known, size_t *next, bool switches, size_t budget,
                   struct survey_plan *plan)
{
    for (size_t seen = 0; budget && seen < known->nodes.count; seen++) {
        struct node *node = &known->nodes.items[(*next)++ % known->nodes.count];

        if (node_is_switch(node) != switches)
            continue;
        budget--;
        if (switches)
            node->doubts |= DOUBT_PORTS | DOUBT_LFT;
        else
            survey_plan_raise(plan, node->guid, CHECK);
    }
}

void audit_plan(struct audit *audit, struct topology *known, struct survey_plan *plan)
{
    plan->switches = plan->switches > CHECK ? plan->switches : CHECK;
    rotate(known, &audit->next_adapter, false, ADAPTERS_EACH_SWEEP, plan);
    rotate(known, &audit->next_switch, true, SWITCHES_EACH_SWEEP, plan);
    EACH_PORT(port, known)
        if (port->flags & (PORT_SILENT | PORT_DUPLICATE))
            survey_plan_raise(plan, port_node(known, port)->guid, READ);
}
