/* GUIDInfoRecord: the further GUIDs that a port holds for its virtual functions. */
#include <sys/param.h>

#include "smd/sa/internal.h"

enum { BLOCK_AT = 2, GUIDS_AT = 8, GUID_STRIDE = GUIDS_AT + BLOCK_SIZE };
enum { BY_LID_AND_BLOCK = 3, FIRST_GUID_COMPONENT = 4 };

static unsigned guid_capacity(const struct port *end)
{
    return MAX(field(end->info, IB_PORT_GUID_CAP_F), 1U);
}

static void make_record(const struct sa_query *query, const struct port *end, unsigned block,
                        uint8_t *record)
{
    memset(record, 0, GUIDS_AT);
    write16(record, end->lid);
    record[BLOCK_AT] = (uint8_t)block;
    registry_guid_block(query->sa->parts.registry, end->guid, block, record + GUIDS_AT);
}

static void offer_blocks(struct sa_query *query, const struct sa_filter *filter,
                         const struct port *end)
{
    for (unsigned block = 0; block * GUIDS_PER_BLOCK < guid_capacity(end); block++) {
        uint8_t record[GUID_STRIDE];

        make_record(query, end, block, record);
        query_offer(query, filter, record);
    }
}

static unsigned find_guids(struct sa_query *query)
{
    return sa_each_end(query, 0, offer_blocks);
}

static bool is_taken(const struct sa_query *query, uint64_t guid)
{
    return subnet_find_end(query->view->subnet, guid) ||
           registry_alias(query->sa->parts.registry, guid);
}

/* From the OpenFabrics block, as in the note "OpenSM SRIOV (Alias GUID) Support". The same place
 * gets the same GUID again, where that is free. */
static uint64_t assign_guid(const struct sa_query *query, const struct port *end, unsigned index)
{
    for (uint32_t serial = (uint32_t)end->lid << 8 | index;; serial += 1U << 24 | 1) {
        uint64_t guid = (uint64_t)UMAD_OPENIB_OUI << 40 | serial;

        if (!is_taken(query, guid))
            return guid;
    }
}

static void replace(struct sa_query *query, const struct port *end, unsigned index, uint64_t old,
                    uint64_t guid)
{
    struct sa *sa = query->sa;

    if (guid == old)
        return;
    registry_put_alias(sa->parts.registry, end->guid, index, guid);
    sa->upkeep.review_due |= old != 0;
    if (old)
        sa_announce_port(sa, query->view->subnet, end, old, false);
    if (guid)
        sa_announce_port(sa, query->view->subnet, end, guid, true);
}

/* Returns what the reply shows in that place: 0 tells the host that its GUID is a duplicate. */
static uint64_t change_guid(struct sa_query *query, const struct port *end, unsigned index,
                            uint64_t old, uint64_t asked)
{
    uint64_t guid = asked ? asked : old;

    if (query->request->mad_hdr.method == UMAD_SA_METHOD_DELETE)
        guid = 0;
    else if (!guid)
        guid = assign_guid(query, end, index);
    if (guid && guid != old && is_taken(query, guid))
        return sa_refuse(query, 0, "alias 0x%016jx: that GUID is in use", (uintmax_t)guid);
    replace(query, end, index, old, guid);
    return guid;
}

static unsigned change_guids(struct sa_query *query)
{
    const struct port *end = subnet_port_by_lid(query->view->subnet, read16(query->asked));
    unsigned block = query->asked[BLOCK_AT], first = block * GUIDS_PER_BLOCK;
    unsigned named = query->mask >> FIRST_GUID_COMPONENT & 0xff;
    uint8_t record[GUID_STRIDE];

    if (!query_has(query, BY_LID_AND_BLOCK))
        return UMAD_SA_STATUS_INSUF_COMPS;
    if (!end || !view_sees(query->view, query->requester, end))
        return UMAD_SA_STATUS_NO_RECORDS;
    if (end != query->requester && !query->trusted)
        return sa_refuse(query, UMAD_SA_STATUS_REQ_DENIED, "aliases for %s: it lacks the SA key",
                         port_label(query->view->topology, end).text);
    if (first >= guid_capacity(end) || named >> MIN(guid_capacity(end) - first, GUIDS_PER_BLOCK) ||
        (!block && named & 1))
        return sa_refuse(query, UMAD_SA_STATUS_REQ_INVALID,
                         "aliases in block %u: the port holds %u GUIDs, and the first is its own",
                         block, guid_capacity(end));
    make_record(query, end, block, record);
    for (unsigned slot = 0; slot < GUIDS_PER_BLOCK; slot++) {
        size_t at = GUIDS_AT + slot * sizeof(uint64_t);

        if (named >> slot & 1)
            write64(record + at, change_guid(query, end, first + slot, read64(record + at),
                                             read64(query->asked + at)));
    }
    query_add(query, record);
    return UMAD_SA_STATUS_SUCCESS;
}

const struct sa_attribute sa_guid_record = {
    UMAD_SA_ATTR_GUID_INFO_REC,
    GUID_STRIDE,
    (const uint16_t[]){16, /* block */ 8, 8, 32, 64, 64, 64, 64, 64, 64, 64, 64, 0},
    find_guids,
    change_guids,
    change_guids};
