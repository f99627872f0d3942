#include "routing/adaptive_report.h"

#include "fabric/lookup.h"

json_t *report_adaptive(const struct adaptive_summary *summary)
{
    return json_pack("{si si si si sf sf}", "switches", summary->switches, "groups",
                     summary->groups, "most_groups", summary->most_groups, "most_ports",
                     summary->most_ports, "bandwidth", summary->bandwidth, "static_bandwidth",
                     summary->static_bandwidth);
}

json_t *report_groups(const struct adaptive_table *table, size_t lids)
{
    unsigned *users = NEW_ARRAY(unsigned, table->groups.count + 1);
    json_t *list = json_array();
    uint8_t ports[UINT8_MAX + 1];

    for (unsigned lid = 0; lid < lids; lid++)
        users[adaptive_group_of(table, lid)]++;
    for (unsigned number = NO_GROUP + 1; number < table->groups.count; number++) {
        if (!users[number])
            continue;
        json_t *members = json_array();
        for (unsigned i = 0, count = port_mask_list(&table->groups.items[number], ports); i < count;
             i++)
            json_array_append_new(members, json_integer(ports[i]));
        json_array_append_new(list, json_pack("{si so si}", "group", number, "ports", members,
                                              "lids", users[number]));
    }
    free(users);
    return list;
}

json_t *report_installed_groups(const struct node *node)
{
    size_t lids = node->lft ? node->lft->size : 0;
    struct adaptive_table table = {0};
    json_t *list = node_is_adaptive(node) && adaptive_read_switch(node, lids, &table)
                       ? report_groups(&table, lids)
                       : json_array();

    adaptive_table_clear(&table);
    return list;
}

const struct node *find_listed_switch(const struct subnet *subnet, const char *name,
                                      struct error *error)
{
    struct found found;

    if (!lookup(subnet, name, &found, error))
        return NULL;
    if (node_is_switch(found.node))
        return found.node;
    fail(error, "%s is not a switch, so it has no groups", node_label(found.node).text);
    return NULL;
}
