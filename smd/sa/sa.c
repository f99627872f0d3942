#include "smd/sa/sa.h"

#include "smd/sa/path.h"

enum { RESPONSE_TIME = 16 };

const struct setting sa_setting_table[] = {
    {"sa_key", SETTING_KEY, offsetof(struct sa_settings, key), "1",
     "The key that marks an SA request as trusted."},
    {0},
};

struct sa {
    struct sa_parts parts;
    bool serving;
};

static uint16_t answer(const struct subnet *subnet, const struct port *requester,
                       const struct umad_sa_packet *request, struct umad_sa_packet *reply)
{
    unsigned attribute = be16toh(request->mad_hdr.attr_id);

    if (request->mad_hdr.method != UMAD_METHOD_GET)
        return UMAD_STATUS_ATTR_NOT_SUPPORTED;
    if (attribute == UMAD_SA_ATTR_PATH_REC) {
        reply->attr_offset = htobe16(PATH_RECORD_SIZE / 8);
        return (uint16_t)(path_get(subnet, requester, request, reply->data) << 8);
    }
    if (attribute != UMAD_ATTR_CLASS_PORT_INFO)
        return UMAD_STATUS_ATTR_NOT_SUPPORTED;
    set_field(reply->data, IB_CPI_BASEVER_F, UMAD_BASE_VERSION);
    set_field(reply->data, IB_CPI_CLASSVER_F, UMAD_SA_CLASS_VERSION);
    set_field(reply->data, IB_CPI_CAPMASK2_F, UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP);
    set_field(reply->data, IB_CPI_RESP_TIME_VALUE_F, RESPONSE_TIME);
    return UMAD_STATUS_SUCCESS;
}

static void on_request(void *context, const struct mad *mad)
{
    const struct sa *sa = context;
    const struct subnet *subnet = sa->serving ? state_subnet(sa->parts.state) : NULL;
    const struct port *requester =
        subnet ? subnet_port_by_lid(subnet, be16toh(mad->address.lid)) : NULL;
    const struct umad_sa_packet *request = mad->bytes;
    struct umad_sa_packet reply = {.mad_hdr = request->mad_hdr, .comp_mask = request->comp_mask};
    uint8_t method = request->mad_hdr.method;
    uint64_t key;

    memcpy(&key, request->sm_key, sizeof(key));
    if (!requester || mad->error || method & UMAD_METHOD_RESP_MASK ||
        (key && be64toh(key) != sa->parts.settings->key))
        return;
    reply.mad_hdr.method =
        method == UMAD_METHOD_SET ? UMAD_METHOD_GET_RESP : method | UMAD_METHOD_RESP_MASK;
    reply.mad_hdr.status = htobe16(answer(subnet, requester, request, &reply));
    mad_port_send(sa->parts.port, &mad->address, &reply, sizeof(reply), 0, 0);
}

struct sa *sa_new(const struct sa_parts *parts)
{
    struct sa *sa = NEW(struct sa);

    sa->parts = *parts;
    mad_port_listen(parts->port, MAD_SA, on_request, sa);
    return sa;
}

void sa_free(struct sa *sa)
{
    if (sa)
        mad_port_listen(sa->parts.port, MAD_SA, NULL, NULL);
    free(sa);
}

void sa_serve(struct sa *sa, bool serving)
{
    sa->serving = serving;
}
