#include "tests/support/nvidia_model.h"

enum { QUANTUM = 0xd2f0, CONNECTX_6 = 0x101b };

static struct {
    struct hardware *hardware;
    struct nvidia_device *devices; /* by node */
    uint16_t (*answers_others)(const struct port *entry, struct umad_smp *smp);
} model;

struct nvidia_device *nvidia_model_of(const struct node *node)
{
    return &model.devices[node_index(model.hardware->fabric, node)];
}

static void put_word(uint8_t *at, uint32_t value)
{
    memcpy(at, &(uint32_t){htobe32(value)}, sizeof(value));
}

static uint16_t answer_general_info(const struct nvidia_device *device, struct umad_smp *smp)
{
    if (device->lacks_general_info)
        return UMAD_STATUS_ATTR_NOT_SUPPORTED;
    if (be32toh(smp->attr_mod) == 4) {
        put_word(smp->data, (uint32_t)device->capabilities);
        put_word(smp->data + 4, (uint32_t)(device->capabilities >> 32));
    } else if (be32toh(smp->attr_mod) == 1) {
        snprintf((char *)smp->data + 16, 16, "MT_0000000223");
        for (size_t i = 0; i < COUNT_OF(device->firmware); i++)
            put_word(smp->data + 36 + 4 * i, device->firmware[i]);
    }
    return 0;
}

static uint16_t answer(const struct port *entry, struct umad_smp *smp)
{
    const struct node *node = port_node(model.hardware->fabric, entry);
    struct nvidia_device *device = nvidia_model_of(node);
    unsigned attribute = be16toh(smp->attr_id);

    if (attribute != 0xff17 && attribute != 0xff90)
        return model.answers_others ? model.answers_others(entry, smp)
                                    : UMAD_STATUS_ATTR_NOT_SUPPORTED;
    if (smp->method != UMAD_METHOD_GET)
        hardware_note_misuse(model.hardware, "a Set of GeneralInfo or MlnxExtPortInfo");
    device->gets++;
    memset(smp->data, 0, sizeof(smp->data));
    if (attribute == 0xff17)
        return answer_general_info(device, smp);
    if (be32toh(smp->attr_mod) > node->last_port)
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    smp->data[7] = smp->data[11] = smp->data[15] = device->runs_fdr10;
    smp->data[47] = device->special ? 0x80 | device->special : 0;
    return 0;
}

void nvidia_model_install(struct hardware *hardware)
{
    static const struct nvidia_device quantum = {1 << 0 | 1 << 1 | 1 << 9, {27, 2010, 6102}};
    static const struct nvidia_device connectx = {1 << 9 | 1 << 15, {20, 39, 1002}};

    free(model.devices);
    model.hardware = hardware;
    model.devices = NEW_ARRAY(struct nvidia_device, hardware->fabric->nodes.count);
    model.answers_others = hardware->answers_vendor;
    hardware->answers_vendor = answer;
    EACH_NODE(node, hardware->fabric) {
        set_field(node->info, IB_NODE_VENDORID_F, 0x0002c9);
        set_field(node->info, IB_NODE_DEVID_F, node_is_switch(node) ? QUANTUM : CONNECTX_6);
        *nvidia_model_of(node) = node_is_switch(node) ? quantum : connectx;
    }
}
