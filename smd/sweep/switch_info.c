/* SwitchInfo: the tops of the forwarding tables, and the packets' lifetime. */
#include <sys/param.h>

#include "smd/sweep/attempts.h"

enum switch_field { LINEAR_TOP, LIFE_TIME, MULTICAST_TOP, SWITCH_FIELDS };

/* In a query's `detail`: the fields that it changes, and above those the ones to set after it. */
enum { LATER_SHIFT = 8, FIELD_MASK = (1 << LATER_SHIFT) - 1 };

/* It goes to the end of its block, so that it need not be rewritten for each new host. */
static bool wanted_linear_top(const struct pass *pass, const struct node *node, unsigned *top)
{
    unsigned capacity = field(node->switch_info, IB_SW_LINEAR_FDB_CAP_F);

    if (!node->lft || node->doubts & DOUBT_LFT)
        return false;
    *top = (capacity ? MIN((unsigned)node->lft->size, capacity) : (unsigned)node->lft->size) - 1;
    return true;
}

static bool wanted_life_time(const struct pass *pass, const struct node *node, unsigned *life)
{
    *life = pass->settings.packet_life;
    return true;
}

static const struct {
    const char *name;
    enum MAD_FIELDS field;
    bool (*wanted)(const struct pass *pass, const struct node *node, unsigned *value);
} fields[SWITCH_FIELDS] = {
    {LINEAR_TOP_NAME, IB_SW_LINEAR_FDB_TOP_F, wanted_linear_top},
    {"LifeTimeValue", IB_SW_LIFE_TIME_F, wanted_life_time},
    {MULTICAST_TOP_NAME, IB_SW_MCAST_FDB_TOP_F, multicast_wanted_top},
};

static struct attempt attempt_at(const struct port *port, enum switch_field which, unsigned value)
{
    return (struct attempt){port, fields[which].name, value + 2U};
}

/* Sets as many of those fields as differ, in one SMP unless the switch has refused something. */
static void set_fields(struct pass *pass, const struct port *port, unsigned mask, bool one_by_one)
{
    const struct node *node = port_node(pass->topology, port);
    struct smp_query query = {UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_SWITCH_INFO};

    memcpy(query.data, node->switch_info, SWITCH_INFO_SIZE);
    for (enum switch_field which = 0; which < SWITCH_FIELDS; which++) {
        unsigned value = 0;

        if (!(mask & 1U << which))
            continue;
        if (!fields[which].wanted(pass, node, &value) ||
            value == field(node->switch_info, fields[which].field)) {
            attempt_ended(pass, attempt_at(port, which, value));
        } else if (query.detail && one_by_one) {
            query.detail |= 1U << which << LATER_SHIFT;
        } else if (!attempt_is_left(pass, attempt_at(port, which, value))) {
            query.detail |= 1U << which;
            set_field(query.data, fields[which].field, value);
        }
    }
    if (query.detail)
        pass_send(pass, port, query);
}

static void set_everywhere(struct pass *pass, unsigned mask)
{
    EACH_NODE(node, pass->topology)
        if (node_is_switch(node))
            set_fields(pass, node_port(pass->topology, node, 0), mask, node->refusals);
}

/* Each top rises only after its table is written, since blocks above it may have held anything. */
void switch_info_set_unicast(struct pass *pass)
{
    set_everywhere(pass, 1U << LINEAR_TOP | 1U << LIFE_TIME);
}

void switch_info_set_multicast(struct pass *pass)
{
    set_everywhere(pass, 1U << MULTICAST_TOP);
}

static void take_field(struct pass *pass, const struct port *port, enum switch_field which,
                       const struct smp_reply *reply)
{
    struct node *node = port_node(pass->topology, port);
    unsigned value = field(reply->query->data, fields[which].field);

    if (reply->outcome == SMP_OK && field(reply->data, fields[which].field) == value) {
        set_field(node->switch_info, fields[which].field, value);
        attempt_ended(pass, attempt_at(port, which, value));
        return;
    }
    if (which == MULTICAST_TOP && !port_has_refused(pass->topology, port, MULTICAST_TOP_NAME))
        multicast_doubt_beyond_top(node);
    attempt_refused(pass, attempt_at(port, which, value), reply->status);
}

void switch_info_on_reply(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    unsigned mask = reply->query->detail & FIELD_MASK;

    if (reply->outcome == SMP_UNANSWERED) {
        pass_fail(pass, port, reply, "set up the switch of");
        return;
    }
    if (reply->outcome == SMP_REFUSED && mask & (mask - 1)) {
        set_fields(pass, port, mask, true);
        return;
    }
    for (enum switch_field which = 0; which < SWITCH_FIELDS; which++)
        if (mask & 1U << which)
            take_field(pass, port, which, reply);
    set_fields(pass, port, reply->query->detail >> LATER_SHIFT, true);
}
