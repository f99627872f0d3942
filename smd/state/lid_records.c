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

void lid_records_update(struct replica *replica, const lid_book *book,
                        const struct topology *topology)
{
    bool *in_use = NEW_ARRAY(bool, MAX_UNICAST_LID + 1 + 128);
    bool *booked = NEW_ARRAY(bool, topology->ports.count);

    EACH_PORT(port, topology)
        if (port->lid)
            memset(&in_use[port->lid], true, 1U << port->lmc);
    EACH(claim, *book) {
        const struct port *port = topology_find_port(topology, claim->port_guid);

        if (port && port->lid)
            booked[port_index(topology, port)] =
                port->lid == claim->lid && port->lmc == claim->lmc &&
                !(claim->insists && field(port->info, IB_PORT_LID_F) == claim->lid);
        else if (memchr(&in_use[claim->lid], true, 1U << claim->lmc))
            lid_records_put(replica, (struct lid_claim){.port_guid = claim->port_guid});
    }
    EACH_PORT(port, topology)
        if (port->lid && !booked[port_index(topology, port)])
            lid_records_put(replica, (struct lid_claim){port->guid, port->lid, port->lmc});
    free(booked);
    free(in_use);
}
