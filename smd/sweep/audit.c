#include "smd/sweep/audit.h"

#include <sys/param.h>

enum { ADAPTERS_EACH_SWEEP = 2048, SWITCHES_EACH_SWEEP = 2, SHORTEST_INTERVAL_MS = 250 };

/* How many light sweeps it takes to read every adapter. */
static size_t period_of(const struct topology *known)
{
    return 1 + (known ? known->nodes.count / ADAPTERS_EACH_SWEEP : 0);
}

/* A wrong key starts a port's lease, and unless the right one arrives before that ends, the port
 * shows its key to anyone. OpenSM shortens its sweep interval too (opensm(8), "MKEY
 * CONFIGURATION"). */
millis audit_interval(millis wanted, const struct policy *policy, const struct topology *known)
{
    millis half_a_lease = policy->m_key_lease_s * 500ULL;

    if (!half_a_lease || !policy->m_key.current || !policy->m_key_protection)
        return wanted;
    return MIN(wanted, MAX(half_a_lease / period_of(known), (millis)SHORTEST_INTERVAL_MS));
}

static void doubt_switch(struct topology *known, struct node *node)
{
    node->doubts |= DOUBT_PORTS | DOUBT_LFT | DOUBT_AUDIT;
    EACH_PORT_OF(port, known, node)
        if (port->peer != NONE && port_is_end(port_peer(known, port)))
            port_node(known, port_peer(known, port))->doubts |= DOUBT_AUDIT;
}

static void rotate(struct topology *known, size_t *next, bool switches, size_t budget,
                   struct survey_plan *plan)
{
    for (size_t seen = 0; budget && seen < known->nodes.count; seen++) {
        struct node *node = &known->nodes.items[(*next)++ % known->nodes.count];

        if (node_is_switch(node) != switches)
            continue;
        budget--;
        if (switches)
            doubt_switch(known, node);
        else
            survey_plan_raise(plan, node->guid, CHECK);
    }
}

void audit_plan(struct audit *audit, struct topology *known, struct survey_plan *plan)
{
    /* Reading tables back takes a whole pass, so a large fabric has it done in batches. */
    size_t period = period_of(known);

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
           old->refusals == node->refusals && memcmp(old->info, node->info, NODE_INFO_SIZE) == 0 &&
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
