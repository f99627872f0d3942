/* Services and their leases. Members' clocks differ, so a record holds the time that remains. */
#include <endian.h>
#include <inttypes.h>

#include "proto/registry.pb-c.h"
#include "smd/state/records.h"
#include "smd/state/registry_index.h"

/* A failover lengthens a lease by no more than this. */
enum { REWRITE_MS = 30000 };

static void write_service(struct registry *registry, const struct service *service,
                          const ProtobufCMessage *record)
{
    struct gid gid = gid_read(service->record + sizeof(uint64_t));

    registry_write(registry,
                   record_named(RECORD_SERVICE, "%016" PRIx64 "/%016" PRIx64 "%016" PRIx64 "/%04x",
                                field64(service->record, IB_SA_SR_ID_F), gid.prefix, gid.guid,
                                field(service->record, IB_SA_SR_PKEY_F)),
                   record);
}

void service_read(const struct service *service, millis now, uint8_t *record)
{
    memcpy(record, service->record, SERVICE_SIZE);
    if (service->expires != NEVER)
        set_field(record, IB_SA_SR_LEASE_F,
                  service->expires > now ? (uint32_t)((service->expires - now + 999) / 1000) : 0);
}

static void save(struct registry *registry, struct service *service)
{
    Smd__ServiceRecord record = SMD__SERVICE_RECORD__INIT;
    uint8_t bytes[SERVICE_SIZE];

    service->written = loop_now(registry->loop);
    service_read(service, service->written, bytes);
    record.port = service->port;
    record.record = bytes_field(bytes, SERVICE_SIZE);
    write_service(registry, service, &record.base);
}

static struct service *index_service(struct registry *registry, uint64_t port,
                                     const uint8_t *record)
{
    struct service *service = NEW(struct service);
    uint32_t lease = field(record, IB_SA_SR_LEASE_F);

    memcpy(service->record, record, SERVICE_SIZE);
    service->port = port;
    service->written = loop_now(registry->loop);
    service->expires = lease == PERMANENT_LEASE ? NEVER : service->written + (millis)lease * 1000;
    HASH_ADD(hh, registry->index.services, record, SERVICE_IDENTITY_SIZE, service);
    registry_edit_holder(registry, port)->services++;
    return service;
}

static void unindex_service(struct registry *registry, const struct service *service)
{
    struct holder *holder = registry_edit_holder(registry, service->port);
    struct service *owned = (struct service *)service;

    HASH_DEL(registry->index.services, owned);
    free(owned);
    holder->services--;
    registry_release_holder(registry, holder);
}

void registry_load_service(void *registry, const char *key, const void *message)
{
    const Smd__ServiceRecord *record = message;

    if (record->record.len == SERVICE_SIZE)
        index_service(registry, record->port, record->record.data);
}

const struct service *registry_service(struct registry *registry, const uint8_t *identity)
{
    const struct service *all = registry_read(registry)->services, *service;

    HASH_FIND(hh, all, identity, SERVICE_IDENTITY_SIZE, service);
    return service;
}

void registry_put_service(struct registry *registry, uint64_t port, const uint8_t *record)
{
    const struct service *old = registry_service(registry, record);

    if (old && old->expires == NEVER && old->port == port &&
        memcmp(old->record, record, SERVICE_SIZE) == 0)
        return;
    if (old)
        unindex_service(registry, old);
    save(registry, index_service(registry, port, record));
}

void registry_drop_service(struct registry *registry, const struct service *service)
{
    write_service(registry, service, NULL);
    unindex_service(registry, service);
}

void registry_age_services(struct registry *registry)
{
    millis now = loop_now(registry->loop);

    EACH_ENTRY(service, registry_read(registry)->services) {
        if (service->expires <= now)
            registry_drop_service(registry, service);
        else if (service->expires != NEVER && now - service->written >= REWRITE_MS)
            save(registry, service);
    }
}
