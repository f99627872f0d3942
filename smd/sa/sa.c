/* Taking requests in, giving each its turn, and sending the replies. */
#include "fabric/prefix_routes.h"
#include "smd/sa/internal.h"
#include "smd/state/doubts.h"

enum {
    TURN_MS = 4, /* then the loop gets to answer SMInfo */
    REQUESTS_EACH_TURN = 1024,
    ABANDONED_AFTER_MS = 5000, /* no client waits that long */
    MOST_HELD = 16384,
    TABLE_RETRIES = 3,
};

struct transaction {
    uint8_t tid[8], requester[8];
};

struct held_reply {
    struct transaction transaction;
    ib_mad_addr_t address;
    uint8_t *bytes;
    millis since;
    UT_hash_handle hh;
};

struct sa_job {
    struct sa *sa; /* NULL once nobody wants the answer */
    struct sa_view *view;
    struct sa_request *request;
    struct sa_query query;
    size_t size;
    millis since;
};

static void forget_view(struct sa *sa)
{
    view_unref(sa->view);
    sa->view = NULL;
}

struct sa_view *sa_view(struct sa *sa)
{
    const struct subnet *subnet = state_subnet(sa->parts.state);
    struct blob *coming_pkeys = state_coming_pkeys(sa->parts.state);
    struct blob *prefix_routes = sa->parts.settings->prefix_routes.content;

    if (sa->view &&
        (sa->view->coming_pkeys != coming_pkeys || sa->view->prefix_routes != prefix_routes))
        forget_view(sa);
    if (!sa->view && subnet) {
        sa->view = view_new(subnet, policy_current(sa->parts.policy), coming_pkeys);
        sa->view->paths_before = sa->counts[SA_PATHS];
        sa->view->prefix_routes = blob_ref(prefix_routes);
        sa->view->first_router = prefix_routes ? topology_first_router(subnet->topology) : NULL;
    }
    return sa->view;
}

/* Takes over `bytes`. */
static void send_reply(struct sa *sa, const ib_mad_addr_t *to, uint8_t *bytes, size_t size)
{
    bool is_table = ((const struct umad_sa_packet *)bytes)->rmpp_hdr.rmpp_rtime_flags;
    bool sent = mad_port_send(sa->parts.port, to, bytes, size, 0, is_table ? TABLE_RETRIES : 0);

    sa->counts[sent ? SA_ANSWERED : SA_UNDELIVERED]++;
    free(bytes);
}

/* Barriers pass in the order in which they were set. */
static void on_replicated(void *context, bool passed)
{
    struct sa *sa = context;
    struct held_reply *held = sa->held;

    HASH_DEL(sa->held, held);
    if (passed)
        send_reply(sa, &held->address, held->bytes, MAD_SIZE);
    else
        free(held->bytes);
    free(held);
}

/* A change is acknowledged only once it would survive this member. So is a request that changes
 * nothing, while what it repeats may still be on its way. */
static void answer_change(struct sa *sa, struct sa_query *query)
{
    const struct registrations *registrations = registry_read(sa->parts.registry);
    struct transaction transaction;
    uint64_t writes = registrations->writes;
    struct held_reply *held;

    write64(transaction.tid, query->request->mad_hdr.tid);
    write64(transaction.requester, query->requester->guid);
    HASH_FIND(hh, sa->held, &transaction, sizeof(transaction), held);
    if (held || HASH_COUNT(sa->held) >= MOST_HELD) {
        sa->counts[SA_OVERLOAD] += !held;
        return;
    }
    size_t size = sa_query_answer(query);
    if (writes == registrations->writes && !sa->held) {
        send_reply(sa, query->address, query->reply, size);
        return;
    }
    held = xmemdup(
        &(struct held_reply){transaction, *query->address, query->reply, loop_now(sa->parts.loop)},
        sizeof(*held));
    HASH_ADD(hh, sa->held, transaction, sizeof(transaction), held);
    replica_barrier(sa->parts.replica, STORED, on_replicated, sa);
}

static void run_job(void *context)
{
    struct sa_job *job = context;

    job->size = sa_query_answer(&job->query);
}

static void on_job_done(void *context)
{
    struct sa_job *job = context;

    if (job->sa) {
        job->sa->job = NULL;
        timer_start_within(&job->sa->work, 0);
        send_reply(job->sa, &job->request->address, job->query.reply, job->size);
    } else {
        free(job->query.reply);
    }
    view_unref(job->view);
    free(job->request);
    free(job);
}

static void start_job(struct sa *sa, struct sa_request *request, const struct sa_query *query)
{
    sa->job = NEW(struct sa_job);
    *sa->job = (struct sa_job){sa, sa->view, request, *query, .since = loop_now(sa->parts.loop)};
    sa->job->query.sa = NULL;
    sa->view->references++;
    loop_offload(sa->parts.loop, run_job, on_job_done, sa->job);
}

/* Takes over the request. Wide ones go to one worker in turn, and hold up no other kind. */
static void handle(struct sa *sa, struct sa_request *request, bool has_waited_for_worker)
{
    unsigned method = ((const struct umad_hdr *)request->bytes)->method;
    struct sa_query query;

    if (request->received + ABANDONED_AFTER_MS < sa->last_progress) {
        sa->counts[SA_OVERLOAD]++;
    } else if (!sa_query_start(&query, sa, request)) {
        sa->counts[SA_UNKNOWN_SENDER]++;
    } else if (method == UMAD_METHOD_SET || method == UMAD_SA_METHOD_DELETE) {
        answer_change(sa, &query);
    } else if (!sa_query_is_wide(&query)) {
        size_t size = sa_query_answer(&query);

        send_reply(sa, &request->address, query.reply, size);
    } else {
        if (has_waited_for_worker)
            start_job(sa, request, &query);
        else if (!sa_queue_push(&sa->wide_requests,
                                sa_line_of(query.view->subnet, query.requester, query.address),
                                request))
            sa->counts[SA_OVERLOAD]++;
        return;
    }
    free(request);
}

/* Only a view that is much asked repays an index. While there are doubts a sweep is changing the
 * fabric: it needs the cores, and will replace the view. */
static void consider_index(struct sa *sa)
{
    struct sa_view *view = sa->view;

    if (view && !view->is_indexed &&
        sa->counts[SA_PATHS] - view->paths_before > routes_index_cost(view->routes) &&
        !doubts_any(sa->parts.replica))
        view_extend_index(view, sa->parts.loop);
}

static void work(void *context)
{
    struct sa *sa = context;
    millis began = sa->last_progress = loop_now(sa->parts.loop);

    consider_index(sa);
    for (unsigned done = 0; done < REQUESTS_EACH_TURN && sa->last_progress < began + TURN_MS;
         done++) {
        if (done % SA_LOOK_AHEAD == 0 && sa->view)
            sa_look_ahead(sa->view, &sa->requests);
        bool is_wide = !sa->job && sa->wide_requests.waiting;
        struct sa_request *request = sa_queue_pop(is_wide ? &sa->wide_requests : &sa->requests);

        if (!request)
            return;
        handle(sa, request, is_wide);
        sa->last_progress = loop_now(sa->parts.loop);
    }
    timer_start(&sa->work, 0);
}

/* Only a MultiPathRecord may need more than one packet. */
static bool is_well_formed(const struct mad *mad)
{
    const struct umad_hdr *header = mad->bytes;

    return mad->size >= SA_HEADER_SIZE && header->base_version == UMAD_BASE_VERSION &&
           (mad->size <= MAD_SIZE || header->method == UMAD_SA_METHOD_GET_MULTI) &&
           header->method != UMAD_METHOD_SEND && header->method != UMAD_METHOD_TRAP &&
           header->method != UMAD_METHOD_REPORT && header->method != UMAD_METHOD_TRAP_REPRESS;
}

static void enqueue(struct sa *sa, uint16_t line, const struct mad *mad)
{
    size_t room = mad->size > MAD_SIZE ? mad->size : MAD_SIZE;
    struct sa_request *request = xrealloc(NULL, 1, sizeof(*request) + room);

    *request = (struct sa_request){NULL, mad->address, loop_now(sa->parts.loop), mad->size};
    memcpy(request->bytes, mad->bytes, room);
    if (!timer_running(&sa->work)) {
        sa->last_progress = request->received;
        timer_start(&sa->work, 0);
    }
    if (!sa_queue_push(&sa->requests, line, request))
        sa->counts[SA_OVERLOAD]++;
}

static void on_mad(void *context, const struct mad *mad)
{
    struct sa *sa = context;
    const struct umad_sa_packet *packet = mad->bytes;
    const struct subnet *subnet = state_subnet(sa->parts.state);

    if (!sa->serving || !subnet)
        return;
    if (mad->error || packet->mad_hdr.method & UMAD_METHOD_RESP_MASK) {
        if (!mad->error)
            sa_reports_on_response(sa, mad);
        else if (packet->mad_hdr.method & UMAD_METHOD_RESP_MASK)
            sa->counts[SA_UNDELIVERED]++;
        return;
    }
    sa_queue_prefetch(&sa->requests, be16toh(mad->address.lid));
    const struct port *requester = sa_find_requester(sa, subnet, &mad->address);
    uint64_t key = read64(packet->sm_key);
    sa->counts[SA_RECEIVED]++;
    sa->counts[SA_PATHS] += packet->mad_hdr.attr_id == htobe16(UMAD_SA_ATTR_PATH_REC);
    if (!is_well_formed(mad))
        sa->counts[SA_MALFORMED]++;
    else if (!requester)
        sa->counts[SA_UNKNOWN_SENDER]++;
    else if (key && key != policy_current(sa->parts.policy)->sa_key)
        sa->counts[SA_WRONG_KEY]++;
    else
        enqueue(sa, sa_line_of(subnet, requester, &mad->address), mad);
}

static void on_subnet(void *context, const struct subnet *before, const struct subnet *after)
{
    struct sa *sa = context;

    forget_view(sa);
    sa->upkeep.review_due = true;
    if (sa->serving && before && after)
        sa_announce_changes(sa, before, after);
}

static void on_policy(void *context, const struct policy *before, const struct policy *after)
{
    struct sa *sa = context;

    forget_view(sa);
    if (sa->serving)
        sa_upkeep_presets(sa, before, after);
}

struct sa *sa_new(const struct sa_parts *parts)
{
    struct sa *sa = NEW(struct sa);

    sa->parts = *parts;
    timer_init(&sa->work, parts->loop, work, sa);
    sa_reports_init(sa);
    sa_upkeep_init(sa);
    state_watch(parts->state, on_subnet, sa);
    policy_watch(parts->policy, on_policy, sa);
    mad_port_listen(parts->port, MAD_SA, on_mad, sa);
    return sa;
}

static void drop_held_replies(struct sa *sa)
{
    struct held_reply *all = sa->held;

    HASH_CLEAR(hh, sa->held);
    EACH_ENTRY(held, all) {
        free(held->bytes);
        free(held);
    }
}

/* Clients ask again, and whoever serves by then answers. */
static void drop_work(struct sa *sa)
{
    timer_stop(&sa->work);
    sa_queue_drain(&sa->requests);
    sa_queue_drain(&sa->wide_requests);
    if (sa->job)
        sa->job->sa = NULL;
    sa->job = NULL;
    replica_cancel_barriers(sa->parts.replica, sa);
    drop_held_replies(sa);
    sa_upkeep_stop(sa);
    sa_reports_drop(sa);
    forget_view(sa);
}

void sa_free(struct sa *sa)
{
    if (!sa)
        return;
    drop_work(sa);
    mad_port_listen(sa->parts.port, MAD_SA, NULL, NULL);
    sa_queue_clear(&sa->requests);
    sa_queue_clear(&sa->wide_requests);
    guid_map_clear(&sa->refusals.told);
    free(sa->refusals.latest.items);
    free(sa);
}

void sa_serve(struct sa *sa, bool serving)
{
    sa->serving = serving;
    if (serving) {
        sa_reports_resume(sa);
        sa_upkeep_start(sa);
    } else {
        drop_work(sa);
    }
}

millis sa_waiting(const struct sa *sa)
{
    millis now = loop_now(sa->parts.loop), since = sa->requests.waiting ? sa->last_progress : now;

    if (sa->job && sa->job->since < since)
        since = sa->job->since;
    if (sa->held && sa->held->since < since)
        since = sa->held->since;
    return now - since;
}
