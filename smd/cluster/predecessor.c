#include "smd/cluster/predecessor.h"

#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>
#include <sys/param.h>

#include "smd/cluster/internal.h"
#include "smd/state/lid_records.h"

/* It asks MLID by MLID, since a whole table needs RMPP, which not every path has. SMs give out the
 * lowest free MLID, so a long run of unused ones is the end. */
enum {
    WINDOW = 8,
    UNUSED_RUN = 256,
    TIMEOUT_MS = 250,
    TRIES = 2,
    CHECK_MS = 500,
    AGAIN_MS = 15000
};

enum { TID_MARK = 0x5eed0000 };

typedef VECTOR(struct group_seed) seeds;

struct predecessor {
    struct predecessor_parts parts;
    struct timer check, timeout;
    seeds known, fresh;
    millis read_at;

    /* The reading under way. */
    bool has_started, has_answer, busy, listening;
    ib_mad_addr_t sa;
    unsigned first, end, last_used, tries; /* offsets from the first MLID */
    unsigned unanswered;                   /* a bit for each from `first` to `end` */
    mad_handler *displaced;
    void *displaced_context;
};

static void stop_reading(struct predecessor *predecessor)
{
    bool is_whole = predecessor->listening && !predecessor->unanswered;

    if (predecessor->listening)
        mad_port_listen(predecessor->parts.port, MAD_SA, predecessor->displaced,
                        predecessor->displaced_context);
    smps_cancel(predecessor->parts.smps, predecessor);
    timer_stop(&predecessor->timeout);
    predecessor->busy = predecessor->listening = false;
    /* A reading that a handover cuts short is worth less than the one before. */
    if (is_whole || predecessor->fresh.count > predecessor->known.count) {
        seeds old = predecessor->known;

        predecessor->known = predecessor->fresh;
        predecessor->fresh = old;
        predecessor->has_answer = true;
    }
    predecessor->fresh.count = 0;
}

static void finish(struct predecessor *predecessor)
{
    stop_reading(predecessor);
    cluster_hold_start(predecessor->parts.cluster, false);
}

static void ask_unanswered(struct predecessor *predecessor)
{
    for (unsigned offset = predecessor->first; offset < predecessor->end; offset++) {
        struct umad_sa_packet request = {
            .mad_hdr = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                        UMAD_SA_METHOD_GET_TABLE,
                        .tid = htobe64(TID_MARK | predecessor->tries << 14 | offset),
                        .attr_id = htobe16(UMAD_SA_ATTR_MCMEMBER_REC)},
            .comp_mask = htobe64(UMAD_SA_MCM_COMP_MASK_MLID)};
        struct umad_sa_mcmember_record record = {.mlid = htobe16(FIRST_MLID + offset)};

        memcpy(request.data, &record, sizeof(record));
        if (predecessor->unanswered & 1U << (offset - predecessor->first))
            mad_port_send_sa_request(predecessor->parts.port, &predecessor->sa, &request,
                                     loop_now(predecessor->parts.loop), TIMEOUT_MS);
    }
    timer_start(&predecessor->timeout, TIMEOUT_MS);
}

static void on_timeout(void *context)
{
    struct predecessor *predecessor = context;

    if (predecessor->listening && ++predecessor->tries < TRIES)
        ask_unanswered(predecessor);
    else
        finish(predecessor);
}

/* The first question goes alone, since nobody may be there. */
static void ask_next(struct predecessor *predecessor)
{
    predecessor->first = predecessor->end;
    predecessor->end = MIN(predecessor->end + (predecessor->first ? WINDOW : 1), MLID_COUNT);
    predecessor->unanswered = (1U << (predecessor->end - predecessor->first)) - 1;
    predecessor->tries = 0;
    if (predecessor->first > predecessor->last_used + UNUSED_RUN)
        predecessor->unanswered = 0;
    if (predecessor->unanswered)
        ask_unanswered(predecessor);
    else
        finish(predecessor);
}

static void take_records(struct predecessor *predecessor, const struct mad *mad, unsigned offset)
{
    struct umad_sa_mcmember_record record;

    for (size_t at = offsetof(struct umad_sa_packet, data); at + sizeof(record) <= mad->size;
         at += sizeof(record)) {
        memcpy(&record, (const uint8_t *)mad->bytes + at, sizeof(record));
        if (be16toh(record.mlid) != FIRST_MLID + offset || !gid_is_multicast(gid_read(record.mgid)))
            return;
        PUSH(predecessor->fresh,
             (struct group_seed){group_from_record(&record), be16toh(record.mlid)});
        predecessor->last_used = MAX(offset, predecessor->last_used);
    }
}

/* This member is not serving, so no request is meant for it. */
static void on_mad(void *context, const struct mad *mad)
{
    struct predecessor *predecessor = context;
    const struct umad_hdr *header = mad->bytes;
    uint32_t tid = (uint32_t)be64toh(header->tid);
    unsigned offset = tid & MLID_COUNT, place = offset - predecessor->first;

    if (tid >> 16 != TID_MARK >> 16 || place >= WINDOW || !(predecessor->unanswered & 1U << place))
        return;
    if (mad->error) {
        timer_start_within(&predecessor->timeout, predecessor->first ? TIMEOUT_MS : 0);
        return;
    }
    if (!(header->method & UMAD_METHOD_RESP_MASK) || mad->address.lid != predecessor->sa.lid)
        return;
    if (!header->status)
        take_records(predecessor, mad, offset);
    predecessor->unanswered &= ~(1U << place);
    if (!predecessor->unanswered)
        ask_next(predecessor);
}

static void on_own_pkeys(void *context, const struct smp_reply *reply)
{
    struct predecessor *predecessor = context;
    struct mad_port *port = predecessor->parts.port;

    for (uint16_t slot = PKEYS_PER_BLOCK; reply->outcome == SMP_OK && slot--;)
        if ((pkey_in_block(reply->data, slot) & ~PKEY_FULL) == PKEY_DEFAULT)
            predecessor->sa.pkey_index = slot;
    predecessor->displaced = port->listeners[MAD_SA].handle;
    predecessor->displaced_context = port->listeners[MAD_SA].context;
    predecessor->listening = true;
    mad_port_listen(port, MAD_SA, on_mad, predecessor);
    predecessor->end = predecessor->last_used = 0;
    ask_next(predecessor);
}

static bool is_lid_of_member(const struct replica *replica, unsigned lid)
{
    lid_book book = lid_records_read(replica);
    bool found = false;

    EACH(claim, book)
        found |= claim->lid == lid && members_is_on_record(replica, claim->port_guid);
    free(book.items);
    return found;
}

static void ask_own_port(struct predecessor *predecessor, uint16_t attribute, smp_callback *done)
{
    smp_send(predecessor->parts.smps, &(struct smp_query){UMAD_METHOD_GET, SMP_URGENT, attribute,
                                                          .done = done, .context = predecessor});
}

static void on_own_port(void *context, const struct smp_reply *reply)
{
    struct predecessor *predecessor = context;
    unsigned sm_lid = reply->outcome == SMP_OK ? field(reply->data, IB_PORT_SMLID_F) : 0;

    if (!sm_lid || sm_lid == field(reply->data, IB_PORT_LID_F) ||
        (field(reply->data, IB_PORT_LOCAL_PORT_F) &&
         field(reply->data, IB_PORT_STATE_F) != PORT_ACTIVE) ||
        (!predecessor->read_at && is_lid_of_member(predecessor->parts.replica, sm_lid))) {
        finish(predecessor);
        return;
    }
    predecessor->sa = (ib_mad_addr_t){.qpn = htobe32(1),
                                      .qkey = htobe32(UMAD_QKEY),
                                      .lid = htobe16((uint16_t)sm_lid),
                                      .sl = (uint8_t)field(reply->data, IB_PORT_SMSL_F)};
    ask_own_port(predecessor, UMAD_SM_ATTR_PKEY_TABLE, on_own_pkeys);
}

static void start_reading(struct predecessor *predecessor)
{
    predecessor->busy = true;
    ask_own_port(predecessor, UMAD_SM_ATTR_PORT_INFO, on_own_port);
}

/* SA shows a port only its own partitions' groups. OpenSM numbers those of partitions.conf in the
 * order of the file, so they fill the gaps. Returns how many it adds. */
static size_t infer_unseen_groups(struct predecessor *predecessor)
{
    struct guid_map pkeys = {0}, mlids = {0};
    size_t seen = predecessor->known.count;
    uint16_t mlid = FIRST_MLID;
    preset_groups presets = {0};

    EACH(seed, predecessor->known) {
        guid_map_put(&pkeys, seed->parameters.pkey | PKEY_FULL, 0);
        guid_map_put(&mlids, seed->mlid, 0);
    }
    policy_groups(policy_current(predecessor->parts.policy), &presets);
    EACH(group, presets) {
        while (guid_map_get(&mlids, mlid) != NONE)
            mlid++;
        if (guid_map_get(&pkeys, group->pkey) == NONE && mlid >= FIRST_MLID &&
            mlid < FIRST_MLID + MLID_COUNT)
            PUSH(predecessor->known, (struct group_seed){preset_parameters(group), mlid++});
    }
    free(presets.items);
    guid_map_clear(&pkeys);
    guid_map_clear(&mlids);
    return predecessor->known.count - seen;
}

static void forget_groups(struct predecessor *predecessor)
{
    predecessor->known.count = predecessor->read_at = 0;
    predecessor->has_answer = false;
}

static void check(void *context)
{
    struct predecessor *predecessor = context;
    struct cluster_report report = cluster_report(predecessor->parts.cluster);
    millis now = loop_now(predecessor->parts.loop);

    if (!predecessor->has_started) {
        predecessor->has_started = true;
        start_reading(predecessor);
    } else if (report.master && (report.master->is_member || report.master->is_self)) {
        forget_groups(predecessor);
    } else if (report.master && !predecessor->busy &&
               (!predecessor->read_at || now - predecessor->read_at >= AGAIN_MS)) {
        predecessor->read_at = now;
        start_reading(predecessor);
    }
    free(report.sms.items);
    timer_start_on_beat(&predecessor->check, CHECK_MS);
}

static void serve(void *context, bool serving)
{
    struct predecessor *predecessor = context;

    if (!serving)
        return;
    stop_reading(predecessor);
    if (predecessor->has_answer && !state_has_mirror(predecessor->parts.state)) {
        size_t inferred = infer_unseen_groups(predecessor);

        log_info("keeping the MLIDs of the last master's %zu groups, %zu of them inferred from the "
                 "order of the partitions",
                 predecessor->known.count, inferred);
        EACH(seed, predecessor->known)
            registry_seed_group(predecessor->parts.registry, &seed->parameters, seed->mlid);
    }
    forget_groups(predecessor);
}

struct predecessor *predecessor_new(const struct predecessor_parts *parts)
{
    struct predecessor *predecessor = NEW(struct predecessor);

    predecessor->parts = *parts;
    timer_init(&predecessor->check, parts->loop, check, predecessor);
    timer_init(&predecessor->timeout, parts->loop, on_timeout, predecessor);
    timer_start(&predecessor->check, 0);
    cluster_hold_start(parts->cluster, true);
    cluster_add_task(parts->cluster,
                     (struct master_task){"the takeover", serve, NULL, predecessor});
    return predecessor;
}

void predecessor_free(struct predecessor *predecessor)
{
    if (!predecessor)
        return;
    predecessor->displaced = NULL;
    stop_reading(predecessor);
    timer_stop(&predecessor->check);
    free(predecessor->known.items);
    free(predecessor->fresh.items);
    free(predecessor);
}
