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
    /* Reading tables back takes a whole pass, so a large fabric has it done in batches. */
    size_t period = 1 + known->nodes.count / ADAPTERS_EACH_SWEEP;

    plan->switches = plan->switches > CHECK ? plan->switches : CHECK;
    rotate(known, &audit->next_adapter, false, ADAPTERS_EACH_SWEEP, plan);
    if (audit->sweeps++ % period == 0)
        rotate(known, &audit->next_switch, true, period * SWITCHES_EACH_SWEEP, plan);
    EACH_PORT(port, known)
        if (port->flags & (PORT_SILENT | PORT_DUPLICATE) ||
            (port->number && port->state > PORT_DOWN && port->peer == NONE))
            survey_plan_raise(plan, port_node(known, port)->guid, READ);
}

static bool is_unchanged(const struct node *old, const struct node *node)
{
    return !old->doubts && !node->doubts && old->lft == node->lft && old->blocks == node->blocks &&
           memcmp(old->info, node->info, NODE_INFO_SIZE) == 0 &&
           memcmp(old->switch_info, node->switch_info, SWITCH_INFO_SIZE) == 0 &&
           strcmp(old->description, node->description) == 0;
}

bool audit_found_nothing(const struct topology *known, const struct topology *found)
{
    for (size_t i = 0; i < known->nodes.count; i++)
        if (!is_unchanged(&known->nodes.items[i], &found->nodes.items[i]))
            return false;
    for (size_t i = 0; i < known->ports.count; i++)
        if (known->ports.items[i].flags != found->ports.items[i].flags ||
            memcmp(known->ports.items[i].info, found->ports.items[i].info, PORT_INFO_SIZE) != 0)
            return false;
    return true;
}
