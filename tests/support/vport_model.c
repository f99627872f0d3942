#include "tests/support/vport_model.h"

#include "fabric/pkeys.h"
#include "tests/support/sa_requests.h"
#include <assert.h>

enum { BAD_VALUE = UMAD_STATUS_INVALID_ATTR_VALUE };

static struct vport_model {
    struct hardware *hardware;
    struct vport_adapter **adapters; /* by port */
    uint16_t (*answers_others)(const struct port *entry, struct umad_smp *smp);
} model;

static struct hardware_port *hardware_port_of(const struct port *port)
{
    return &model.hardware->ports[port_index(model.hardware->fabric, port)];
}

/* A link that has been down leaves the port disabled, and its functions in Init. */
struct vport_adapter *vport_model_of(const struct port *port)
{
    struct vport_adapter *adapter = model.adapters[port_index(model.hardware->fabric, port)];
    unsigned activations = hardware_port_of(port)->activations;

    if (adapter && adapter->link_activations && adapter->link_activations != activations) {
        adapter->is_enabled = false;
        for (unsigned index = 1; index < MODEL_VPORTS; index++)
            if (adapter->functions[index].state > PORT_DOWN)
                adapter->functions[index].state = PORT_INIT;
    }
    if (adapter)
        adapter->link_activations = activations;
    return adapter;
}

static void note_change(const struct port *port, unsigned trap)
{
    struct vport_adapter *adapter = vport_model_of(port);

    adapter->has_changed |= trap == 1146;
    if (adapter->is_enabled && !adapter->loses_traps)
        hardware_port_of(port)->trap = trap;
}

struct vport_function *vport_model_start(const struct port *port, unsigned index, uint64_t guid)
{
    struct vport_function *function = &vport_model_of(port)->functions[index];

    function->guid = guid;
    function->state = PORT_INIT;
    note_change(port, 1146);
    return function;
}

void vport_model_stop(const struct port *port, unsigned index)
{
    vport_model_of(port)->functions[index].state = PORT_DOWN;
    note_change(port, 1146);
}

void vport_model_change_guid(const struct port *port, unsigned index, uint64_t guid)
{
    vport_model_of(port)->functions[index].guid = guid;
    note_change(port, 1144);
}

static unsigned top_index(const struct vport_adapter *adapter)
{
    unsigned top = MODEL_VPORTS - 1;

    while (top && adapter->functions[top].state <= PORT_DOWN)
        top--;
    return top;
}

static uint16_t answer_summary(struct vport_adapter *adapter, struct umad_smp *smp)
{
    if (smp->method == UMAD_METHOD_SET) {
        adapter->is_enabled = smp->data[4] & 0x80 && adapter->quirk != IGNORES_ENABLE;
        adapter->has_changed &= !(smp->data[4] & 0x20) || adapter->quirk == KEEPS_CHANGE_BIT;
        for (unsigned index = 1; smp->data[4] & 0x40 && index < MODEL_VPORTS; index++)
            adapter->functions[index].reregisters++;
    }
    memset(smp->data, 0, BLOCK_SIZE);
    wire_put(smp->data, 2, MODEL_VPORTS);
    wire_put(smp->data + 2, 2, adapter->is_enabled ? top_index(adapter) : 0);
    smp->data[4] = (adapter->is_enabled ? 0x80 : 0) | (adapter->has_changed ? 0x20 : 0);
    return 0;
}

static uint16_t answer_states(const struct port *port, const struct vport_adapter *adapter,
                              struct umad_smp *smp)
{
    unsigned first = be32toh(smp->attr_mod) * 128;

    memset(smp->data, 0, BLOCK_SIZE);
    for (unsigned index = first; index < first + 128 && index < MODEL_VPORTS; index++) {
        unsigned state = index ? adapter->functions[index].state ?: PORT_DOWN : port->state;

        smp->data[(index - first) / 2] |= index % 2 ? state : state << 4;
    }
    return first < MODEL_VPORTS ? 0 : BAD_VALUE;
}

static bool takes_state(const struct vport_adapter *adapter, const struct vport_function *function,
                        unsigned state)
{
    if (adapter->quirk == SKIPS_ARMED)
        return function->state == PORT_INIT && state == PORT_ACTIVE;
    return adapter->quirk != NEVER_ACTIVATES && function->state > PORT_DOWN &&
           state == function->state + 1;
}

static uint16_t set_vport(const struct port *port, struct vport_adapter *adapter,
                          struct vport_function *function, const uint8_t *asked)
{
    unsigned state = asked[0] >> 4;

    /* No SM can know of a link that has only just fallen. */
    bool link_has_fallen = adapter->link_activations && port->state != PORT_ACTIVE;

    if (state && (link_has_fallen || !takes_state(adapter, function, state)))
        return BAD_VALUE;
    if (!function->shares_lid && adapter->quirk != IGNORES_LID)
        function->lid = (uint16_t)wire_get(asked + 8, 2);
    function->reregisters += asked[0] >> 3 & 1;
    function->state = state ?: function->state;
    if (state != PORT_ACTIVE)
        return 0;
    memcpy(function->pkeys_at_activation, function->pkeys, sizeof(function->pkeys));
    if (port->state != PORT_ACTIVE || (!function->shares_lid && !function->lid))
        hardware_note_misuse(model.hardware, "a function was activated without a LID or a link");
    return 0;
}

static uint16_t answer_vport(const struct port *port, struct vport_adapter *adapter, unsigned index,
                             struct umad_smp *smp)
{
    struct vport_function *function = &adapter->functions[index];
    uint16_t status = 0;

    if (smp->method == UMAD_METHOD_SET && !index)
        hardware_note_misuse(model.hardware, "a Set of VPortInfo reached the physical port");
    else if (smp->method == UMAD_METHOD_SET)
        status = set_vport(port, adapter, function, smp->data);
    memset(smp->data, 0, BLOCK_SIZE);
    smp->data[0] = (uint8_t)((index ? function->state : port->state) << 4 |
                             (index && !function->shares_lid ? 4 : 0));
    smp->data[1] = 8;
    wire_put(smp->data + 8, 2, function->lid);
    wire_put(smp->data + 10, 2, function->lid_index);
    wire_put(smp->data + 12, 8, index ? function->guid : port->guid);
    return status;
}

static uint16_t answer_vnode(const struct port *port, const struct vport_adapter *adapter,
                             unsigned index, struct umad_smp *smp)
{
    memset(smp->data, 0, BLOCK_SIZE);
    wire_put(smp->data, 2, MODEL_VPORT_KEYS);
    smp->data[2] = smp->data[3] = 1;
    wire_put(smp->data + 4, 8,
             index ? adapter->functions[index].guid
                   : port_node(model.hardware->fabric, port)->guid);
    return 0;
}

static uint16_t answer_pkeys(const struct port *port, struct vport_adapter *adapter, unsigned index,
                             unsigned block, struct umad_smp *smp)
{
    struct topology *fabric = model.hardware->fabric;
    bool is_set = smp->method == UMAD_METHOD_SET;

    if (block >= MODEL_VPORT_KEYS / PKEYS_PER_BLOCK)
        return BAD_VALUE;
    if (is_set && adapter->quirk == PKEY_SETS_ONLY_ECHO)
        return 0;
    if (is_set && (!index || adapter->quirk == PKEY_SETS_HIT_THE_PORT)) {
        node_store_block(port_node(fabric, port), pkey_block_key(fabric, port, block), smp->data);
        return 0;
    }
    uint16_t *keys = &adapter->functions[index].pkeys[(size_t)block * PKEYS_PER_BLOCK];
    const uint8_t *own = port_pkey_block(fabric, port, block);
    for (unsigned slot = 0; slot < PKEYS_PER_BLOCK; slot++) {
        if (is_set)
            keys[slot] = pkey_in_block(smp->data, slot);
        pkey_put_in_block(smp->data, slot, index ? keys[slot] : own ? pkey_in_block(own, slot) : 0);
    }
    return 0;
}

static bool is_about_vports(const struct umad_smp *smp)
{
    return be16toh(smp->attr_id) >> 4 == 0xffb;
}

static uint16_t answer(const struct port *entry, struct umad_smp *smp)
{
    struct vport_adapter *adapter = vport_model_of(entry);
    unsigned attribute = be16toh(smp->attr_id);
    unsigned high = be32toh(smp->attr_mod) >> 16, low = be32toh(smp->attr_mod) & 0xffff;

    if (!adapter || !is_about_vports(smp))
        return model.answers_others ? model.answers_others(entry, smp)
                                    : UMAD_STATUS_ATTR_NOT_SUPPORTED;
    *(smp->method == UMAD_METHOD_SET ? &adapter->sets : &adapter->gets) += 1;
    if (attribute == 0xffb0)
        return answer_summary(adapter, smp);
    if (!adapter->is_enabled)
        return BAD_VALUE;
    if (attribute == 0xffb3)
        return answer_states(entry, adapter, smp);
    adapter->function_sets += smp->method == UMAD_METHOD_SET;
    bool is_low = adapter->quirk == (attribute == 0xffb1   ? VPORT_INDEX_IS_LOW
                                     : attribute == 0xffb2 ? VNODE_INDEX_IS_LOW
                                                           : PKEY_INDEX_IS_LOW);
    unsigned index = is_low ? low : high;
    if (index >= MODEL_VPORTS)
        return BAD_VALUE;
    if (attribute == 0xffb1)
        return answer_vport(entry, adapter, index, smp);
    if (attribute == 0xffb2)
        return answer_vnode(entry, adapter, index, smp);
    return attribute == 0xffb6 ? answer_pkeys(entry, adapter, index, is_low ? high : low, smp)
                               : UMAD_STATUS_ATTR_NOT_SUPPORTED;
}

static bool drops(const struct port *entry, const struct umad_smp *smp)
{
    return is_about_vports(smp) && vport_model_of(entry) &&
           vport_model_of(entry)->quirk == DROPS_VPORT_SMPS;
}

static bool has_virtual_lid(const struct port *port, unsigned lid)
{
    const struct vport_adapter *adapter = vport_model_of(port);

    for (unsigned index = 1; adapter && index < MODEL_VPORTS; index++)
        if (adapter->functions[index].state == PORT_ACTIVE && vport_model_lid(port, index) == lid)
            return true;
    return false;
}

void vport_model_install(struct hardware *hardware)
{
    model = (struct vport_model){hardware,
                                 NEW_ARRAY(struct vport_adapter *, hardware->fabric->ports.count),
                                 hardware->answers_vendor};
    hardware->answers_vendor = answer;
    hardware->drops = drops;
    hardware->has_virtual_lid = has_virtual_lid;
    EACH_PORT(port, hardware->fabric) {
        if (!port->number || !port_is_end(port))
            continue;
        struct vport_adapter *adapter = NEW(struct vport_adapter);
        for (unsigned index = 1; index < MODEL_VPORTS; index++)
            adapter->functions[index].pkeys[0] = 0xffff;
        model.adapters[port_index(hardware->fabric, port)] = adapter;
        set_field(port->info, IB_PORT_CAPMASK_F, field(port->info, IB_PORT_CAPMASK_F) | CAP_MASK_2);
        set_field(port->info, IB_PORT_CAPMASK2_F, field(port->info, IB_PORT_CAPMASK2_F) | 1 << 2);
        set_field(port_node(hardware->fabric, port)->info, IB_NODE_PARTITION_CAP_F,
                  MODEL_VPORT_KEYS);
    }
}

void vport_model_remove(void)
{
    for (size_t at = 0; at < model.hardware->fabric->ports.count; at++)
        free(model.adapters[at]);
    free(model.adapters);
    model.hardware->answers_vendor = model.answers_others;
    model.hardware->drops = NULL;
    model.hardware->has_virtual_lid = NULL;
}

unsigned vport_model_lid(const struct port *port, unsigned index)
{
    const struct vport_adapter *adapter = vport_model_of(port);

    assert(adapter);
    const struct vport_function *functions = adapter->functions;

    index = functions[index].shares_lid ? functions[index].lid_index : index;
    return index ? functions[index].lid : port->lid;
}

static bool passes(const struct port *port, unsigned index, uint16_t pkey)
{
    const struct topology *fabric = model.hardware->fabric;
    const struct vport_function *function = &vport_model_of(port)->functions[index];
    const struct port *facing = port_peer(fabric, port);
    bool holds = false;

    for (unsigned slot = 0; slot < MODEL_VPORT_KEYS; slot++)
        holds |= function->pkeys[slot] == pkey;
    return holds && function->state == PORT_ACTIVE &&
           (!field(facing->info, IB_PORT_PART_EN_INB_F) || port_membership(fabric, facing, pkey));
}

bool vport_model_carries(const struct port *from, unsigned from_index, const struct port *to,
                         unsigned to_index, uint16_t pkey)
{
    return passes(from, from_index, pkey) && passes(to, to_index, pkey) &&
           hardware_forward(model.hardware, from, vport_model_lid(to, to_index), false) == to;
}
