#include "fabric/adaptive.h"

#include "fabric/nvidia.h"

enum { SELECTS = 0, SUBGROUPS = 2, SWITCHES = 3, GROUPS = 4, SLS = 8, STATIC_TRANSPORTS = 15 };
enum { CAN_SELECT_SLS = 0x08, SELECTS_SLS = 0x10, CAN_SELECT_TRANSPORTS = 0x20 };
enum { IS_ON = 0x01, RECOVERS = 0x10, GROUP_BITS = 12, GROUP_MASK = 0xfff };
enum { MASK_SIZE = 32, ENTRY_SIZE = 4, STATE_FREE = 0x40, STATE_STATIC = 0x80, STATE_MASK = 0xc0 };

static uint64_t get_number(const uint8_t *at, size_t size)
{
    uint64_t number = 0;

    memcpy((uint8_t *)(&number + 1) - size, at, size);
    return be64toh(number);
}

static void put_number(uint8_t *at, size_t size, uint64_t number)
{
    number = htobe64(number);
    memcpy(at, (uint8_t *)(&number + 1) - size, size);
}

unsigned port_mask_list(const struct port_mask *set, uint8_t *ports)
{
    unsigned count = 0;

    for (unsigned word = 0; word < PORT_MASK_WORDS; word++)
        for (uint64_t rest = set->words[word]; rest; rest &= rest - 1)
            ports[count++] = (uint8_t)(word * 64 + (unsigned)__builtin_ctzll(rest));
    return count;
}

struct ar_info ar_info_read(const uint8_t *data)
{
    unsigned groups = (unsigned)get_number(data + GROUPS, 4);

    return (struct ar_info){.is_on = data[SWITCHES] & IS_ON,
                            .recovers = data[SWITCHES] & RECOVERS,
                            .can_select_sls = data[SELECTS] & CAN_SELECT_SLS,
                            .selects_sls = data[SELECTS] & SELECTS_SLS,
                            .can_select_transports = data[SELECTS] & CAN_SELECT_TRANSPORTS,
                            .subgroups = data[SUBGROUPS] & 0xf,
                            .group_top = groups >> GROUP_BITS & GROUP_MASK,
                            .group_capacity = groups & GROUP_MASK,
                            .sls = (unsigned)get_number(data + SLS, 2),
                            .transports = ~data[STATIC_TRANSPORTS] & EVERY_TRANSPORT};
}

static void put_bits(uint8_t *byte, unsigned mask, unsigned bits)
{
    *byte = (uint8_t)((*byte & ~mask) | (bits & mask));
}

void ar_info_write(uint8_t *data, const struct ar_info *info)
{
    uint64_t others = get_number(data + GROUPS, 4) & ~((uint64_t)GROUP_MASK << GROUP_BITS);

    put_bits(data + SELECTS, SELECTS_SLS, info->selects_sls ? SELECTS_SLS : 0);
    put_bits(data + SUBGROUPS, 0xf, info->subgroups);
    put_bits(data + SWITCHES, IS_ON | RECOVERS,
             (info->is_on ? IS_ON : 0) | (info->recovers ? RECOVERS : 0));
    put_number(data + GROUPS, 4, others | info->group_top << GROUP_BITS);
    put_number(data + SLS, 2, info->sls);
    put_bits(data + STATIC_TRANSPORTS, EVERY_TRANSPORT, ~info->transports);
}

/* A mask is one big-endian number. */
static size_t word_offset(unsigned group, size_t word)
{
    return (size_t)(group % AR_GROUPS_PER_BLOCK + 1) * MASK_SIZE - (word + 1) * sizeof(uint64_t);
}

struct port_mask ar_group_read(const uint8_t *block, unsigned group)
{
    struct port_mask ports;

    for (size_t word = 0; word < PORT_MASK_WORDS; word++)
        ports.words[word] = get_number(block + word_offset(group, word), sizeof(uint64_t));
    return ports;
}

void ar_group_write(uint8_t *block, unsigned group, const struct port_mask *ports)
{
    for (size_t word = 0; word < PORT_MASK_WORDS; word++)
        put_number(block + word_offset(group, word), sizeof(uint64_t), ports->words[word]);
}

static size_t entry_offset(unsigned lid)
{
    return (size_t)(lid % AR_LIDS_PER_BLOCK) * ENTRY_SIZE;
}

bool ar_block_matches_lft(const uint8_t *data, unsigned block, const struct blob *lft,
                          struct error *why)
{
    for (unsigned lid = block * AR_LIDS_PER_BLOCK; lid < (block + 1) * AR_LIDS_PER_BLOCK; lid++) {
        unsigned port = data[entry_offset(lid) + 1];

        if (lid && port != lft_lookup(lft, lid))
            return fail(why, "expected static port %u for LID %u, as in the LFT, but %u came",
                        lft_lookup(lft, lid), lid, port);
    }
    return true;
}

unsigned ar_telling_block(const struct blob *lft)
{
    for (size_t block = lft->size / AR_LIDS_PER_BLOCK; block-- > 2;) {
        const uint8_t *ports = lft->bytes + block * AR_LIDS_PER_BLOCK;

        if (memcmp(ports, ports + 1, AR_LIDS_PER_BLOCK - 1) != 0 &&
            memcmp(ports, lft->bytes, AR_LIDS_PER_BLOCK) != 0)
            return (unsigned)block;
    }
    return 1;
}

void ar_entry_write(uint8_t *block, unsigned lid, unsigned static_port, unsigned group)
{
    uint8_t *entry = block + entry_offset(lid);

    entry[0] = group == NO_GROUP ? STATE_STATIC : STATE_FREE;
    entry[1] = (uint8_t)static_port;
    entry[2] = (uint8_t)(group >> 8);
    entry[3] = (uint8_t)group;
}

static uint32_t entry_group(const uint8_t *block, unsigned lid)
{
    const uint8_t *entry = block + entry_offset(lid);
    uint32_t group = (uint32_t)entry[2] << 8 | entry[3];

    if ((entry[0] & STATE_MASK) == STATE_STATIC)
        return NO_GROUP;
    return group == NO_GROUP ? NONE : group;
}

bool offers_adaptive_routing(const struct topology *topology, const struct port *port)
{
    const struct node *node = port_node(topology, port);

    return !port->number && node_is_switch(node) &&
           node_has_capability(node, NVIDIA_ADAPTIVE_ROUTING);
}

struct ar_info node_ar_info(const struct node *node)
{
    const uint8_t *data = node_block(node, ar_key(ATTR_AR_INFO, 0));

    return data ? ar_info_read(data) : (struct ar_info){0};
}

bool node_is_adaptive(const struct node *node)
{
    if (!node_is_switch(node))
        return false;
    struct ar_info info = node_ar_info(node);
    return info.is_on || info.recovers;
}

bool node_has_known_groups(const struct node *node)
{
    return node_block(node, ar_key(ATTR_AR_GROUPS, 0)) != NULL;
}

bool node_ar_group(const struct node *node, unsigned group, struct port_mask *ports)
{
    const uint8_t *block = node_block(node, ar_key(ATTR_AR_GROUPS, group / AR_GROUPS_PER_BLOCK));

    if (block)
        *ports = ar_group_read(block, group);
    return block != NULL;
}

uint32_t node_ar_group_of(const struct node *node, unsigned lid)
{
    const uint8_t *block = node_block(node, ar_key(ATTR_AR_LFT, lid / AR_LIDS_PER_BLOCK));

    return block ? entry_group(block, lid) : NONE;
}

bool node_ar_groups_of(const struct node *node, unsigned block, uint16_t *groups)
{
    const uint8_t *data = node_block(node, ar_key(ATTR_AR_LFT, block));

    for (unsigned slot = 0; data && slot < AR_LIDS_PER_BLOCK; slot++) {
        if (entry_group(data, slot) == NONE)
            return false;
        groups[slot] = (uint16_t)entry_group(data, slot);
    }
    return data != NULL;
}

void node_forget_ar_tables(struct node *node)
{
    for (size_t index = node_block_count(node); index--;) {
        struct block_key key;

        node_block_at(node, index, &key);
        if (key.attribute == ATTR_AR_GROUPS || key.attribute == ATTR_AR_LFT)
            node_forget_block(node, key);
    }
}

size_t count_foreign_adaptive(const struct topology *topology, struct error *what)
{
    const struct node *first = NULL;
    size_t count = 0;

    EACH_NODE(node, topology)
        if (node_is_adaptive(node) && !node_has_known_groups(node)) {
            first = first ?: node;
            count++;
        }
    if (first)
        fail(what,
             "adaptive routing is on in %zu switch%s (%s%s), with groups that smd has not written "
             "and that may override the forwarding tables",
             count, count == 1 ? "" : "es", node_label(first).text,
             count == 1 ? "" : " and others");
    return count;
}
