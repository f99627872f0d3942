#include "smd/state/lid_records.h"

#include "proto/subnet.pb-c.h"
#include "smd/state/records.h"

static void read_claim(void *context, const char *key, const void *message)
{
    const Smd__LidRecord *record = message;

    if (record->lid <= MAX_UNICAST_LID && record->lmc <= 7)
        PUSH(*(lid_book *)context,
             (struct lid_claim){record_key_guid(key), (uint16_t)record->lid, (uint8_t)record->lmc});
}

lid_book lid_records_read(const struct replica *replica)
{
    lid_book book = {0};

    record_each(replica, RECORD_LID, read_claim, &book);
    if (!records_exist(replica, RECORD_GIVEN_LID))
        return book;
    EACH(claim, book)
        claim->insists = record_packed(replica, record_key(RECORD_GIVEN_LID, claim->port_guid));
    return book;
}

void lid_records_put(struct replica *replica, struct lid_claim claim)
{
    Smd__LidRecord record = SMD__LID_RECORD__INIT;

    record.lid = claim.lid;
    record.lmc = claim.lmc;
    record_put(replica, record_key(RECORD_GIVEN_LID, claim.port_guid),
               claim.insists ? &record.base : NULL);
    record_put(replica, record_key(RECORD_LID, claim.port_guid), claim.lid ? &record.base : NULL);
}

typedef VECTOR(const struct port *) port_list;

lid_book lid_book_changes(const lid_book *book, const struct topology *topology,
                          const struct vports *vports)
{
    bool *in_use = NEW_ARRAY(bool, MAX_UNICAST_LID + 1 + 128);
    bool *booked = NEW_ARRAY(bool, MAX_UNICAST_LID + 1); /* by a port's first LID */
    port_list owners = {0};
    lid_book changes = {0};

    EACH_PORT(port, topology)
        if (port->lid)
            PUSH(owners, port);
    EACH(vport, vports->list)
        if (vport->lid && vport_needs_own_lid(topology, vport))
            PUSH(owners, vport);
    EACH(port, owners)
        memset(&in_use[(*port)->lid], true, 1U << (*port)->lmc);
    EACH(claim, *book) {
        const struct port *port =
            topology_find_port(topology, claim->port_guid) ?: vports_find(vports, claim->port_guid);

        if (port && port->lid == claim->lid && port->lmc == claim->lmc)
            booked[port->lid] = !(claim->insists && field(port->info, IB_PORT_LID_F) == claim->lid);
        else if (memchr(&in_use[claim->lid], true, 1U << claim->lmc))
            PUSH(changes, (struct lid_claim){.port_guid = claim->port_guid});
    }
    EACH(port, owners)
        if (!booked[(*port)->lid])
            PUSH(changes, (struct lid_claim){(*port)->guid, (*port)->lid, (*port)->lmc});
    free(owners.items);
    free(booked);
    free(in_use);
    return changes;
}
