#include "smd/state/lid_records.h"

#include "proto/subnet.pb-c.h"
#include "smd/state/keys.h"

static const char prefix[] = "lid/", insisting[] = "lid-given/";

static void read_claim(void *context, const char *key, const struct blob *value)
{
    Smd__LidRecord *record = message_unpack(&smd__lid_record__descriptor, value);

    if (record && record->lid <= MAX_UNICAST_LID && record->lmc <= 7)
        PUSH(*(lid_book *)context,
             (struct lid_claim){record_key_guid(key), (uint16_t)record->lid, (uint8_t)record->lmc});
    message_free(record);
}

lid_book lid_records_read(const struct replica *replica)
{
    lid_book book = {0};

    replica_each(replica, prefix, read_claim, &book);
    EACH(claim, book)
        claim->insists = replica_get(replica, record_key(insisting, claim->port_guid).text);
    return book;
}

void lid_records_put(struct replica *replica, struct lid_claim claim)
{
    Smd__LidRecord record = SMD__LID_RECORD__INIT;

    record.lid = claim.lid;
    record.lmc = claim.lmc;
    if (claim.insists)
        replica_put(replica, record_key(insisting, claim.port_guid).text, &record.base, STORED);
    else
        replica_delete(replica, record_key(insisting, claim.port_guid).text);
    if (claim.lid)
        replica_put(replica, record_key(prefix, claim.port_guid).text, &record.base, STORED);
    else
        replica_delete(replica, record_key(prefix, claim.port_guid).text);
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
