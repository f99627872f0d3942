/* SL2VL and VL arbitration tables, for QoS and for engines that route on several VLs. With neither,
 * they are left alone. */
#include <sys/param.h>

#include "smd/sweep/port_parts.h"
#include "smd/sweep/tables.h"

enum { ARBITRATION_ENTRIES_PER_BLOCK = 32, EVEN_WEIGHT = 64 };
enum { LOW_TABLE = 1, HIGH_TABLE = 3 };

/* One port that sends. */
struct output {
    struct pass *pass;
    const struct port *port;
    const struct node *node;
    const struct qos_tables *tables;
    struct vl_use vl_use;
    unsigned vls;
};

static struct output output_of(struct pass *pass, const struct port *port)
{
    return (struct output){pass,
                           port,
                           port_node(pass->topology, port),
                           &pass->policy->qos_tables[qos_port_type(pass->topology, port)],
                           vls_in_use(&pass->routing.memo),
                           port_planned_vls(pass, port)};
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

static struct block_key map_key(const struct output *output, unsigned input)
{
    return table_key(output->pass->topology, output->port, TABLE_SL2VL, 0, input);
}

/* A map that is the same for every input is kept as one block, whether or not the switch takes it
 * in one write. It stands for those of single inputs, and the other way round. */
static void plan_switch_maps(const struct output *output)
{
    struct node *node = port_node(output->pass->topology, output->port);
    struct block_key whole = map_key(output, 0);
    uint8_t data[BLOCK_SIZE] = {0};

    whole.modifier |= SL2VL_EVERY_INPUT;
    if (vl_map_open(output->pass->routing.memo.vl_map).scheme == VLS_DATELINES) {
        node_forget_block(node, whole);
        for (unsigned input = 0; input <= node->last_port; input++) {
            fill_map(output, input, data);
            table_want(output->pass, output->port, map_key(output, input), data);
        }
        return;
    }
    if (!node_block(node, whole))
        for (unsigned input = 0; input <= node->last_port; input++)
            node_forget_block(node, map_key(output, input));
    fill_map(output, 0, data);
    table_want(output->pass, output->port, whole, data);
}

static bool holds_tables(const struct node *node)
{
    struct block_key key;

    EACH_BLOCK(index, key, node, UMAD_SM_ATTR_SLVL_TABLE)
    return true;
    EACH_BLOCK(index, key, node, UMAD_SM_ATTR_VL_ARB_TABLE)
    return true;
    return false;
}

/* Tables that an earlier policy or engine left must not stay as they are. The plan for one port may
 * have forgotten the last of the node's blocks, so the published node is asked too. */
static bool was_written(const struct pass *pass, const struct node *node)
{
    const struct node *old =
        pass->before ? topology_find_node(pass->before->topology, node->guid) : NULL;

    return holds_tables(node) || (old && holds_tables(old));
}

static bool gets_tables(const struct pass *pass, const struct port *port)
{
    return (pass->policy->qos || vls_in_use(&pass->routing.memo).vls > 1 ||
            was_written(pass, port_node(pass->topology, port))) &&
           (port->number ? port->peer != NONE : port_has_state(pass, port));
}

static void plan_maps(struct pass *pass, const struct port *port)
{
    uint8_t data[BLOCK_SIZE] = {0};

    if (!gets_tables(pass, port))
        return;
    struct output output = output_of(pass, port);
    if (node_is_switch(output.node)) {
        plan_switch_maps(&output);
        return;
    }
    fill_map(&output, 0, data);
    table_want(pass, port, map_key(&output, 0), data);
}

/* OpenSM leaves this form off by default too (use_optimized_slvl). */
static bool takes_every_input(const struct pass *pass, const struct node *node)
{
    return pass->settings.use_optimized_slvl &&
           field(node->switch_info, IB_SW_OPT_SLTOVL_MAPPING_F);
}

static void plan_priority(const struct output *output, unsigned first_block,
                          enum MAD_FIELDS capacity_field, const struct arbitration *table)
{
    unsigned capacity = field(output->port->info, capacity_field);
    uint8_t data[2 * BLOCK_SIZE] = {0};

    for (unsigned i = 0; i < MIN(table->count, capacity); i++) {
        data[2 * i] = (uint8_t)(table->entries[i].vl % output->vls);
        data[2 * i + 1] = table->entries[i].weight;
    }
    for (unsigned block = 0; block < 2 && block * ARBITRATION_ENTRIES_PER_BLOCK < capacity; block++)
        table_want(output->pass, output->port,
                   table_key(output->pass->topology, output->port, TABLE_VL_ARBITRATION,
                             first_block + block, 0),
                   &data[block * BLOCK_SIZE]);
}

static void plan_arbitration(struct pass *pass, const struct port *port)
{
    if (!gets_tables(pass, port) || field(port->info, IB_PORT_VL_CAP_F) <= 1)
        return;
    struct output output = output_of(pass, port);
    struct arbitration even = {0}, none = {0};

    do {
        even.entries[even.count].vl = (uint8_t)even.count;
        even.entries[even.count].weight = EVEN_WEIGHT;
    } while (++even.count < output.vls);
    plan_priority(&output, LOW_TABLE, IB_PORT_VL_ARBITRATION_LOW_CAP_F,
                  pass->policy->qos ? &output.tables->low : &even);
    plan_priority(&output, HIGH_TABLE, IB_PORT_VL_ARBITRATION_HIGH_CAP_F,
                  pass->policy->qos ? &output.tables->high : &none);
}

static bool vl_map_stands(const struct pass *pass)
{
    return pass->before && blob_equal(pass->routing.memo.vl_map, pass->before->routing.vl_map);
}

const struct table_plan sl2vl_plan = {
    .inputs_stand = vl_map_stands, .plan_port = plan_maps, .takes_every_input = takes_every_input};
const struct table_plan vl_arbitration_plan = {.inputs_stand = vl_map_stands,
                                               .plan_port = plan_arbitration};

void qos_check(struct pass *pass)
{
    struct error misfit = {""};

    if (!policy_fits_vls(pass->policy, vls_in_use(&pass->routing.memo), &misfit))
        fail_within(&misfit, "QoS gives way to %s", pass->routing.memo.engine);
    if (policy_set_warning(pass->parts->policy, WARNING_TOO_FEW_VLS, misfit.text))
        events_add(pass->parts->events, LEVEL_WARNING, "qos", "%s", misfit.text);
}
