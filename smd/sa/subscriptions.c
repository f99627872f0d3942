/* InformInfo and InformInfoRecord: who wants to hear of which events. */
#include <infiniband/umad_sm.h>

#include "smd/sa/internal.h"

/* In InformInfo. */
enum {
    FIRST_LID_AT = 16,
    LAST_LID_AT = 18,
    RESERVED_AT = 20,
    GENERIC_AT = 22,
    SUBSCRIBE_AT = 23,
    TYPE_AT = 24,
    TRAP_AT = 26,
    QPN_AT = 28,
    PRODUCER_AT = 32,
    INFORM_STRIDE = 40,
};

enum { NUMBER_AT = 16, INFORM_AT = 24, RECORD_STRIDE = INFORM_AT + INFORM_STRIDE };
enum { ANY = 0xffff, ANY_PRODUCER = 0xffffff, QPN_SIZE = 3 };

static uint32_t producer_of(const uint8_t *info)
{
    return (uint32_t)info[PRODUCER_AT + 1] << 16 | read16(info + PRODUCER_AT + 2);
}

/* These quote keys. */
static bool is_secret(unsigned trap)
{
    return trap >= UMAD_SM_BAD_MKEY_TRAP && trap <= UMAD_SM_BAD_SWITCH_PKEY_TRAP;
}

static bool covers_lid(const uint8_t *info, unsigned lid)
{
    unsigned first = read16(info + FIRST_LID_AT), last = read16(info + LAST_LID_AT);

    return first == ANY || (lid && (lid == first || (lid > first && lid <= last)));
}

/* A subscriber may name the port that issues a Notice, or the one that it is about. */
static bool covers_source(const uint8_t *info, const struct sa_notice *notice)
{
    struct gid named = gid_read(info);

    if (named.prefix || named.guid)
        return gid_equal(named, notice->subject) ||
               gid_equal(named, gid_read(notice->bytes + NOTICE_SIZE - GID_SIZE));
    return covers_lid(info, notice->subject_lid) ||
           covers_lid(info, field(notice->bytes, IB_NOTICE_ISSUER_LID_F));
}

bool sa_subscription_wants(const struct subscription *subscription, const struct sa_notice *notice)
{
    const uint8_t *info = subscription->info;
    unsigned trap = field(notice->bytes, IB_NOTICE_TRAP_NUMBER_F);

    return info[GENERIC_AT] && (read16(info + TRAP_AT) == ANY || read16(info + TRAP_AT) == trap) &&
           (read16(info + TYPE_AT) == ANY ||
            read16(info + TYPE_AT) == field(notice->bytes, IB_NOTICE_TYPE_F)) &&
           (producer_of(info) == ANY_PRODUCER ||
            producer_of(info) == field(notice->bytes, IB_NOTICE_PRODUCER_F)) &&
           covers_source(info, notice) && (subscription->trusted || !is_secret(trap));
}

static const struct subscription *find_same(const struct holder *holder,
                                            const struct subscription *wanted)
{
    const uint8_t *info = wanted->info;

    EACH(old, holder->subscriptions)
        if (old->qpn == wanted->qpn && memcmp(old->info, info, RESERVED_AT) == 0 &&
            old->info[GENERIC_AT] == info[GENERIC_AT] &&
            memcmp(old->info + TYPE_AT, info + TYPE_AT, QPN_AT - TYPE_AT) == 0 &&
            producer_of(old->info) == producer_of(info))
            return old;
    return NULL;
}

/* An index means nothing on another member's port, so the P_Key itself is kept. */
static uint16_t arrival_pkey(const struct sa_query *query)
{
    const struct topology *topology = query->view->topology;
    const struct port *own = topology_find_port(topology, query->sa->parts.port->guid);
    unsigned index = query->address->pkey_index;
    const uint8_t *block = own ? port_pkey_block(topology, own, index / PKEYS_PER_BLOCK) : NULL;

    return block ? pkey_in_block(block, index % PKEYS_PER_BLOCK) : PKEY_DEFAULT | PKEY_FULL;
}

static unsigned subscribe(struct sa_query *query, const struct holder *holder,
                          const struct subscription *wanted)
{
    const struct sa_parts *parts = &query->sa->parts;
    unsigned trap = read16(wanted->info + TRAP_AT);

    if (wanted->info[GENERIC_AT] && is_secret(trap) && !query->trusted)
        return sa_refuse(query, UMAD_SA_STATUS_REQ_DENIED,
                         "subscription to trap %u: it lacks the SA key", trap);
    if (find_same(holder, wanted))
        return UMAD_SA_STATUS_SUCCESS;
    if (holder->subscriptions.count >= parts->settings->subscriptions_per_port)
        return sa_refuse(query, UMAD_SA_STATUS_NO_RESOURCES,
                         "subscription: the port has %u, which is the limit "
                         "(subscriptions_per_port)",
                         parts->settings->subscriptions_per_port);
    registry_add_subscription(parts->registry, *wanted);
    return UMAD_SA_STATUS_SUCCESS;
}

static unsigned set_inform_info(struct sa_query *query)
{
    struct registry *registry = query->sa->parts.registry;
    const struct holder *holder = registry_holder(registry, query->requester->guid);
    struct subscription wanted = {.port = query->requester->guid,
                                  .qpn = be32toh(query->address->qpn),
                                  .pkey = arrival_pkey(query),
                                  .sl = query->address->sl,
                                  .trusted = query->trusted,
                                  .has_grh = query->address->grh_present};

    memcpy(wanted.info, query->asked, INFORM_INFO_SIZE);
    memcpy(wanted.gid, query->address->gid, GID_SIZE);
    query_add(query, query->asked);
    if (wanted.info[SUBSCRIBE_AT] > 1 || wanted.info[GENERIC_AT] > 1)
        return UMAD_SA_STATUS_REQ_INVALID;
    if (wanted.info[SUBSCRIBE_AT])
        return subscribe(query, holder, &wanted);
    const struct subscription *old = find_same(holder, &wanted);
    if (!old)
        return UMAD_SA_STATUS_REQ_INVALID;
    registry_drop_subscription(registry, old->port, old->number);
    return UMAD_SA_STATUS_SUCCESS;
}

static void offer_subscription(struct sa_query *query, const struct sa_filter *filter,
                               const struct subscription *subscription)
{
    uint8_t record[RECORD_STRIDE] = {0};
    uint32_t qpn = htobe32(query->trusted ? subscription->qpn << 8 : 0);

    gid_write(record, (struct gid){query->view->subnet->prefix, subscription->port});
    write16(record + NUMBER_AT, subscription->number);
    memcpy(record + INFORM_AT, subscription->info, INFORM_INFO_SIZE);
    memcpy(record + INFORM_AT + QPN_AT, &qpn, QPN_SIZE);
    query_offer(query, filter, record);
}

static unsigned find_subscriptions(struct sa_query *query)
{
    struct sa_filter filter = query_filter(query, 0);

    EACH_ENTRY(holder, registry_read(query->sa->parts.registry)->holders)
        EACH(subscription, holder->subscriptions) {
            const struct port *port = subnet_find_end(query->view->subnet, holder->port);

            if (port && view_sees(query->view, query->requester, port))
                offer_subscription(query, &filter, subscription);
        }
    return UMAD_SA_STATUS_SUCCESS;
}

const struct sa_attribute sa_inform_info = {UMAD_ATTR_INFORM_INFO, INFORM_STRIDE,
                                            .set = set_inform_info};

const struct sa_attribute sa_inform_record = {UMAD_SA_ATTR_INFORM_INFO_REC, RECORD_STRIDE,
                                              (const uint16_t[]){128, 16, 48, /* InformInfo */ 128,
                                                                 16, 16, 16, 8, 8, 16, 16, 24, 3, 5,
                                                                 8, 24, 0},
                                              find_subscriptions};
