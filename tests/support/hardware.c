#include "tests/support/hardware.h"

#include <sys/param.h>

#include "fabric/directed.h"
#include "fabric/pkeys.h"

enum { BAD_VALUE = UMAD_STATUS_INVALID_ATTR_VALUE, LINK_UP = 5, POLLING = 2, SPEED_EDR = 2 };

static struct hardware_port *extra(const struct hardware *hardware, const struct port *port)
{
    return &hardware->ports[port_index(hardware->fabric, port)];
}

void hardware_note_misuse(struct hardware *hardware, const char *what)
{
    if (!hardware->misuse.text[0])
        fail(&hardware->misuse, "%s", what);
}

static void set_state(struct port *port, enum port_state state)
{
    set_field(port->info, IB_PORT_STATE_F, state);
    set_field(port->info, IB_PORT_PHYS_STATE_F, state == PORT_DOWN ? POLLING : LINK_UP);
    port_set_info(port, port->info);
}

static void forget_tables(struct node *node, unsigned number)
{
    for (size_t index = node_block_count(node); index--;) {
        struct block_key key;

        node_block_at(node, index, &key);
        if (key.attribute == UMAD_SM_ATTR_PKEY_TABLE
                ? key.modifier >> 16 == number
                : (key.attribute == UMAD_SM_ATTR_SLVL_TABLE ||
                   key.attribute == UMAD_SM_ATTR_VL_ARB_TABLE) &&
                      (key.modifier & 0xff) == number)
            node_forget_block(node, key);
    }
}

static void change_link(struct hardware *hardware, struct port *port, enum port_state state)
{
    struct node *node = port_node(hardware->fabric, port);

    set_field(port->info, IB_PORT_NEIGHBOR_MTU_F, 1);
    set_field(port->info, IB_PORT_OPER_VLS_F, 1);
    set_state(port, state);
    if (extra(hardware, port)->disabled)
        set_field(port->info, IB_PORT_PHYS_STATE_F, PHYSICAL_DISABLED);
    if (node_is_switch(node) && hardware->ports_forget)
        forget_tables(node, port->number);
    if (node_is_switch(node)) {
        set_field(node->switch_info, IB_SW_STATE_CHANGE_F, 1);
        extra(hardware, port_end(hardware->fabric, port))->trap = UMAD_SM_LINK_STATE_CHANGED_TRAP;
    }
}

void hardware_unplug(struct hardware *hardware, struct port *port)
{
    struct port *peer = port_peer(hardware->fabric, port);

    if (!peer)
        return;
    topology_disconnect(hardware->fabric, port);
    change_link(hardware, port, PORT_DOWN);
    change_link(hardware, peer, PORT_DOWN);
}

/* What is enabled counts only when a link trains. Ports that name nothing keep what they have. */
static void agree_on_speed(struct port *a, struct port *b)
{
    static const enum MAD_FIELDS names[][2] = {
        {IB_PORT_LINK_SPEED_ENABLED_F, IB_PORT_LINK_SPEED_ACTIVE_F},
        {IB_PORT_LINK_SPEED_EXT_ENABLED_F, IB_PORT_LINK_SPEED_EXT_ACTIVE_F}};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        unsigned common = field(a->info, names[i][0]) & field(b->info, names[i][0]);

        if (!common)
            continue;
        set_field(a->info, names[i][1], 1U << (31 - __builtin_clz(common)));
        set_field(b->info, names[i][1], field(a->info, names[i][1]));
    }
}

void hardware_plug(struct hardware *hardware, struct port *port)
{
    if (port->peer != NONE || extra(hardware, port)->cable == NONE)
        return;
    struct port *peer = &hardware->fabric->ports.items[extra(hardware, port)->cable];
    if (extra(hardware, port)->disabled || extra(hardware, peer)->disabled)
        return;
    topology_connect(hardware->fabric, port, peer);
    agree_on_speed(port, peer);
    change_link(hardware, port, PORT_INIT);
    change_link(hardware, peer, PORT_INIT);
}

void hardware_finish_training(struct hardware *hardware)
{
    EACH_PORT(port, hardware->fabric)
        if (extra(hardware, port)->training) {
            extra(hardware, port)->training = false;
            hardware_plug(hardware, port);
        }
}

static void reset_end_port(struct hardware *hardware, struct port *port)
{
    struct node *node = port_node(hardware->fabric, port);
    uint8_t keys[BLOCK_SIZE] = {0xff, 0xff};

    port->lid = port->lmc = 0;
    memset(port->info, 0, 20); /* M_Key, prefix, LID and SM LID */
    set_field(port->info, IB_PORT_LMC_F, 0);
    set_field(port->info, IB_PORT_SMSL_F, 15);
    set_field(port->info, IB_PORT_SUBN_TIMEOUT_F, 0);
    set_field(port->info, IB_PORT_MKEY_PROT_BITS_F, 0);
    node_store_block(node, pkey_block_key(hardware->fabric, port, 0), keys);
    extra(hardware, port)->sa_lid = 0;
    if (!port->number)
        set_state(port, node_has_enhanced_port0(node) ? PORT_INIT : PORT_DOWN);
}

void hardware_reboot(struct hardware *hardware, struct node *node)
{
    blob_replace(&node->blocks, NULL);
    blob_replace(&node->lft, NULL);
    set_field(node->switch_info, IB_SW_LINEAR_FDB_TOP_F, 0);
    set_field(node->switch_info, IB_SW_MCAST_FDB_TOP_F, 0);
    EACH_PORT_OF(port, hardware->fabric, node) {
        if (port_is_end(port))
            reset_end_port(hardware, port);
        if (port->peer != NONE) {
            hardware_unplug(hardware, port);
            hardware_plug(hardware, port);
        }
    }
}

void hardware_init(struct hardware *hardware, struct topology *fabric)
{
    *hardware = (struct hardware){fabric, NEW_ARRAY(struct hardware_port, fabric->ports.count)};
    EACH_PORT(port, fabric) {
        bool is_switch = node_is_switch(port_node(fabric, port));

        extra(hardware, port)->cable = port->peer;
        if (port_is_end(port))
            set_field(port->info, IB_PORT_CAPMASK_F,
                      CAP_EXTENDED_SPEEDS | CAP_SL_MAPPING |
                          (is_switch ? CAP_MULTICAST_TOP : CAP_CLIENT_REREGISTER));
        set_field(port->info, IB_PORT_LINK_SPEED_EXT_ACTIVE_F, SPEED_EDR);
        set_field(port->info, IB_PORT_GUID_CAP_F, port_is_end(port) ? 8 : 0);
        if (!is_switch && port->node % 2)
            set_field(port->info, IB_PORT_MTU_CAP_F, 4);
    }
    EACH_NODE(node, fabric) {
        if (node_is_switch(node))
            set_field(node->switch_info, IB_SW_ENHANCED_PORT0_F, node_index(fabric, node) % 2);
        hardware_reboot(hardware, node);
    }
}

void hardware_add_enforcement_and_arbitration(struct hardware *hardware)
{
    EACH_PORT(port, hardware->fabric) {
        set_field(port->info, IB_PORT_VL_ARBITRATION_LOW_CAP_F, 8);
        set_field(port->info, IB_PORT_VL_ARBITRATION_HIGH_CAP_F, 8);
    }
    EACH_NODE(node, hardware->fabric) {
        set_field(node->switch_info, IB_SW_PARTITION_ENF_INB_F, 1);
        set_field(node->switch_info, IB_SW_PARTITION_ENF_OUTB_F, 1);
    }
}

void hardware_clear(struct hardware *hardware)
{
    topology_free(hardware->fabric);
    free(hardware->ports);
}

void hardware_set_is_sm(struct hardware *hardware, struct port *port, bool is_sm)
{
    uint32_t others = field(port->info, IB_PORT_CAPMASK_F) & ~CAP_IS_SM;

    set_field(port->info, IB_PORT_CAPMASK_F, others | (is_sm ? CAP_IS_SM : 0));
    if (!extra(hardware, port)->trap)
        extra(hardware, port)->trap = UMAD_SM_LOCAL_CHANGES_TRAP;
}

struct port *hardware_follow(struct hardware *hardware, struct port *from,
                             const struct umad_smp *smp)
{
    struct port *at = from;

    if (smp->hop_ptr || smp->hop_cnt > MAX_HOPS || smp->dr_slid != 0xffff || smp->dr_dlid != 0xffff)
        hardware_note_misuse(hardware, "a malformed directed route");
    for (unsigned hop = 1; at && hop <= smp->hop_cnt; hop++) {
        const struct node *node = port_node(hardware->fabric, at);
        unsigned exit = smp->initial_path[hop];

        if (hop == 1 && !node_is_switch(node) && exit != from->number)
            hardware_note_misuse(hardware, "a first hop through the adapter's other port");
        if (exit > node->last_port || (hop > 1 && !node_is_switch(node)))
            return NULL;
        at = port_peer(hardware->fabric, node_port(hardware->fabric, node, exit));
    }
    return at;
}

static void copy_fields(uint8_t *to, const uint8_t *from, const enum MAD_FIELDS *names,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        set_field(to, names[i], field(from, names[i]));
}

static const char *flaw_in_set(const struct hardware *hardware, const struct port *port,
                               const struct umad_smp *smp)
{
    const uint8_t *asked = smp->data;
    unsigned lid = field(asked, IB_PORT_LID_F), physical = field(asked, IB_PORT_PHYS_STATE_F);

    if (physical > 3 || field(asked, IB_PORT_STATE_F) == PORT_INIT)
        return "a PortInfo Set that echoes a state";
    if (port_is_end(port) && (!lid || lid > MAX_UNICAST_LID || !field(asked, IB_PORT_SMLID_F) ||
                              lid % (1U << field(asked, IB_PORT_LMC_F))))
        return "a PortInfo Set with a bad LID";
    if (field(asked, IB_PORT_NEIGHBOR_MTU_F) > field(port->info, IB_PORT_MTU_CAP_F) ||
        field(asked, IB_PORT_OPER_VLS_F) > field(port->info, IB_PORT_VL_CAP_F))
        return "an MTU or VLs beyond the port's";
    if (field(asked, IB_PORT_CLIENT_REREG_F) &&
        !(port_is_end(port) && port_capabilities(hardware->fabric, port) & CAP_CLIENT_REREGISTER))
        return "ClientReregister to a port without it";
    return NULL;
}

static void take_address(struct hardware *hardware, struct port *port, const uint8_t *asked)
{
    static const enum MAD_FIELDS names[] = {
        IB_PORT_LID_F,          IB_PORT_SMLID_F,      IB_PORT_LMC_F,           IB_PORT_SMSL_F,
        IB_PORT_SUBN_TIMEOUT_F, IB_PORT_MKEY_LEASE_F, IB_PORT_MKEY_PROT_BITS_F};
    unsigned lid = field(asked, IB_PORT_LID_F);

    hardware->lid_moves += port->lid && port->lid != lid && port->state == PORT_ACTIVE;
    memcpy(port->info, asked, 16); /* M_Key and prefix */
    copy_fields(port->info, asked, names, COUNT_OF(names));
    port->lid = (uint16_t)lid;
    port->lmc = (uint8_t)field(asked, IB_PORT_LMC_F);
    extra(hardware, port)->reregisters += field(asked, IB_PORT_CLIENT_REREG_F);
    if (field(asked, IB_PORT_CLIENT_REREG_F) || port->state != PORT_ACTIVE)
        extra(hardware, port)->sa_lid = field(asked, IB_PORT_SMLID_F);
}

/* 0 is "no change", all ones is "all that are supported", and 30 turns the extended speeds off. */
static void take_speeds(struct port *port, const uint8_t *asked)
{
    static const enum MAD_FIELDS names[][2] = {
        {IB_PORT_LINK_WIDTH_ENABLED_F, IB_PORT_LINK_WIDTH_SUPPORTED_F},
        {IB_PORT_LINK_SPEED_ENABLED_F, IB_PORT_LINK_SPEED_SUPPORTED_F},
        {IB_PORT_LINK_SPEED_EXT_ENABLED_F, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F}};

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (field(asked, names[i][0]))
            set_field(port->info, names[i][0],
                      field(asked, names[i][0]) & field(port->info, names[i][1]));
    if (field(asked, IB_PORT_LINK_SPEED_EXT_ENABLED_F) == 30)
        set_field(port->info, IB_PORT_LINK_SPEED_EXT_ENABLED_F, 0);
}

static void retrain(struct hardware *hardware, struct port *port, unsigned physical)
{
    struct hardware_port *state = extra(hardware, port);

    if (physical)
        state->disabled = physical == PHYSICAL_DISABLED;
    hardware->link_bounces += port->peer != NONE;
    hardware_unplug(hardware, port);
    set_field(port->info, IB_PORT_PHYS_STATE_F, state->disabled ? PHYSICAL_DISABLED : POLLING);
    state->training = hardware->trains_slowly;
    if (!state->training)
        hardware_plug(hardware, port);
}

static uint16_t set_port(struct hardware *hardware, struct port *port, const struct umad_smp *smp)
{
    static const enum MAD_FIELDS names[] = {
        IB_PORT_NEIGHBOR_MTU_F,   IB_PORT_OPER_VLS_F,       IB_PORT_HOQ_LIFE_F,
        IB_PORT_VL_STALL_COUNT_F, IB_PORT_LOCAL_PHYS_ERR_F, IB_PORT_OVERRUN_ERR_F,
        IB_PORT_PART_EN_INB_F,    IB_PORT_PART_EN_OUTB_F,   IB_PORT_VL_HIGH_LIMIT_F};
    const char *flaw = flaw_in_set(hardware, port, smp);
    struct port *peer = port->number ? port_peer(hardware->fabric, port) : port;
    unsigned state = field(smp->data, IB_PORT_STATE_F);

    /* A device accepts this, and OpenSM gives out LIDs so (osm_lid_mgr.c). */
    if (!(be32toh(smp->attr_mod) >> 31))
        hardware_note_misuse(hardware, "a PortInfo Set that does not declare extended speeds");
    if (flaw)
        hardware_note_misuse(hardware, flaw);
    if (flaw ||
        (state > PORT_DOWN && (state != port->state + 1U || !peer || peer->state < state - 1)))
        return BAD_VALUE;
    if (port_is_end(port))
        take_address(hardware, port, smp->data);
    copy_fields(port->info, smp->data, names, COUNT_OF(names));
    port_set_info(port, port->info);
    take_speeds(port, smp->data);
    if ((state == PORT_DOWN || field(smp->data, IB_PORT_PHYS_STATE_F)) && port->number) {
        retrain(hardware, port, field(smp->data, IB_PORT_PHYS_STATE_F));
    } else if (state > PORT_DOWN) {
        set_state(port, state);
        extra(hardware, port)->activations += state == PORT_ACTIVE;
    }
    return 0;
}

static uint16_t answer_port_info(struct hardware *hardware, struct port *entry,
                                 struct umad_smp *smp)
{
    const struct node *node = port_node(hardware->fabric, entry);
    unsigned number = be32toh(smp->attr_mod) & 0xff;
    uint16_t status = 0;

    if (number > node->last_port || (!node_is_switch(node) && number && number != entry->number))
        return BAD_VALUE;
    struct port *port = node_is_switch(node) ? node_port(hardware->fabric, node, number) : entry;
    if (smp->method == UMAD_METHOD_SET)
        status = set_port(hardware, port, smp);
    else if (!port_is_end(port) && !(be32toh(smp->attr_mod) >> 31))
        hardware_note_misuse(hardware, "a PortInfo Get that does not declare extended speeds");
    memcpy(smp->data, port->info, PORT_INFO_SIZE);
    set_field(smp->data, IB_PORT_LOCAL_PORT_F, entry->number);
    if (field(port->info, IB_PORT_MKEY_PROT_BITS_F) &&
        be64toh(smp->mkey) != field64(port->info, IB_PORT_MKEY_F) && smp->method == UMAD_METHOD_GET)
        set_field64(smp->data, IB_PORT_MKEY_F, 0);
    return status;
}

static uint16_t answer_switch_info(struct node *node, struct umad_smp *smp)
{
    static const enum MAD_FIELDS names[] = {IB_SW_LINEAR_FDB_TOP_F, IB_SW_LIFE_TIME_F,
                                            IB_SW_MCAST_FDB_TOP_F};

    if (smp->method == UMAD_METHOD_SET) {
        if (field(smp->data, IB_SW_LINEAR_FDB_TOP_F) >=
            field(node->switch_info, IB_SW_LINEAR_FDB_CAP_F))
            return BAD_VALUE;
        copy_fields(node->switch_info, smp->data, names, COUNT_OF(names));
        if (field(smp->data, IB_SW_STATE_CHANGE_F))
            set_field(node->switch_info, IB_SW_STATE_CHANGE_F, 0);
    }
    memcpy(smp->data, node->switch_info, SWITCH_INFO_SIZE);
    return 0;
}

/* What was never written holds rubbish, here port 1. */
static uint16_t answer_lft(struct node *node, struct umad_smp *smp)
{
    size_t start = (size_t)be32toh(smp->attr_mod) * BLOCK_SIZE;

    if (start >= field(node->switch_info, IB_SW_LINEAR_FDB_CAP_F))
        return BAD_VALUE;
    bool grows = !node->lft || node->lft->size <= start;
    uint8_t *table = blob_edit(&node->lft, grows ? start + BLOCK_SIZE : node->lft->size, 1);
    if (smp->method == UMAD_METHOD_SET)
        memcpy(table + start, smp->data, BLOCK_SIZE);
    memcpy(smp->data, table + start, BLOCK_SIZE);
    return 0;
}

static uint16_t set_every_input(struct node *node, struct block_key key, const struct umad_smp *smp)
{
    if (smp->method != UMAD_METHOD_SET || !field(node->switch_info, IB_SW_OPT_SLTOVL_MAPPING_F))
        return BAD_VALUE;
    for (uint32_t input = 0; input <= node->last_port; input++)
        node_store_block(node,
                         (struct block_key){key.attribute, 0, input << 8 | (uint8_t)key.modifier},
                         smp->data);
    return 0;
}

static uint16_t answer_block(struct hardware *hardware, struct port *entry, struct umad_smp *smp)
{
    struct node *node = port_node(hardware->fabric, entry);
    struct block_key key = {be16toh(smp->attr_id), node_is_switch(node) ? 0 : entry->number,
                            be32toh(smp->attr_mod)};
    unsigned number = node_is_switch(node) ? key.modifier >> 16 : entry->number;
    bool out_of_range = false;

    if (key.attribute == UMAD_SM_ATTR_PKEY_TABLE)
        out_of_range =
            number > node->last_port ||
            (key.modifier & 0xffff) * PKEYS_PER_BLOCK >=
                pkey_capacity(hardware->fabric, node_port(hardware->fabric, node, number));
    if (key.attribute == UMAD_SM_ATTR_MCAST_FT)
        out_of_range =
            (key.modifier & 0x1ff) * 32 >= field(node->switch_info, IB_SW_MCAST_FDB_CAP_F) ||
            (key.modifier >> 28) * 16 > node->last_port;
    if (out_of_range) {
        hardware_note_misuse(hardware, "a table block that is out of range");
        return BAD_VALUE;
    }
    if (key.attribute == UMAD_SM_ATTR_SLVL_TABLE && key.modifier & SL2VL_EVERY_INPUT)
        return set_every_input(node, key, smp);
    if (smp->method == UMAD_METHOD_SET)
        node_store_block(node, key, smp->data);
    memset(smp->data, 0, BLOCK_SIZE);
    if (node_block(node, key))
        memcpy(smp->data, node_block(node, key), BLOCK_SIZE);
    return 0;
}

static uint16_t answer(struct hardware *hardware, struct port *entry, struct umad_smp *smp)
{
    struct node *node = port_node(hardware->fabric, entry);

    if (hardware->refuses && hardware->refuses(entry, smp))
        return BAD_VALUE;
    if (hardware->sees_set && smp->method == UMAD_METHOD_SET)
        hardware->sees_set(entry, smp);
    if (hardware->answers_vendor && be16toh(smp->attr_id) >= 0xff00)
        return hardware->answers_vendor(entry, smp);
    switch (be16toh(smp->attr_id)) {
    case UMAD_SM_ATTR_NODE_DESC:
        memcpy(smp->data, node->description, DESCRIPTION_SIZE);
        return 0;
    case UMAD_SM_ATTR_NODE_INFO:
        memcpy(smp->data, node->info, NODE_INFO_SIZE);
        set_field64(smp->data, IB_NODE_PORT_GUID_F, port_end(hardware->fabric, entry)->guid);
        set_field(smp->data, IB_NODE_LOCAL_PORT_F, entry->number);
        return 0;
    case UMAD_SM_ATTR_PORT_INFO:
        return answer_port_info(hardware, entry, smp);
    case UMAD_SM_ATTR_SWITCH_INFO:
        return node_is_switch(node) ? answer_switch_info(node, smp)
                                    : UMAD_STATUS_ATTR_NOT_SUPPORTED;
    case UMAD_SM_ATTR_LINEAR_FT:
        return node_is_switch(node) ? answer_lft(node, smp) : UMAD_STATUS_ATTR_NOT_SUPPORTED;
    case UMAD_SM_ATTR_PKEY_TABLE:
    case UMAD_SM_ATTR_MCAST_FT:
    case UMAD_SM_ATTR_SLVL_TABLE:
    case UMAD_SM_ATTR_VL_ARB_TABLE:
    case UMAD_SM_ATTR_GUID_INFO:
        return answer_block(hardware, entry, smp);
    default:
        return UMAD_STATUS_ATTR_NOT_SUPPORTED;
    }
}

/* A request that is dropped for its key starts the lease, and one with the right key stops it. At
 * its end the protection bits clear, so that anyone can read the key (opensm(8), "MKEY
 * CONFIGURATION"). */
static bool passes_m_key(struct hardware *hardware, struct port *end, const struct umad_smp *smp)
{
    uint64_t key = field64(end->info, IB_PORT_MKEY_F);
    uint64_t lease = field(end->info, IB_PORT_MKEY_LEASE_F) * 1000ULL;
    uint64_t *lease_end = &extra(hardware, end)->lease_end;

    if (*lease_end && *hardware->clock >= *lease_end) {
        set_field(end->info, IB_PORT_MKEY_PROT_BITS_F, 0);
        *lease_end = 0;
    }
    if (!key || be64toh(smp->mkey) == key) {
        *lease_end = 0;
        return true;
    }
    if (smp->method != UMAD_METHOD_SET && field(end->info, IB_PORT_MKEY_PROT_BITS_F) < 2)
        return true;
    if (hardware->clock && lease && !*lease_end)
        *lease_end = *hardware->clock + lease;
    return false;
}

bool hardware_answer(struct hardware *hardware, struct port *entry, struct umad_smp *smp)
{
    bool is_set = smp->method == UMAD_METHOD_SET;

    if (!passes_m_key(hardware, port_end(hardware->fabric, entry), smp) ||
        (hardware->drops && hardware->drops(entry, smp)))
        return false;
    (is_set ? hardware->sets : hardware->gets)[MIN(be16toh(smp->attr_id), 0xff)]++;
    smp->status = htobe16(answer(hardware, entry, smp) | UMAD_SMP_DIRECTION);
    smp->method = UMAD_METHOD_GET_RESP;
    return true;
}
