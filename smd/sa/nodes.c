/* The records that describe nodes, ports, cables and SMs. */
#include "smd/sa/internal.h"

enum { BY_LID = 1, INFO_AT = 4 };

bool sa_names_no_lid(const struct sa_query *query)
{
    return !query_has(query, BY_LID);
}

static void visit_if_seen(struct sa_query *query, const struct sa_filter *filter,
                          const struct port *end, sa_end_visitor *visit)
{
    if (end && end->lid && !query->overflowed && view_sees(query->view, query->requester, end))
        visit(query, filter, end);
}

unsigned sa_each_end(struct sa_query *query, uint64_t ignored, sa_end_visitor *visit)
{
    struct sa_filter filter = query_filter(query, ignored | BY_LID);

    if (sa_names_no_lid(query))
        EACH_PORT(port, query->view->topology)
            visit_if_seen(query, &filter, port, visit);
    else
        visit_if_seen(query, &filter, subnet_port_by_lid(query->view->subnet, read16(query->asked)),
                      visit);
    return UMAD_SA_STATUS_SUCCESS;
}

/* The ports that an end port speaks for: a switch's, or itself. */
static const struct port *last_port_of(const struct sa_query *query, const struct port *end)
{
    return end->number ? end : end + port_node(query->view->topology, end)->last_port;
}

/* NodeRecord */

enum { NODE_STRIDE = 112, NODE_BY_PORT_GUID = 1 << 8 };

static void offer_node(struct sa_query *query, const struct sa_filter *filter,
                       const struct port *end)
{
    const struct node *node = port_node(query->view->topology, end);
    uint8_t record[NODE_STRIDE] = {0};

    write16(record, end->lid);
    memcpy(record + INFO_AT, node->info, NODE_INFO_SIZE);
    set_field64(record + INFO_AT, IB_NODE_PORT_GUID_F, end->guid);
    set_field(record + INFO_AT, IB_NODE_LOCAL_PORT_F, end->number);
    memcpy(record + INFO_AT + NODE_INFO_SIZE, node->description,
           strnlen(node->description, DESCRIPTION_SIZE));
    query_offer(query, filter, record);
}

static bool names_no_port(const struct sa_query *query)
{
    return !(query->mask & (BY_LID | NODE_BY_PORT_GUID));
}

static unsigned find_nodes(struct sa_query *query)
{
    if (!sa_names_no_lid(query) || names_no_port(query))
        return sa_each_end(query, 0, offer_node);
    struct sa_filter filter = query_filter(query, 0);
    uint64_t guid = field64(query->asked + INFO_AT, IB_NODE_PORT_GUID_F);
    visit_if_seen(query, &filter, topology_find_port(query->view->topology, guid), offer_node);
    return UMAD_SA_STATUS_SUCCESS;
}

const struct sa_attribute sa_node_record = {UMAD_SA_ATTR_NODE_REC, NODE_STRIDE,
                                            (const uint16_t[]){16, 16, /* NodeInfo */ 8, 8, 8, 8,
                                                               64, 64, 64, 16, 16, 32, 8, 24,
                                                               /* description */ 512, 0},
                                            find_nodes, .is_wide = names_no_port};

/* PortInfoRecord */

enum { PORT_STRIDE = 72, PORT_OPTIONS = 1 << 2 };

/* With its bit set in the modifier, a capability mask asks for ports that have all those bits. */
static const struct capability_test {
    uint32_t modifier;
    uint64_t component;
    enum MAD_FIELDS field;
} capability_tests[] = {
    {1U << 31, COMPONENT(7), IB_PORT_CAPMASK_F},
    {1U << 30, COMPONENT(53), IB_PORT_CAPMASK2_F},
};

static bool applies(const struct sa_query *query, const struct capability_test *test)
{
    return be32toh(query->request->mad_hdr.attr_mod) & test->modifier &&
           query_has(query, test->component);
}

static bool is_capable(const struct sa_query *query, const struct port *port)
{
    for (size_t i = 0; i < COUNT_OF(capability_tests); i++)
        if (applies(query, &capability_tests[i]) &&
            field(query->asked + INFO_AT, capability_tests[i].field) &
                ~field(port->info, capability_tests[i].field))
            return false;
    return true;
}

static void offer_ports(struct sa_query *query, const struct sa_filter *filter,
                        const struct port *end)
{
    for (const struct port *port = end; port <= last_port_of(query, end); port++) {
        uint8_t record[PORT_STRIDE] = {[2] = port->number};

        if (!is_capable(query, port))
            continue;
        write16(record, end->lid);
        memcpy(record + INFO_AT, port->info, PORT_INFO_SIZE);
        if (!query->trusted)
            set_field64(record + INFO_AT, IB_PORT_MKEY_F, 0);
        query_offer(query, filter, record);
    }
}

static unsigned find_ports(struct sa_query *query)
{
    uint64_t ignored = PORT_OPTIONS;

    for (size_t i = 0; i < COUNT_OF(capability_tests); i++)
        if (applies(query, &capability_tests[i]))
            ignored |= capability_tests[i].component;
    return sa_each_end(query, ignored, offer_ports);
}

const struct sa_attribute sa_port_record = {UMAD_SA_ATTR_PORT_INFO_REC, PORT_STRIDE,
                                            (const uint16_t[]){16, 8,  8,  /* PortInfo */ 64,
                                                               64, 16, 16, 32,
                                                               16, 16, 8,  8,
                                                               8,  8,  4,  4,
                                                               4,  4,  2,  3,
                                                               3,  4,  4,  4,
                                                               4,  4,  4,  8,
                                                               8,  8,  4,  4,
                                                               3,  5,  4,  1,
                                                               1,  1,  1,  16,
                                                               16, 16, 8,  1,
                                                               2,  5,  3,  5,
                                                               4,  4,  16, 8,
                                                               24, 16, 4,  4,
                                                               3,  5,  0},
                                            find_ports, .is_wide = sa_names_no_lid};

/* SwitchInfoRecord */

static void offer_switch(struct sa_query *query, const struct sa_filter *filter,
                         const struct port *end)
{
    uint8_t record[INFO_AT + SWITCH_INFO_SIZE] = {0};

    write16(record, end->lid);
    memcpy(record + INFO_AT, port_node(query->view->topology, end)->switch_info, SWITCH_INFO_SIZE);
    if (!end->number)
        query_offer(query, filter, record);
}

static unsigned find_switches(struct sa_query *query)
{
    return sa_each_end(query, 0, offer_switch);
}

const struct sa_attribute sa_switch_record = {
    UMAD_SA_ATTR_SWITCH_INFO_REC, INFO_AT + SWITCH_INFO_SIZE,
    (const uint16_t[]){
        16, 16, /* SwitchInfo */ 16, 16, 16, 16, 8, 8, 8, 5, 1, 2, 16, 16, 1, 1, 1, 1, 1, 3, 8,
        16, 0},
    find_switches, .is_wide = sa_names_no_lid};

/* LinkRecord */

enum { LINK_STRIDE = 8, LINK_FAR_LID_AT = 4, LINK_BY_FAR_LID = 1 << 3 };

static void offer_links(struct sa_query *query, const struct sa_filter *filter,
                        const struct port *end)
{
    const struct sa_view *view = query->view;
    const struct port *named =
        subnet_port_by_lid(view->subnet, read16(query->asked + LINK_FAR_LID_AT));

    for (const struct port *port = end; port <= last_port_of(query, end); port++) {
        const struct port *peer = port_peer(view->topology, port);
        const struct port *far = peer ? port_end(view->topology, peer) : NULL;

        if (!far || !view_sees(view, query->requester, far) ||
            (query_has(query, LINK_BY_FAR_LID) && far != named))
            continue;
        uint8_t record[LINK_STRIDE] = {[2] = port->number, peer->number};
        write16(record, end->lid);
        write16(record + LINK_FAR_LID_AT, far->lid);
        query_offer(query, filter, record);
    }
}

static unsigned find_links(struct sa_query *query)
{
    return sa_each_end(query, LINK_BY_FAR_LID, offer_links);
}

const struct sa_attribute sa_link_record = {UMAD_SA_ATTR_LINK_REC, LINK_STRIDE,
                                            (const uint16_t[]){16, 8, 8, 16, 0}, find_links,
                                            .is_wide = sa_names_no_lid};

/* SMInfoRecord, whose SM_Key is always zero. */

enum { MANAGER_STRIDE = 32 };

static unsigned find_managers(struct sa_query *query)
{
    const struct sa_parts *parts = &query->sa->parts;
    struct sa_filter filter = query_filter(query, 0);
    sa_managers managers = {0};

    parts->list_managers(parts->context, &managers);
    EACH(manager, managers) {
        const struct port *port = topology_find_port(query->view->topology, manager->guid);
        uint8_t record[MANAGER_STRIDE] = {0};

        if (!port || !view_sees(query->view, query->requester, port))
            continue;
        write16(record, port->lid);
        set_field64(record + INFO_AT, IB_SMINFO_GUID_F, manager->guid);
        set_field(record + INFO_AT, IB_SMINFO_ACT_F, manager->activity);
        set_field(record + INFO_AT, IB_SMINFO_PRIO_F, manager->priority);
        set_field(record + INFO_AT, IB_SMINFO_STATE_F, manager->state);
        query_offer(query, &filter, record);
    }
    free(managers.items);
    return UMAD_SA_STATUS_SUCCESS;
}

const struct sa_attribute sa_manager_record = {
    UMAD_SA_ATTR_SM_INFO_REC, MANAGER_STRIDE,
    (const uint16_t[]){16, 16, /* SMInfo */ 64, 64, 32, 4, 4, 0}, find_managers};
