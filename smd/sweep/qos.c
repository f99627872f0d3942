/* SL2VL and VL arbitration tables, for QoS and for engines that route on several VLs. With neither,
 * they are left alone. */
#include <sys/param.h>

#include "smd/sweep/policy_steps.h"

enum { ARBITRATION_ENTRIES_PER_BLOCK = 32, EVEN_WEIGHT = 64 };
enum { LOW_TABLE = 1, HIGH_TABLE = 3 };
enum { ONE_OF_A_SERIES = 1 << 8 }; /* in `detail`, where a block has its port */

/* One port that sends. */
struct output {
    struct pass *pass;
    const struct port *port;
    const struct node *node;
    const struct qos_tables *tables;
    struct vl_use vl_use;
    unsigned vls;
};

static void want(const struct output *output, uint16_t attribute, uint32_t modifier,
                 const uint8_t *data)
{
    struct block_key key = {attribute, node_is_switch(output->node) ? 0 : output->port->number,
                            modifier};

    pass_want_block(output->pass, STAGE_QOS, port_end(output->pass->topology, output->port), key,
                    data);
}

/* Summing digits keeps a level apart from level 0 whichever single bit of the SL it uses. */
static unsigned set_for(unsigned level, unsigned sets)
{
    unsigned sum = 0;

    for (; sets > 1 && level; level /= sets)
        sum += level % sets;
    return sum % sets;
}

/* Each QoS level, which is the SL above the engine's bits, gets a whole set of the engine's VLs.
 */
static unsigned vl_for(const struct output *output, unsigned input, unsigned sl)
{
    const struct pass *pass = output->pass;
    struct vl_use vl_use = output->vl_use;

    if (vl_use.vls <= 1) {
        unsigned vl = pass->policy->qos ? output->tables->sl2vl[sl] : 0;

        return vl == DROP_VL ? vl : vl % output->vls;
    }
    unsigned sets = pass->policy->qos ? MAX(output->vls / vl_use.vls, 1U) : 1;
    return (set_for(sl >> vl_use.sl_bits, sets) * vl_use.vls +
            vl_map_vl(&pass->routing.memo, output->node, input, output->port->number, sl)) %
           output->vls;
}

static void fill_map(const struct output *output, unsigned input, uint8_t *data)
{
    for (unsigned sl = 0; sl < SL_COUNT; sl += 2)
        data[sl / 2] = (uint8_t)(vl_for(output, input, sl) << 4 | vl_for(output, input, sl + 1));
}

static struct block_key map_key(uint32_t modifier)
{
    return (struct block_key){UMAD_SM_ATTR_SLVL_TABLE, 0, modifier};
}

/* A map that is the same for every input is kept as one block, whether or not the switch can take
 * it in one write. It stands for those of single inputs, and the other way round. */
static void plan_switch_maps(const struct output *output)
{
    struct node *node = port_node(output->pass->topology, output->port);
    unsigned number = output->port->number;
    struct block_key whole = map_key(SL2VL_EVERY_INPUT | number);
    uint8_t data[BLOCK_SIZE] = {0};

    if (vl_map_open(output->pass->routing.memo.vl_map).scheme == VLS_DATELINES) {
        node_forget_block(node, whole);
        for (unsigned input = 0; input <= node->last_port; input++) {
            fill_map(output, input, data);
            want(output, UMAD_SM_ATTR_SLVL_TABLE, input << 8 | number, data);
        }
        return;
    }
    if (!node_block(node, whole))
        for (unsigned input = 0; input <= node->last_port; input++)
            node_forget_block(node, map_key(input << 8 | number));
    fill_map(output, 0, data);
    want(output, UMAD_SM_ATTR_SLVL_TABLE, whole.modifier, data);
}

static void plan_maps(const struct output *output)
{
    uint8_t data[BLOCK_SIZE] = {0};

    if (port_is_end(output->port) &&
        !(port_capabilities(output->pass->topology, output->port) & CAP_SL_MAPPING))
        return;
    if (node_is_switch(output->node)) {
        plan_switch_maps(output);
        return;
    }
    fill_map(output, 0, data);
    want(output, UMAD_SM_ATTR_SLVL_TABLE, 0, data);
}

static void plan_arbitration(const struct output *output, unsigned first_block,
                             enum MAD_FIELDS capacity_field, const struct arbitration *table)
{
    unsigned capacity = field(output->port->info, capacity_field);
    uint8_t data[2 * BLOCK_SIZE] = {0};

    for (unsigned i = 0; i < MIN(table->count, capacity); i++) {
        data[2 * i] = (uint8_t)(table->entries[i].vl % output->vls);
        data[2 * i + 1] = table->entries[i].weight;
    }
    for (unsigned block = 0; block < 2 && block * ARBITRATION_ENTRIES_PER_BLOCK < capacity; block++)
        want(output, UMAD_SM_ATTR_VL_ARB_TABLE, (first_block + block) << 16 | output->port->number,
             &data[block * BLOCK_SIZE]);
}

static void plan_port(struct pass *pass, const struct port *port, struct vl_use vl_use)
{
    const struct policy *policy = pass->policy;
    struct output output = {pass,
                            port,
                            port_node(pass->topology, port),
                            &policy->qos_tables[qos_port_type(pass->topology, port)],
                            vl_use,
                            ports_planned_vls(pass, port)};
    struct arbitration even = {0}, none = {0};

    do {
        even.entries[even.count].vl = (uint8_t)even.count;
        even.entries[even.count].weight = EVEN_WEIGHT;
    } while (++even.count < output.vls);
    plan_maps(&output);
    if (field(port->info, IB_PORT_VL_CAP_F) <= 1)
        return;
    plan_arbitration(&output, LOW_TABLE, IB_PORT_VL_ARBITRATION_LOW_CAP_F,
                     policy->qos ? &output.tables->low : &even);
    plan_arbitration(&output, HIGH_TABLE, IB_PORT_VL_ARBITRATION_HIGH_CAP_F,
                     policy->qos ? &output.tables->high : &none);
}

/* Tables that an earlier policy or engine left must not stay as they are. */
static bool was_written(const struct node *node)
{
    struct block_key key = {0};

    for (size_t i = 0; i < node_block_count(node) && key.attribute < UMAD_SM_ATTR_SLVL_TABLE; i++)
        node_block_at(node, i, &key);
    return key.attribute == UMAD_SM_ATTR_SLVL_TABLE || key.attribute == UMAD_SM_ATTR_VL_ARB_TABLE;
}

static void report_misfit(const struct pass *pass, struct vl_use vl_use)
{
    struct error misfit = {""};

    if (!policy_fits_vls(pass->policy, vl_use, &misfit))
        fail_within(&misfit, "QoS gives way to %s", pass->routing.memo.engine);
    if (policy_set_warning(pass->parts->policy, WARNING_TOO_FEW_VLS, misfit.text))
        events_add(pass->parts->events, LEVEL_WARNING, "qos", "%s", misfit.text);
}

void qos_plan(struct pass *pass)
{
    const struct routing_memo *memo = &pass->routing.memo;
    struct vl_use vl_use = vls_in_use(memo);
    bool wanted = pass->policy->qos || vl_use.vls > 1;
    bool same_wishes = pass->parts->memory->planned_qos == policy_stamp(pass) && pass->before &&
                       blob_equal(memo->vl_map, pass->before->routing.vl_map);

    report_misfit(pass, vl_use);
    EACH_NODE(node, pass->topology) {
        if ((!wanted && !was_written(node)) || (same_wishes && node_is_as_published(pass, node)))
            continue;
        EACH_PORT_OF(port, pass->topology, node)
            if (port->number ? port->peer != NONE : node_has_enhanced_port0(node))
                plan_port(pass, port, vl_use);
    }
}

static void write_for_input(struct pass *pass, const struct port *port, uint32_t modifier,
                            const uint8_t *data)
{
    struct smp_query query = {UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_SLVL_TABLE,
                              .modifier = modifier, .detail = ONE_OF_A_SERIES};

    memcpy(query.data, data, BLOCK_SIZE);
    pass_send(pass, port, query);
}

/* A series counts as installed unless one of its writes fails, and so is not written as a block. */
void qos_write(struct pass *pass)
{
    EACH(write, pass->block_writes) {
        const struct port *port = &pass->topology->ports.items[write->port];
        struct node *node = port_node(pass->topology, port);

        if (write->key.attribute != UMAD_SM_ATTR_SLVL_TABLE ||
            !(write->key.modifier & SL2VL_EVERY_INPUT) ||
            field(node->switch_info, IB_SW_OPT_SLTOVL_MAPPING_F))
            continue;
        node_store_block(node, write->key, write->data);
        write_for_input(pass, port, write->key.modifier & UINT8_MAX, write->data);
    }
    pass_write_blocks(pass, STAGE_QOS);
}

void qos_on_written(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    const struct smp_query *query = reply->query;
    struct node *node = port_node(pass->topology, port);

    if (query->detail != ONE_OF_A_SERIES) {
        block_writes_on_reply(pass, port, reply);
    } else if (reply->outcome != SMP_OK) {
        node_forget_block(node, map_key(SL2VL_EVERY_INPUT | (query->modifier & UINT8_MAX)));
        pass_fail(pass, port, reply, "write an SL2VL table in");
    } else if (query->modifier >> 8 < node->last_port) {
        write_for_input(pass, port, query->modifier + (1 << 8), query->data);
    }
}
