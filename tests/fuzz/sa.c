/* Any MADs from any hosts. An input is a run of requests, each after two bytes: its sender, and its
 * length in fours. Headers are mended unless the sender's top bit is set, to get past the door. */
#include <assert.h>

#include "tests/support/fabrics.h"
#include "tests/support/sa_rig.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);

static void mend(sa_packet *request)
{
    static const uint8_t methods[] = {GET, SET, GET_TABLE, DELETE, GET_MULTI, SET, GET, 0x86};
    uint8_t trust = request->sm_key[7] & 1;

    request->mad_hdr.base_version = 1;
    request->mad_hdr.class_version = 2;
    request->mad_hdr.method = methods[request->mad_hdr.method % COUNT_OF(methods)];
    request->mad_hdr.attr_id &= htobe16(0xff);
    wire_put(request->sm_key, 8, trust);
}

static void check_replies(const struct sa_rig *rig)
{
    EACH(sent, rig->sent) {
        const uint8_t *reply = sent->bytes->bytes;
        size_t stride = wire_get(reply + 44, 2) * 8;

        assert(wire_get(reply + 36, 8) == 0);
        assert(reply[26] & 1 ? stride && (sent->bytes->size - 56) % stride == 0
                             : sent->bytes->size == MAD_SIZE);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    struct topology *fabric = test_fat_tree(2, 1, 2);

    test_address(fabric, 1);
    struct sa_rig *rig = sa_rig_new(fabric, "minhop");
    sa_rig_set_pkeys(rig, sa_rig_host(rig, 3), (uint16_t[]){0x7fff, 0x8001, 0});
    sa_rig_publish(rig);
    rig->settings.groups_per_port = 3;
    rig->settings.services_per_port = rig->settings.subscriptions_per_port = 2;
    rig->settings.solicited_node_mlids = 2;
    rig->settings.registration_grace_s = rig->settings.sa_table_mib = 1;
    while (size > 2) {
        uint8_t sender = input[0];
        size_t claimed = (size_t)input[1] * 4, length = claimed < size - 2 ? claimed : size - 2;
        sa_packet *request = xcalloc(1, claimed > MAD_SIZE ? claimed : MAD_SIZE);

        memcpy(request, input + 2, length);
        request->mad_hdr.mgmt_class = UMAD_CLASS_SUBN_ADM;
        if (!(sender & 0x80))
            mend(request);
        sa_rig_post(rig, sa_rig_host(rig, sender % 4), request, claimed);
        free(request);
        sa_rig_run(rig, sender & 0x40 ? 1100 : 3);
        input += 2 + length;
        size -= 2 + length;
    }
    check_replies(rig);
    sa_rig_free(rig);
    return 0;
}
