/* ServiceRecord: names that hosts publish, for as long as their lease runs. */
#include "smd/sa/internal.h"

enum { GID_AT = 8, PKEY_AT = 24, RESERVED_AT = 26, KEY_AT = 32, KEY_SIZE = 16 };
enum {
    BY_ID_AND_GID = 3,
    BY_PKEY = 1 << 2,
    BY_RESERVED = 1 << 3,
    BY_LEASE = 1 << 4,
    BY_KEY = 1 << 5
};

static bool is_visible(const struct sa_query *query, const struct service *service, millis now)
{
    const struct port *owner = subnet_find_end(query->view->subnet, service->port);
    uint16_t pkey = read16(service->record + PKEY_AT);

    if (service->expires <= now)
        return false;
    /* Tenants are all limited members of the default partition, so holding its key is not enough.
     */
    if ((query->requester->vport || (owner && owner->vport)) &&
        !(owner && view_sees(query->view, query->requester, owner)))
        return false;
    return pkey & ~PKEY_FULL ? view_membership(query->view, query->requester, pkey) != NOT_A_MEMBER
                             : owner && view_sees(query->view, query->requester, owner);
}

/* A service with a key belongs to whoever shows it. One without belongs to the port that registered
 * it, and to the port that it names. */
static bool may_alter(const struct sa_query *query, const struct service *service)
{
    static const uint8_t no_key[KEY_SIZE];
    const uint8_t *key = service->record + KEY_AT;

    if (query->trusted || service->port == query->requester->guid)
        return true;
    if (memcmp(key, no_key, KEY_SIZE) != 0)
        return query_has(query, BY_KEY) && memcmp(key, query->asked + KEY_AT, KEY_SIZE) == 0;
    return query_find_gid(query, gid_read(service->record + GID_AT)) == query->requester;
}

static void add_service(struct sa_query *query, const struct service *service, millis now)
{
    uint8_t record[SERVICE_SIZE];

    service_read(service, now, record);
    if (!query->trusted)
        memset(record + KEY_AT, 0, KEY_SIZE);
    query_add(query, record);
}

/* Returns the last of those that it adds. A key is compared whole, so guessing gets nowhere. */
static const struct service *add_matches(struct sa_query *query)
{
    const struct sa_parts *parts = &query->sa->parts;
    struct sa_filter filter = query_filter(query, BY_RESERVED | BY_LEASE);
    const struct service *found = NULL;
    millis now = loop_now(parts->loop);

    filter.bits[PKEY_AT] &= ~(PKEY_FULL >> 8);
    EACH_ENTRY(service, registry_read(parts->registry)->services)
        if (query_matches(query, &filter, service->record) && is_visible(query, service, now)) {
            add_service(query, service, now);
            found = service;
        }
    return found;
}

static unsigned find_services(struct sa_query *query)
{
    add_matches(query);
    return UMAD_SA_STATUS_SUCCESS;
}

static unsigned refuse_service(const struct sa_query *query, unsigned status, const char *why)
{
    return sa_refuse(query, status, "request for service 0x%016jx: %s",
                     (uintmax_t)read64(query->asked), why);
}

static bool names_visible_port(const struct sa_query *query)
{
    const struct port *named = query_find_gid(query, gid_read(query->asked + GID_AT));

    return named && view_sees(query->view, query->requester, named);
}

static unsigned register_service(struct sa_query *query)
{
    const struct sa_parts *parts = &query->sa->parts;
    uint64_t port = query->requester->guid;
    uint8_t record[SERVICE_SIZE];

    if (!query_has(query, BY_ID_AND_GID))
        return UMAD_SA_STATUS_INSUF_COMPS;
    memcpy(record, query->asked, SERVICE_SIZE);
    write16(record + RESERVED_AT, 0);
    if (!query_has(query, BY_PKEY))
        write16(record + PKEY_AT, PKEY_DEFAULT | PKEY_FULL);
    if (!query_has(query, BY_LEASE))
        set_field(record, IB_SA_SR_LEASE_F, PERMANENT_LEASE);
    if (!query_has(query, BY_KEY))
        memset(record + KEY_AT, 0, KEY_SIZE);

    uint16_t pkey = read16(record + PKEY_AT);
    const struct service *old = registry_service(parts->registry, record);
    if (pkey & ~PKEY_FULL && !view_membership(query->view, query->requester, pkey))
        return refuse_service(query, UMAD_SA_STATUS_REQ_INVALID, "the port lacks its P_Key");
    if (query->requester->vport && !query->trusted && !names_visible_port(query))
        return refuse_service(query, UMAD_SA_STATUS_REQ_DENIED,
                              "no port that it can see has that GID");
    if (old && !may_alter(query, old))
        return refuse_service(query, UMAD_SA_STATUS_REQ_DENIED, "another port registered it");
    if ((!old || old->port != port) &&
        registry_holder(parts->registry, port)->services >= parts->settings->services_per_port)
        return refuse_service(query, UMAD_SA_STATUS_NO_RESOURCES,
                              "the port has reached its limit (services_per_port)");
    registry_put_service(parts->registry, port, record);
    add_service(query, registry_service(parts->registry, record), loop_now(parts->loop));
    return UMAD_SA_STATUS_SUCCESS;
}

static unsigned remove_service(struct sa_query *query)
{
    const struct service *service = add_matches(query);

    if (!service || query->overflowed)
        return UMAD_SA_STATUS_SUCCESS; /* which the count of records turns into the reason */
    if (!may_alter(query, service))
        return refuse_service(query, UMAD_SA_STATUS_REQ_DENIED, "another port registered it");
    registry_drop_service(query->sa->parts.registry, service);
    return UMAD_SA_STATUS_SUCCESS;
}

const struct sa_attribute sa_service_record = {
    UMAD_SA_ATTR_SERVICE_REC,
    SERVICE_SIZE,
    (const uint16_t[]){64, 128, 16, 16, 32, 128, 512, /* data */ 8, 8,  8,  8,  8,  8,  8,  8,  8,
                       8,  8,   8,  8,  8,  8,   8,   16,           16, 16, 16, 16, 16, 16, 16, 32,
                       32, 32,  32, 64, 64, 0},
    find_services,
    register_service,
    remove_service};
