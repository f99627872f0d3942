#include "tests/support/adaptive_model.h"

#include <sys/param.h>

#include "fabric/blocks.h"
#include "fabric/directed.h"
#include "tests/support/fabrics.h"

enum { INFO = 0xff20, GROUPS = 0xff21, TABLE = 0xff23, BAD_VALUE = UMAD_STATUS_INVALID_ATTR_VALUE };
enum { FREE = 1, STATIC = 2, RUBBISH_GROUP = 9, ANY_SL = 16, TRANSPORT_RC = 2 };

static struct {
    struct hardware *hardware;
    struct adaptive_switch *switches; /* by node */
    bool forbids_loops;
} model;

struct adaptive_switch *adaptive_model_of(const struct node *node)
{
    return &model.switches[node_index(model.hardware->fabric, node)];
}

static bool has(const struct node *node, enum adaptive_quirk quirk)
{
    return adaptive_model_of(node)->quirk == quirk;
}

/* The tables lie among the node's blocks, so that a reboot loses them. */
static void load(const struct node *node, uint16_t attribute, uint32_t block, uint8_t *data)
{
    const uint8_t *held = node_block(node, (struct block_key){attribute, 0, block});

    memset(data, 0, BLOCK_SIZE);
    if (held)
        memcpy(data, held, BLOCK_SIZE);
    else if (attribute == GROUPS)
        data[31] = data[63] = 0x06;
    for (size_t at = 0; !held && attribute == TABLE && at < BLOCK_SIZE; at += 4) {
        data[at] = FREE << 6;
        data[at + 3] = RUBBISH_GROUP;
    }
}

static void store(struct node *node, uint16_t attribute, uint32_t block, const uint8_t *data)
{
    node_store_block(node, (struct block_key){attribute, 0, block}, data);
}

bool adaptive_model_is_on(const struct node *node)
{
    uint8_t info[BLOCK_SIZE];

    load(node, INFO, 0, info);
    return info[3] & 1;
}

void adaptive_model_leave_on(struct node *node)
{
    store(node, INFO, 0, (uint8_t[BLOCK_SIZE]){0, 0, 1, 0x11, 0, 0xff});
}

static uint8_t *lft_entry(struct node *node, unsigned lid)
{
    size_t size = MAX(node->lft ? node->lft->size : 0, (size_t)(lid / BLOCK_SIZE + 1) * BLOCK_SIZE);

    return blob_edit(&node->lft, size, 1) + lid;
}

static void set_info(struct node *node, const uint8_t *asked)
{
    uint8_t info[BLOCK_SIZE] = {asked[0] & 0x10,
                                0,
                                asked[2] & 0xf,
                                asked[3] & 0x11,
                                0,
                                asked[5],
                                asked[6] & 0xf0,
                                0,
                                asked[8],
                                asked[9],
                                [15] = asked[15] & 0xf};
    bool was_on = adaptive_model_is_on(node);

    if (has(node, WILL_NOT_SWITCH_ON) || has(node, WILL_NOT_SWITCH_OFF))
        info[3] = was_on;
    if (has(node, SWITCHING_ON_SPOILS_THE_LFT) && info[3] & 1)
        *lft_entry(node, 2) = NO_ROUTE;
    adaptive_model_of(node)->times_stopped += was_on && !(info[3] & 1);
    store(node, INFO, 0, info);
}

static uint16_t answer_info(struct node *node, struct umad_smp *smp)
{
    const struct adaptive_switch *device = adaptive_model_of(node);

    if (smp->attr_mod || has(node, INFO_NEEDS_OTHER_MODIFIER))
        return BAD_VALUE;
    if (smp->method == UMAD_METHOD_SET)
        set_info(node, smp->data);
    load(node, INFO, 0, smp->data);
    if (has(node, INFO_IS_BLANK))
        return 0;
    smp->data[0] |= 0x24 | (device->cannot_select_sls ? 0 : 0x08);
    smp->data[2] = MAX(smp->data[2], has(node, SUBGROUPS_COUNT_FROM_ONE));
    smp->data[3] |= 0x08;
    smp->data[6] |= device->group_capacity >> 8;
    smp->data[7] = (uint8_t)device->group_capacity;
    smp->data[10] = 2;
    return 0;
}

static uint16_t answer_groups(struct node *node, struct umad_smp *smp)
{
    uint32_t block = be32toh(smp->attr_mod);

    if (block * 2 >= adaptive_model_of(node)->group_capacity) {
        hardware_note_misuse(model.hardware, "a group beyond GroupCap");
        return BAD_VALUE;
    }
    block >>= has(node, GROUP_BLOCK_IS_SHIFTED) ? 4 : has(node, GROUP_MODIFIER_IS_THE_GROUP);
    if (smp->method == UMAD_METHOD_SET && adaptive_model_is_on(node))
        hardware_note_misuse(model.hardware, "a group that changes while it is in use");
    if (smp->method == UMAD_METHOD_SET)
        store(node, GROUPS, block, smp->data);
    load(node, GROUPS, block, smp->data);
    return 0;
}

static uint16_t set_table(struct node *node, uint32_t block, const uint8_t *data)
{
    for (unsigned slot = 0; slot < 16; slot++)
        if (has(node, TABLE_REFUSES_FREE) && data[4 * slot] >> 6 == FREE)
            return BAD_VALUE;
    block += has(node, TABLE_SET_LANDS_ELSEWHERE);
    for (unsigned slot = 0; slot < 16; slot++)
        *lft_entry(node, block * 16 + slot) = data[4 * slot + 1];
    if (has(node, TABLE_SET_SPOILS_THE_LFT) && block == 3)
        *lft_entry(node, 40) = 1;
    store(node, TABLE, block, data);
    return 0;
}

static uint16_t answer_table(struct node *node, struct umad_smp *smp)
{
    uint32_t block = be32toh(smp->attr_mod);

    block >>= has(node, TABLE_MODIFIER_IS_THE_LID) ? 4 : has(node, TABLE_BLOCK_IS_SHIFTED) ? 8 : 0;
    if (smp->method == UMAD_METHOD_SET)
        return set_table(node, block, smp->data);
    load(node, TABLE, block, smp->data);
    for (unsigned slot = 0; slot < 16 && !has(node, TABLE_HAS_ITS_OWN_PORTS); slot++)
        smp->data[4 * slot + 1 + has(node, TABLE_ENTRY_IS_REVERSED)] =
            *lft_entry(node, block * 16 + slot);
    return 0;
}

static uint16_t answer(const struct port *entry, struct umad_smp *smp)
{
    struct node *node = port_node(model.hardware->fabric, entry);
    unsigned attribute = be16toh(smp->attr_id);

    if (attribute != INFO && attribute != GROUPS && attribute != TABLE)
        return UMAD_STATUS_ATTR_NOT_SUPPORTED;
    if (!(nvidia_model_of(node)->capabilities & 1 << NVIDIA_ADAPTIVE_ROUTING)) {
        hardware_note_misuse(model.hardware, "adaptive routing on a device without it");
        return UMAD_STATUS_ATTR_NOT_SUPPORTED;
    }
    adaptive_model_of(node)->sets += smp->method == UMAD_METHOD_SET;
    return attribute == INFO     ? answer_info(node, smp)
           : attribute == GROUPS ? answer_groups(node, smp)
                                 : answer_table(node, smp);
}

static bool adapts(const uint8_t *info, unsigned sl)
{
    unsigned sls = (unsigned)info[8] << 8 | info[9];

    return info[3] & 1 && !(info[15] & TRANSPORT_RC) &&
           (sl == ANY_SL || !(info[0] & 0x10) || sls >> sl & 1);
}

unsigned adaptive_model_choices(const struct node *node, unsigned lid, unsigned sl, uint8_t *ports)
{
    uint8_t info[BLOCK_SIZE], table[BLOCK_SIZE], groups[BLOCK_SIZE];
    const uint8_t *entry = table + (size_t)(lid % 16) * 4;
    unsigned count = 0;

    if (lid > field(node->switch_info, IB_SW_LINEAR_FDB_TOP_F))
        return 0;
    load(node, INFO, 0, info);
    load(node, TABLE, lid / 16, table);
    if (!adapts(info, sl) || entry[0] >> 6 == STATIC) {
        ports[0] = (uint8_t)lft_lookup(node->lft, lid);
        return 1;
    }
    unsigned group = (unsigned)entry[2] << 8 | entry[3];
    load(node, GROUPS, group / 2, groups);
    for (unsigned port = 0; port <= node->last_port; port++)
        if (groups[group % 2 * 32 + 31 - port / 8] >> port % 8 & 1)
            ports[count++] = (uint8_t)port;
    return group <= ((unsigned)info[5] << 4 | info[6] >> 4) ? count : 0;
}

static const struct port *beyond(const struct node *node, unsigned number)
{
    const struct topology *fabric = model.hardware->fabric;
    const struct port *exit = number <= node->last_port ? node_port(fabric, node, number) : NULL;

    return !number ? exit : exit && exit->state == PORT_ACTIVE ? port_peer(fabric, exit) : NULL;
}

const struct port *adaptive_model_carry(const struct port *from, unsigned lid, unsigned sl,
                                        uint64_t *dice)
{
    const struct topology *fabric = model.hardware->fabric;
    const struct port *at = port_peer(fabric, from);
    uint8_t ports[UINT8_MAX + 1];

    for (unsigned hop = 0; at && !port_is_end(at) && hop < MAX_HOPS; hop++) {
        const struct node *node = port_node(fabric, at);
        unsigned count = adaptive_model_choices(node, lid, sl, ports);

        at = count ? beyond(node, ports[test_random(dice, count)]) : NULL;
    }
    return at && port_is_end(at) ? at : NULL;
}

/* Those of its choices, the static port included, that lead to a switch. */
static unsigned onward_ports(const struct node *node, unsigned lid, uint8_t *ports)
{
    unsigned all = adaptive_model_choices(node, lid, ANY_SL, ports), count = 0;

    if (all)
        ports[all++] = (uint8_t)lft_lookup(node->lft, lid);
    for (unsigned i = 0; i < all; i++)
        if (beyond(node, ports[i]) && !port_is_end(beyond(node, ports[i])))
            ports[count++] = ports[i];
    return count;
}

enum { UNSEEN, ON_PATH, CLEARED };

static bool closes_cycle(const struct port *exit, const uint16_t *lids, size_t count,
                         uint8_t *marks)
{
    const struct topology *fabric = model.hardware->fabric;
    const struct node *next = port_node(fabric, port_peer(fabric, exit));
    uint8_t *mark = &marks[port_index(fabric, exit)], ports[UINT8_MAX + 2];

    if (*mark != UNSEEN)
        return *mark == ON_PATH;
    *mark = ON_PATH;
    for (const uint16_t *lid = lids; lid < lids + count; lid++) {
        if (!memchr(ports, exit->number, onward_ports(port_node(fabric, exit), *lid, ports)))
            continue;
        for (unsigned left = onward_ports(next, *lid, ports); left--;)
            if (closes_cycle(node_port(fabric, next, ports[left]), lids, count, marks))
                return true;
    }
    *mark = CLEARED;
    return false;
}

bool adaptive_model_can_deadlock(const uint16_t *lids, size_t count)
{
    const struct topology *fabric = model.hardware->fabric;
    uint8_t *marks = NEW_ARRAY(uint8_t, fabric->ports.count);
    bool found = false;

    EACH_PORT(port, fabric)
        if (!found && port->peer != NONE && !port_is_end(port))
            found = closes_cycle(port, lids, count, marks);
    free(marks);
    return found;
}

/* It sees every SMP before the device does. A credit loop of one LID is a forwarding loop. */
static bool drops(const struct port *entry, const struct umad_smp *smp)
{
    struct node *node = port_node(model.hardware->fabric, entry);
    unsigned attribute = be16toh(smp->attr_id);
    bool is_set = smp->method == UMAD_METHOD_SET;
    uint8_t entries[BLOCK_SIZE] = {0};

    if (is_set && model.forbids_loops)
        EACH_PORT(port, model.hardware->fabric)
            if (port->lid && adaptive_model_can_deadlock(&port->lid, 1))
                hardware_note_misuse(model.hardware, "a forwarding loop");
    for (size_t at = 0; at < BLOCK_SIZE; at += 4)
        entries[at] = STATIC << 6;
    bool resets = is_set && attribute == UMAD_SM_ATTR_LINEAR_FT &&
                  !adaptive_model_of(node)->lft_spares_groups;
    for (uint32_t part = 0; resets && part < 4; part++)
        store(node, TABLE, be32toh(smp->attr_mod) * 4 + part, entries);
    return (attribute == INFO && has(node, INFO_IS_IGNORED)) ||
           (attribute == GROUPS && is_set && has(node, GROUP_SET_IS_IGNORED));
}

void adaptive_model_forbid_loops(void)
{
    model.forbids_loops = true;
}

void adaptive_model_install(struct hardware *hardware)
{
    free(model.switches);
    model.hardware = hardware;
    model.switches = NEW_ARRAY(struct adaptive_switch, hardware->fabric->nodes.count);
    model.forbids_loops = false;
    hardware->answers_vendor = answer;
    hardware->drops = drops;
    nvidia_model_install(hardware);
    EACH_NODE(node, hardware->fabric)
        adaptive_model_of(node)->group_capacity = 2048;
}
