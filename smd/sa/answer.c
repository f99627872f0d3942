/* From a request to its reply: which attribute serves it, and what its outcome is called. */
#include "smd/sa/internal.h"

enum { RESPONSE_TIME = 16, CLASS_PORT_INFO_SIZE = 72 };

/* The bits of CapabilityMask2 that libibumad 44 does not name. */
enum {
    SEND_ONLY_FULL_MEMBERS = 1 << 12,
    WIDTH_2X = 1 << 13,
    SPEED_HDR = 1 << 15,
    SPEED_NDR = 1 << 17,
};

static unsigned describe_class(struct sa_query *query)
{
    uint8_t info[CLASS_PORT_INFO_SIZE] = {UMAD_BASE_VERSION, UMAD_SA_CLASS_VERSION};

    set_field(info, IB_CPI_CAPMASK_F,
              UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP | UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP |
                  UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP);
    set_field(info, IB_CPI_CAPMASK2_F,
              UMAD_SA_CAP_MASK2_IS_QOS_SUP | UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP |
                  UMAD_SA_CAP_MASK2_IS_ADDITIONAL_GUID_SUP |
                  UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP | UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP |
                  UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP | SEND_ONLY_FULL_MEMBERS |
                  WIDTH_2X | SPEED_HDR | SPEED_NDR);
    set_field(info, IB_CPI_RESP_TIME_VALUE_F, RESPONSE_TIME);
    query_add(query, info);
    return UMAD_SA_STATUS_SUCCESS;
}

static const struct sa_attribute class_port_info = {UMAD_ATTR_CLASS_PORT_INFO, CLASS_PORT_INFO_SIZE,
                                                    .find = describe_class};

/* The commonest first. */
static const struct sa_attribute *const attributes[] = {
    &sa_path_record, &sa_member_record,    &class_port_info, &sa_node_record,
    &sa_port_record, &sa_service_record,   &sa_inform_info,  &sa_inform_record,
    &sa_guid_record, &sa_switch_record,    &sa_link_record,  &sa_manager_record,
    &sa_lft_record,  &sa_multipath_record,
};

static const struct sa_attribute *find_attribute(unsigned id)
{
    static const struct sa_attribute unknown = {.stride = 8};

    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        if (attributes[i]->id == id)
            return attributes[i];
    return sa_table_record(id) ?: &unknown;
}

static bool wants_table(unsigned method)
{
    return method == UMAD_SA_METHOD_GET_TABLE || method == UMAD_SA_METHOD_GET_MULTI;
}

bool sa_query_start(struct sa_query *query, struct sa *sa, const struct sa_request *request)
{
    const struct umad_sa_packet *packet = (const struct umad_sa_packet *)request->bytes;
    const struct sa_attribute *attribute = find_attribute(be16toh(packet->mad_hdr.attr_id));
    const struct sa_view *view = sa_view(sa);

    *query = (struct sa_query){
        .sa = sa,
        .view = view,
        .attribute = attribute,
        .request = packet,
        .address = &request->address,
        .requester = view ? sa_find_requester(sa, view->subnet, &request->address) : NULL,
        .trusted = view && read64(packet->sm_key) && read64(packet->sm_key) == view->policy->sa_key,
        .mask = be64toh(packet->comp_mask),
        .asked = request->bytes + SA_HEADER_SIZE,
        .asked_size = request->size - SA_HEADER_SIZE,
        .limit = wants_table(packet->mad_hdr.method)
                     ? ((size_t)sa->parts.settings->sa_table_mib << 20) / attribute->stride
                     : 1,
    };
    return query->requester;
}

static sa_method *handler_for(const struct sa_query *query)
{
    switch (query->request->mad_hdr.method) {
    case UMAD_METHOD_GET:
    case UMAD_SA_METHOD_GET_TABLE:
        return query->attribute->find;
    case UMAD_METHOD_SET:
        return query->attribute->set;
    case UMAD_SA_METHOD_DELETE:
        return query->attribute->remove;
    case UMAD_SA_METHOD_GET_MULTI:
        return query->attribute->find_many;
    default:
        return NULL;
    }
}

bool sa_query_is_wide(const struct sa_query *query)
{
    const struct sa_attribute *attribute = query->attribute;

    return attribute->is_wide && handler_for(query) == attribute->find && attribute->is_wide(query);
}

static unsigned run(struct sa_query *query, sa_method *handler)
{
    bool is_table = wants_table(query->request->mad_hdr.method);
    unsigned status = handler(query);

    if (status)
        return status;
    if (query->overflowed)
        return is_table ? UMAD_SA_STATUS_NO_RESOURCES : UMAD_SA_STATUS_TOO_MANY_RECORDS;
    return query->count || is_table ? UMAD_SA_STATUS_SUCCESS : UMAD_SA_STATUS_NO_RECORDS;
}

size_t sa_query_answer(struct sa_query *query)
{
    sa_method *handler = handler_for(query);

    if (query->request->mad_hdr.class_version != UMAD_SA_CLASS_VERSION)
        return query_finish(query, UMAD_STATUS_BAD_VERSION);
    if (!handler)
        return query_finish(query, UMAD_STATUS_ATTR_NOT_SUPPORTED);
    return query_finish(query, (uint16_t)(run(query, handler) << 8));
}
