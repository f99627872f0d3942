#include "fabric/qos.h"

enum qos_port_type qos_port_type(const struct topology *topology, const struct port *port)
{
    const struct node *node = port_node(topology, port);

    if (node_is_switch(node))
        return port->number ? QOS_SWITCH_PORT : QOS_SWITCH_PORT_0;
    return node->type == NODE_ROUTER ? QOS_ROUTER : QOS_ADAPTER;
}

bool ranges_hold(const ranges *list, uint64_t value)
{
    EACH(range, *list)
        if (value >= range->first && value <= range->last)
            return true;
    return false;
}

void qos_rules_clear(struct qos_rules *rules)
{
    EACH(group, rules->groups) {
        EACH(name, group->port_names)
            free(*name);
        free(group->port_names.items);
        free(group->guids.items);
        free(group->pkeys.items);
        free(group->name);
    }
    EACH(level, rules->levels) {
        free(level->pkeys.items);
        free(level->name);
    }
    EACH(rule, rules->rules) {
        free(rule->sources.items);
        free(rule->destinations.items);
        free(rule->pkeys.items);
        free(rule->services.items);
        free(rule->classes.items);
    }
    free(rules->groups.items);
    free(rules->levels.items);
    free(rules->rules.items);
    *rules = (struct qos_rules){0};
}

static bool holds_key_in(const struct topology *topology, const struct port *port,
                         const ranges *pkeys)
{
    EACH_PKEY(held, topology, port)
        if (ranges_hold(pkeys, held.pkey & ~PKEY_FULL))
            return true;
    return false;
}

static bool is_named_in(const struct topology *topology, const struct port *port,
                        const text_list *names)
{
    char own[DESCRIPTION_SIZE + 8];

    snprintf(own, sizeof(own), "%s/P%u", port_node(topology, port)->description, port->number);
    EACH(name, *names)
        if (strcmp(*name, own) == 0)
            return true;
    return false;
}

static bool group_holds(const struct port_group *group, const struct topology *topology,
                        const struct port *port, uint64_t master_guid)
{
    for (enum port_set set = ALL_PORTS; set <= MASTER_PORT; set++)
        if (group->sets & 1U << set && port_set_holds(set, topology, port, master_guid))
            return true;
    return ranges_hold(&group->guids, port->guid) ||
           (group->pkeys.count && holds_key_in(topology, port, &group->pkeys)) ||
           (group->port_names.count && is_named_in(topology, port, &group->port_names));
}

static bool end_matches(const struct qos_rules *rules, const index_list *groups,
                        const struct topology *topology, const struct port *port,
                        uint64_t master_guid)
{
    EACH(index, *groups)
        if (group_holds(&rules->groups.items[*index], topology, port, master_guid))
            return true;
    return !groups->count;
}

static bool value_matches(const ranges *list, bool named, uint64_t value)
{
    return !list->count || (named && ranges_hold(list, value));
}

const struct qos_level *qos_level_for(const struct qos_rules *rules,
                                      const struct topology *topology,
                                      const struct path_question *question)
{
    EACH(rule, rules->rules) {
        if (!value_matches(&rule->pkeys, question->names_pkey, question->pkey & ~PKEY_FULL) ||
            !value_matches(&rule->services, question->names_service, question->service_id) ||
            !value_matches(&rule->classes, question->names_class, question->qos_class))
            continue;
        bool from =
            end_matches(rules, &rule->sources, topology, question->source, question->master_guid);
        bool to = end_matches(rules, &rule->destinations, topology, question->destination,
                              question->master_guid);
        if (rule->either_end ? from || to : from && to)
            return &rules->levels.items[rule->level];
    }
    return rules->levels.count ? &rules->levels.items[rules->default_level] : NULL;
}
