#include "tests/support/congestion_model.h"

enum { ENTRIES_AT = 4, SL_ENTRY_SIZE = 8, MASK_SIZE = 32 };

static struct {
    struct hardware *hardware;
    struct congestion_agent *agents; /* by port */
} model;

struct congestion_agent *congestion_agent_of(const struct port *end)
{
    return &model.agents[port_index(model.hardware->fabric, end)];
}

/* It keeps only the bits of the ports that it has. */
static void take_mask(uint8_t *held, uint8_t *asked, enum MAD_FIELDS name, unsigned last_port)
{
    uint8_t mask[MASK_SIZE];

    mad_get_array(asked, 0, name, mask);
    for (unsigned port = last_port + 1; port < 8 * MASK_SIZE; port++)
        mask[MASK_SIZE - 1 - port / 8] &= (uint8_t) ~(1 << port % 8);
    mad_set_array(held, 0, name, mask);
}

static void set_switch(uint8_t *held, uint8_t *asked, unsigned last_port)
{
    static const struct {
        unsigned bit;
        enum MAD_FIELDS name;
    } fields[] = {{2, IB_CC_SWITCH_CONGESTION_SETTING_THRESHOLD_F},
                  {2, IB_CC_SWITCH_CONGESTION_SETTING_PACKET_SIZE_F},
                  {3, IB_CC_SWITCH_CONGESTION_SETTING_CS_THRESHOLD_F},
                  {3, IB_CC_SWITCH_CONGESTION_SETTING_CS_RETURN_DELAY_F},
                  {4, IB_CC_SWITCH_CONGESTION_SETTING_MARKING_RATE_F}};
    uint32_t map = field(asked, IB_CC_SWITCH_CONGESTION_SETTING_CONTROL_MAP_F);

    if (map & 1)
        take_mask(held, asked, IB_CC_SWITCH_CONGESTION_SETTING_VICTIM_MASK_F, last_port);
    if (map & 2)
        take_mask(held, asked, IB_CC_SWITCH_CONGESTION_SETTING_CREDIT_MASK_F, last_port);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (map >> fields[i].bit & 1)
            set_field(held, fields[i].name, field(asked, fields[i].name));
}

static void set_adapter(uint8_t *held, const uint8_t *asked)
{
    set_field(held, IB_CC_CA_CONGESTION_SETTING_PORT_CONTROL_F,
              field(asked, IB_CC_CA_CONGESTION_SETTING_PORT_CONTROL_F));
    for (size_t sl = 0, at = ENTRIES_AT; sl < 16; sl++, at += SL_ENTRY_SIZE)
        if (field(asked, IB_CC_CA_CONGESTION_SETTING_CONTROL_MAP_F) >> sl & 1)
            memcpy(held + at, asked + at, SL_ENTRY_SIZE);
}

static uint16_t respond(const struct port *end, const struct umad_hdr *header, uint8_t *data)
{
    const struct node *node = port_node(model.hardware->fabric, end);
    struct congestion_agent *agent = congestion_agent_of(end);
    bool takes = header->method == UMAD_METHOD_SET && !agent->forgets_sets;
    unsigned attribute = be16toh(header->attr_id), block = be32toh(header->attr_mod);
    uint8_t *held = agent->setting;

    if (attribute == IB_CC_ATTR_CONGESTION_INFO) {
        set_field(data, IB_CC_CONGESTION_INFO_CONTROL_TABLE_CAP_F, agent->table_blocks);
        return 0;
    }
    if (attribute == IB_CC_ATTR_SWITCH_CONGESTION_SETTING && node_is_switch(node)) {
        if (takes)
            set_switch(held, data, node->last_port);
    } else if (attribute == IB_CC_ATTR_CA_CONGESTION_SETTING && !node_is_switch(node)) {
        if (takes)
            set_adapter(held, data);
    } else if (attribute == IB_CC_ATTR_CONGESTION_CONTROL_TABLE && block < agent->table_blocks) {
        held = agent->table[block];
        if (takes)
            memcpy(held, data, IB_CC_DATA_SZ);
    } else {
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    }
    memcpy(data, held, IB_CC_DATA_SZ);
    return 0;
}

static bool answer(const struct port *end, struct umad_packet *mad)
{
    struct congestion_agent *agent = congestion_agent_of(end);
    bool is_set = mad->mad_hdr.method == UMAD_METHOD_SET;

    *(is_set ? &agent->sets : &agent->gets) += 1;
    if (mad->mad_hdr.class_version != 2)
        hardware_note_misuse(model.hardware, "congestion control of another version than 2");
    if (agent->is_absent || (is_set && field64((uint8_t *)mad, IB_CC_CCKEY_F) != agent->key))
        return false;
    mad->mad_hdr.status = htobe16(respond(end, &mad->mad_hdr, (uint8_t *)mad + IB_CC_DATA_OFFS));
    mad->mad_hdr.method = UMAD_METHOD_GET_RESP;
    return true;
}

void congestion_model_install(struct hardware *hardware)
{
    free(model.agents);
    model.hardware = hardware;
    model.agents = NEW_ARRAY(struct congestion_agent, hardware->fabric->ports.count);
    hardware->answers_congestion = answer;
    EACH_PORT(port, hardware->fabric)
        congestion_agent_of(port)->table_blocks = port->number ? MODEL_CCT_BLOCKS : 0;
}
