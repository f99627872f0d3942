#include "smd/mad/smp.h"

#include <stdio.h>
#include <sys/param.h>

#include <uthash.h>
#include <utlist.h>

#include "base/crash_point.h"
#include "base/log.h"
#include "fabric/congestion.h"
#include "smd/mad/dead_routes.h"
#include "smd/mad/m_keys.h"
#include "smd/mad/window.h"

/* How the kernel's room is shared out. Whatever the sweep loses, the election has a part of its
 * own. Silent SMs cannot fill that: the last places are for an SM that has no SMP outstanding, and
 * the very last for this member's own port, whose answers renew the lease. */
enum {
    ELECTION_ROOM = 32,
    SWEEP_ROOM = KERNEL_SMPS - ELECTION_ROOM,
    ROOM_FOR_FIRST_POLLS = ELECTION_ROOM - 1,
    ROOM_FOR_REPEATS = ELECTION_ROOM - 6,
};

struct request {
    struct smp_query query;
    struct node_queue *queue; /* NULL if urgent */
    uint32_t tid;
    uint64_t first_try; /* its number among all SMPs sent */
    unsigned tries;
    uint64_t m_key;
    bool holds_slot, rehearsed;
    millis queued_at, sent_at;
    struct request *prev, *next; /* in its queue, among the urgent, or in flight */
};

/* The requests for one node. */
struct node_queue {
    uint64_t node;
    struct request *waiting;
    unsigned in_flight;
    struct node_queue **list; /* `ready`, `fenced` or NULL */
    struct node_queue *prev, *next;
    UT_hash_handle hh;
};

struct smps {
    struct loop *loop;
    struct mad_port *port;
    const struct settings *settings;
    bool (*may_write)(void *context);
    void *fence_context;
    struct node_queue *queues, *ready, *fenced;
    struct request *urgent;    /* waiting for room in the kernel */
    struct request *in_flight; /* oldest first */
    struct outstanding sweep_smps, election_smps;
    struct dead_routes dead_routes;
    struct window window;
    unsigned slots_used;
    uint64_t last_sent; /* the lower half is its TID */
    struct timer deadline;
    guid_list escaped;
    struct smp_counts counts;
    struct m_keys m_keys;
    smp_witness *witness;
    void *witness_context;
};

void smp_compose(struct umad_smp *smp, const struct smp_query *query)
{
    *smp = (struct umad_smp){
        .base_version = UMAD_BASE_VERSION,
        .mgmt_class = UMAD_CLASS_SUBN_DIRECTED_ROUTE,
        .class_version = 1,
        .method = query->method,
        .hop_cnt = query->path.hops,
        .attr_id = htobe16(query->attribute),
        .attr_mod = htobe32(query->modifier),
        .dr_slid = PERMISSIVE_LID,
        .dr_dlid = PERMISSIVE_LID,
    };
    memcpy(smp->data, query->data, sizeof(smp->data));
    memcpy(smp->initial_path + 1, query->path.exits, query->path.hops);
}

static bool is_directed(const struct request *request)
{
    return !attribute_is_congestion(request->query.attribute);
}

static void compose_congestion(struct umad_smp *mad, const struct smp_query *query, uint64_t key)
{
    *mad = (struct umad_smp){.base_version = UMAD_BASE_VERSION,
                             .mgmt_class = UMAD_CLASS_CONG_MGMT,
                             .class_version = CONGESTION_CLASS_VERSION,
                             .method = query->method,
                             .attr_id = htobe16((uint8_t)query->attribute),
                             .attr_mod = htobe32(query->modifier)};
    set_field64((uint8_t *)mad, IB_CC_CCKEY_F, key);
    if (query->congestion.payload)
        memcpy((uint8_t *)mad + IB_CC_DATA_OFFS, query->congestion.payload, query->congestion.size);
}

/* A request that has waited this long is lost or is at a slow node. Either way it no longer fills
 * a buffer on the way, so silent nodes cannot hold the whole window. */
static millis slot_time(const struct smps *smps)
{
    return smps->settings->smp_timeout_ms / 8;
}

static unsigned timeout_of(const struct smps *smps, const struct request *request)
{
    return MAX(smps->settings->smp_timeout_ms, request->query.timeout_ms);
}

static bool is_fenced(const struct smps *smps, const struct request *request)
{
    return request->queue && request->query.method == UMAD_METHOD_SET && !smps->witness &&
           !(smps->may_write && smps->may_write(smps->fence_context));
}

/* Each try has a new TID, and the kernel retries nothing: every Set must pass the fence. */
static void transmit(struct smps *smps, struct request *request)
{
    static const ib_mad_addr_t directed = {.lid = PERMISSIVE_LID};
    struct umad_smp smp;

    request->tid = (uint32_t)++smps->last_sent;
    if (!request->tries++)
        request->first_try = smps->last_sent;
    request->sent_at = loop_now(smps->loop);
    request->m_key = request->tries > 1 ? m_keys_after(&smps->m_keys, request->m_key)
                                        : m_keys_choose(&smps->m_keys, &request->query);
    if (is_directed(request)) {
        smp_compose(&smp, &request->query);
        smp.mkey = htobe64(request->m_key);
    } else {
        compose_congestion(&smp, &request->query, smps->settings->cc_key);
    }
    smp.tid = htobe64(request->tid);
    DL_APPEND(smps->in_flight, request);
    request->rehearsed = smps->witness && smp.method != UMAD_METHOD_GET;
    if (request->rehearsed) {
        smps->witness(smps->witness_context, &request->query);
        timer_start_within(&smps->deadline, 0);
        return;
    }
    *(smp.method == UMAD_METHOD_SET ? &smps->counts.sets : &smps->counts.gets) += 1;
    if (mad_port_send(smps->port, is_directed(request) ? &directed : &request->query.congestion.to,
                      &smp, sizeof(smp), timeout_of(smps, request), 0))
        outstanding_add(request->queue ? &smps->sweep_smps : &smps->election_smps, request->tid,
                        request->query.node, loop_now(smps->loop), timeout_of(smps, request));
    if (is_fenced(smps, request))
        PUSH(smps->escaped, request->query.node);
    timer_start_within(&smps->deadline,
                       request->queue ? slot_time(smps) : timeout_of(smps, request));
}

static void move_queue(struct node_queue *queue, struct node_queue **list)
{
    if (queue->list)
        DL_DELETE(*queue->list, queue);
    queue->list = list;
    if (list)
        DL_APPEND(*list, queue);
}

/* Puts a queue in line for a turn if it can use one, and frees it once it is idle. */
static void review_queue(struct smps *smps, struct node_queue *queue)
{
    if (queue->waiting && !queue->list && queue->in_flight < smps->settings->smp_node_window)
        move_queue(queue, &smps->ready);
    if (!queue->waiting)
        move_queue(queue, NULL);
    if (!queue->waiting && !queue->in_flight) {
        HASH_DEL(smps->queues, queue);
        free(queue);
    }
    if (!smps->queues)
        dead_routes_clear(&smps->dead_routes);
}

static bool has_election_room(const struct smps *smps, const struct smp_query *query)
{
    size_t used = smps->election_smps.count;

    if (used < ROOM_FOR_REPEATS)
        return true;
    return !outstanding_to(&smps->election_smps, query->node) &&
           used < (query->path.hops ? ROOM_FOR_FIRST_POLLS : ELECTION_ROOM);
}

static void pump_urgent(struct smps *smps)
{
    struct request *request, *next;

    DL_FOREACH_SAFE(smps->urgent, request, next)
        if (has_election_room(smps, &request->query)) {
            DL_DELETE(smps->urgent, request);
            transmit(smps, request);
        }
}

static void pump(struct smps *smps)
{
    pump_urgent(smps);
    while (smps->ready && smps->slots_used < window_size(&smps->window, smps->settings) &&
           smps->sweep_smps.count < SWEEP_ROOM) {
        struct node_queue *queue = smps->ready;
        struct request *request = queue->waiting;

        if (is_fenced(smps, request)) {
            move_queue(queue, &smps->fenced);
            continue;
        }
        move_queue(queue, NULL);
        DL_DELETE(queue->waiting, request);
        queue->in_flight++;
        smps->slots_used++;
        request->holds_slot = true;
        transmit(smps, request);
        review_queue(smps, queue);
    }
}

static void release_slot(struct smps *smps, struct request *request)
{
    smps->slots_used -= request->holds_slot;
    request->holds_slot = false;
}

static void land(struct smps *smps, struct request *request)
{
    DL_DELETE(smps->in_flight, request);
    release_slot(smps, request);
    if (request->queue)
        request->queue->in_flight--;
}

static void complete(struct smps *smps, struct request *request, struct smp_reply reply)
{
    land(smps, request);
    if (request->queue)
        review_queue(smps, request->queue);
    reply.query = &request->query;
    reply.sent_at = request->sent_at;
    request->query.done(request->query.context, &reply);
    free(request);
}

/* A node that has let one request run out of tries gets one try for each of the rest. */
static void hurry_queue(struct node_queue *queue)
{
    struct request *request;

    DL_FOREACH(queue->waiting, request)
        request->query.flags |= SMP_ONCE;
}

static unsigned keys_to_try(const struct smps *smps, const struct request *request)
{
    return is_directed(request) ? MAX(smps->m_keys.count, 1U) : 1;
}

/* A request that had to wait for room has not had all its tries. It needs no more once it has had
 * the time for them, and its route has been dead for all that time. */
static bool has_tried_enough(const struct smps *smps, const struct request *request)
{
    unsigned keys = keys_to_try(smps, request);
    unsigned tries =
        (smps->settings->smp_retries + 1) * (request->query.flags & SMP_PATIENT ? 2 : 1) * keys;

    if (request->query.flags & SMP_ONCE || request->tries >= tries)
        return true;
    millis dead_since = dead_routes_since(&smps->dead_routes, &request->query.path);
    return request->queue && request->tries >= keys && dead_since != NEVER &&
           loop_now(smps->loop) >=
               MAX(dead_since, request->queued_at) + (millis)tries * timeout_of(smps, request);
}

static void log_silence(const struct request *request, bool is_last)
{
    const struct smp_query *query = &request->query;
    char route[4 * MAX_HOPS + 2] = "0";

    if (log_get_level() < LEVEL_DEBUG || !is_directed(request))
        return;
    for (size_t hop = 0, length = 1; hop < query->path.hops; hop++)
        length +=
            (size_t)snprintf(route + length, sizeof(route) - length, ",%u", query->path.exits[hop]);
    log_debug("SMP: no answer to %s of attribute 0x%04x, modifier 0x%x, on directed route %s (try "
              "%u); %s",
              query->method == UMAD_METHOD_SET ? "Set" : "Get", query->attribute, query->modifier,
              route, request->tries, is_last ? "giving up" : "trying again");
}

static void on_silence(struct smps *smps, struct request *request)
{
    smps->counts.timeouts++;
    if (request->queue && is_directed(request))
        dead_routes_missed(&smps->dead_routes, &request->query.path, request->sent_at);
    bool is_last = has_tried_enough(smps, request);
    log_silence(request, is_last);
    if (is_last && is_directed(request)) {
        if (request->queue && !(request->query.flags & SMP_ONCE))
            hurry_queue(request->queue);
        m_keys_missed(&smps->m_keys, &request->query, request->m_key, request->sent_at);
    }
    if (is_last) {
        complete(smps, request, (struct smp_reply){.outcome = SMP_UNANSWERED});
        return;
    }
    land(smps, request);
    if (request->queue) {
        DL_PREPEND(request->queue->waiting, request);
        review_queue(smps, request->queue);
    } else {
        DL_PREPEND(smps->urgent, request);
    }
}

/* Only a retry that succeeds shows loss; one that fails shows a dead node. While there are other
 * keys to try, the silence may only have been that of a wrong M_Key. */
static void adapt_window(struct smps *smps, const struct request *request)
{
    millis now = loop_now(smps->loop);

    if (request->tries > keys_to_try(smps, request))
        window_note_loss(&smps->window, smps->settings, request->first_try, smps->last_sent, now);
    else if (request->tries == 1 && request->queue)
        window_note_answer(&smps->window, smps->settings, now);
}

static unsigned attribute_of(const struct umad_smp *mad)
{
    return be16toh(mad->attr_id) |
           (mad->mgmt_class == UMAD_CLASS_CONG_MGMT ? UMAD_CLASS_CONG_MGMT << 8 : 0);
}

static void take_reply(struct smps *smps, const struct mad *mad, uint32_t tid)
{
    const struct umad_smp *smp = mad->bytes;
    uint16_t status = be16toh(smp->status) & ~UMAD_SMP_DIRECTION;
    struct request *request;

    DL_SEARCH_SCALAR(smps->in_flight, request, tid, tid);
    /* Bit 31 of PortInfo's modifier asks for extended speeds, and need not come back. */
    if (!request || attribute_of(smp) != request->query.attribute ||
        (be32toh(smp->attr_mod) ^ request->query.modifier) & INT32_MAX)
        return;
    if (mad->error) {
        on_silence(smps, request);
    } else if (!(status & UMAD_STATUS_BUSY)) { /* a busy node is asked again at the deadline */
        if (request->query.method == UMAD_METHOD_SET &&
            request->query.attribute == UMAD_SM_ATTR_LINEAR_FT)
            crash_point(CRASH_IN_SWEEP);
        adapt_window(smps, request);
        if (is_directed(request)) {
            dead_routes_answered(&smps->dead_routes, &request->query.path);
            m_keys_answered(&smps->m_keys, &request->query, request->m_key, request->tries > 1,
                            loop_now(smps->loop));
        }
        complete(smps, request,
                 (struct smp_reply){NULL, status ? SMP_REFUSED : SMP_OK, status, smp->data});
    }
}

static void on_reply(void *context, const struct mad *mad)
{
    struct smps *smps = context;
    const struct umad_hdr *header = mad->bytes;
    /* The kernel owns the TID's upper half (ib_umad_write, in core/user_mad.c). */
    uint32_t tid = (uint32_t)be64toh(header->tid);

    if (header->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED)
        return;
    outstanding_end(&smps->sweep_smps, tid);
    outstanding_end(&smps->election_smps, tid);
    take_reply(smps, mad, tid);
    pump(smps);
}

static void finish_rehearsed(struct smps *smps)
{
    struct request *request;

    for (unsigned left = smps->settings->smp_window; left; left--) {
        DL_SEARCH_SCALAR(smps->in_flight, request, rehearsed, true);
        if (!request)
            return;
        complete(smps, request,
                 (struct smp_reply){.data = is_directed(request)
                                                ? request->query.data
                                                : request->query.congestion.payload});
    }
    timer_start_within(&smps->deadline, 0);
}

static struct request *find_overdue(const struct smps *smps, millis now)
{
    struct request *request;

    DL_FOREACH(smps->in_flight, request)
        if (now >= request->sent_at + timeout_of(smps, request))
            return request;
    return NULL;
}

static void prune(struct smps *smps, struct outstanding *outstanding, millis now)
{
    millis next = outstanding_prune(outstanding, now);

    if (next != NEVER)
        timer_start_within(&smps->deadline, next);
}

static void on_deadline(void *context)
{
    struct smps *smps = context;
    millis now = loop_now(smps->loop);
    struct request *request;

    if (smps->witness)
        finish_rehearsed(smps);
    while ((request = find_overdue(smps, now)))
        on_silence(smps, request);
    DL_FOREACH(smps->in_flight, request) {
        if (now >= request->sent_at + slot_time(smps))
            release_slot(smps, request);
        millis wait = request->holds_slot ? slot_time(smps) : timeout_of(smps, request);
        timer_start_within(&smps->deadline, request->sent_at + wait - now);
    }
    prune(smps, &smps->sweep_smps, now);
    prune(smps, &smps->election_smps, now);
    pump(smps);
}

static bool is_poll_waiting(const struct smps *smps, const struct smp_query *poll)
{
    const struct request *request;

    DL_FOREACH(smps->urgent, request)
        if (request->query.node == poll->node && request->query.done == poll->done &&
            request->query.context == poll->context)
            return true;
    return false;
}

void smp_send(struct smps *smps, const struct smp_query *query)
{
    if (query->flags & SMP_URGENT && query->flags & SMP_ONCE && is_poll_waiting(smps, query))
        return;
    struct request *request = NEW(struct request);
    request->query = *query;
    request->queued_at = loop_now(smps->loop);
    if (query->flags & SMP_URGENT) {
        DL_APPEND(smps->urgent, request);
        pump_urgent(smps);
        return;
    }
    HASH_FIND(hh, smps->queues, &query->node, sizeof(query->node), request->queue);
    if (!request->queue) {
        request->queue = NEW(struct node_queue);
        request->queue->node = query->node;
        HASH_ADD(hh, smps->queues, node, sizeof(query->node), request->queue);
    }
    DL_APPEND(request->queue->waiting, request);
    review_queue(smps, request->queue);
    pump(smps);
}

static void ignore_reply(void *context, const struct smp_reply *reply)
{
}

static void drop_requests(struct request **list, bool all, const void *context)
{
    struct request *request, *next;

    DL_FOREACH_SAFE(*list, request, next)
        if (all || request->query.context == context) {
            DL_DELETE(*list, request);
            free(request);
        }
}

static void drop_waiting(struct smps *smps, bool all, const void *context)
{
    struct node_queue *queue, *next;

    drop_requests(&smps->urgent, all, context);
    HASH_ITER(hh, smps->queues, queue, next) {
        drop_requests(&queue->waiting, all, context);
        move_queue(queue, NULL);
        review_queue(smps, queue);
    }
}

void smps_cancel(struct smps *smps, const void *context)
{
    struct request *request;

    /* Those in flight still fill their node's window until they land. */
    DL_FOREACH(smps->in_flight, request)
        if (request->query.context == context) {
            request->query.done = ignore_reply;
            request->query.context = NULL;
            request->query.flags |= SMP_ONCE;
        }
    drop_waiting(smps, false, context);
    timer_start_within(&smps->deadline, 0);
}

void smps_set_fence(struct smps *smps, bool (*may_write)(void *context), void *context)
{
    smps->may_write = may_write;
    smps->fence_context = context;
}

void smps_set_m_keys(struct smps *smps, const uint64_t *keys, size_t count, unsigned protection)
{
    smps->m_keys.silent = protection > 1;
    m_keys_set(&smps->m_keys, keys, count);
}

void smps_settle_m_key(struct smps *smps, uint64_t key)
{
    if (smps->m_keys.settled != key)
        m_keys_clear(&smps->m_keys);
    smps->m_keys.settled = key;
}

bool smps_are_rehearsed(const struct smps *smps)
{
    return smps->witness;
}

void smps_rehearse(struct smps *smps, smp_witness *witness, void *context)
{
    smps->witness = witness;
    smps->witness_context = context;
}

void smps_resume(struct smps *smps)
{
    while (smps->fenced)
        move_queue(smps->fenced, &smps->ready);
    pump(smps);
}

guid_list *smps_escaped(struct smps *smps)
{
    return &smps->escaped;
}

struct smp_counts smps_counts(const struct smps *smps)
{
    return smps->counts;
}

struct smps *smps_new(struct loop *loop, struct mad_port *port, const struct settings *settings)
{
    struct smps *smps = NEW(struct smps);

    *smps = (struct smps){loop, port, settings};
    timer_init(&smps->deadline, loop, on_deadline, smps);
    mad_port_listen(port, MAD_SMP_REPLY, on_reply, smps);
    return smps;
}

void smps_free(struct smps *smps)
{
    if (!smps)
        return;
    while (smps->in_flight) {
        smps->in_flight->query.done = ignore_reply;
        complete(smps, smps->in_flight, (struct smp_reply){0});
    }
    drop_waiting(smps, true, NULL);
    mad_port_listen(smps->port, MAD_SMP_REPLY, NULL, NULL);
    timer_stop(&smps->deadline);
    m_keys_clear(&smps->m_keys);
    free(smps->escaped.items);
    free(smps);
}
