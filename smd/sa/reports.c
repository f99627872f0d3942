/* Telling subscribers what has happened. Notices wait in order, and each is turned into Reports
 * only when most earlier ones have left, so that a fabric-wide event costs bounded memory. Both are
 * mirrored until they are done with, so that the next master sends what this one could not. */
#include <sys/param.h>

#include <infiniband/umad_sm.h>
#include <utlist.h>

#include "proto/reports.pb-c.h"
#include "smd/sa/internal.h"
#include "smd/state/records.h"

enum {
    MOST_NOTICES = 65536,
    NOTICES_EACH_TURN = 16,
    MOST_UNSENT = 1024, /* beyond these, the next notice waits */
    /* Unacknowledged. The kernel has only KERNEL_SA_REQUESTS of them at any moment. */
    REPORTS_IN_FLIGHT = 256,
    IN_FLIGHT_TO_ONE_PORT = 4,
    ROOM_CHECK_MS = 50,
    RETRY_MS = 1000,
    /* Less, or the kernel would refuse the retry (Linux, is_duplicate in core/user_mad.c). */
    KERNEL_WAIT_MS = 900,
    TRIES = 10,
    STALE_AFTER_S = 60,
};

enum {
    TYPE_SUBNET_MANAGEMENT = 3,
    PRODUCER_CLASS_MANAGER = 4,
    SUBJECT_AT = 16,
    SMP_NOTICE_SIZE = 64
};

struct sa_report {
    struct sa_report *prev, *next;
    struct subscription to;
    uint8_t notice[NOTICE_SIZE];
    uint64_t number;
    uint32_t tid;
    uint16_t lid;
    unsigned tries;
    millis deadline;
};

static bool anyone_listens(struct sa *sa)
{
    return sa->serving && registry_read(sa->parts.registry)->subscriptions;
}

static void mirror_progress(struct sa *sa)
{
    Smd__ReportingRecord record = SMD__REPORTING_RECORD__INIT;

    record.epoch = replica_stamp(sa->parts.replica).epoch;
    record.time_s = loop_wall_clock(sa->parts.loop) / 1000;
    record_put(sa->parts.replica, record_only(RECORD_REPORTING), &record.base);
}

static void mirror_notice(struct sa *sa, const struct sa_notice *notice)
{
    Smd__NoticeRecord record = SMD__NOTICE_RECORD__INIT;

    record.notice = bytes_field(notice->bytes, NOTICE_SIZE);
    record.subject_prefix = notice->subject.prefix;
    record.subject_guid = notice->subject.guid;
    record.subject_lid = notice->subject_lid;
    record.pkeys = NEW_ARRAY(uint32_t, notice->pkeys.count);
    EACH(pkey, notice->pkeys)
        record.pkeys[record.n_pkeys++] = *pkey;
    record_put(sa->parts.replica, record_key(RECORD_NOTICE, notice->number), &record.base);
    free(record.pkeys);
    mirror_progress(sa);
}

static void mirror_report(struct sa *sa, const struct sa_report *report)
{
    Smd__ReportRecord record = SMD__REPORT_RECORD__INIT;

    record.notice = bytes_field(report->notice, NOTICE_SIZE);
    record.port = report->to.port;
    record.subscription = report->to.number;
    record.qpn = report->to.qpn;
    record_put(sa->parts.replica, record_key(RECORD_REPORT, report->number), &record.base);
}

static void end_report(struct sa *sa, struct sa_report *report)
{
    record_delete(sa->parts.replica, record_key(RECORD_REPORT, report->number));
    free(report);
}

static void queue_notice(struct sa_reports *reports, const struct sa_notice *notice)
{
    struct sa_notice *kept = xmemdup(notice, sizeof(*notice));

    DL_APPEND(reports->notices, kept);
    reports->notice_count++;
}

static struct sa_report *queue_report(struct sa_reports *reports, uint64_t number,
                                      const struct subscription *to, const uint8_t *notice)
{
    struct sa_report *report = NEW(struct sa_report);

    report->to = *to;
    report->number = number;
    report->tid = (uint32_t)number;
    memcpy(report->notice, notice, NOTICE_SIZE);
    DL_APPEND(reports->unsent, report);
    reports->unsent_count++;
    return report;
}

/* Takes over `notice->pkeys`. */
static void post(struct sa *sa, const struct subnet *subnet, const struct port *issuer,
                 struct sa_notice *notice)
{
    struct sa_reports *reports = &sa->reports;

    if (!issuer || reports->notice_count >= MOST_NOTICES) {
        sa->counts[SA_REPORTS_LOST]++;
        free(notice->pkeys.items);
        return;
    }
    set_field(notice->bytes, IB_NOTICE_ISSUER_LID_F, issuer->lid);
    gid_write(notice->bytes + SMP_NOTICE_SIZE, (struct gid){subnet->prefix, issuer->guid});
    notice->number = ++reports->last_number;
    mirror_notice(sa, notice);
    queue_notice(reports, notice);
    timer_start_within(&reports->timer, 0);
}

static void post_own(struct sa *sa, unsigned trap, struct sa_notice *notice)
{
    const struct subnet *subnet = state_subnet(sa->parts.state);

    set_field(notice->bytes, IB_NOTICE_IS_GENERIC_F, 1);
    set_field(notice->bytes, IB_NOTICE_TYPE_F, TYPE_SUBNET_MANAGEMENT);
    set_field(notice->bytes, IB_NOTICE_PRODUCER_F, PRODUCER_CLASS_MANAGER);
    set_field(notice->bytes, IB_NOTICE_TRAP_NUMBER_F, trap);
    gid_write(notice->bytes + SUBJECT_AT, notice->subject);
    post(sa, subnet, subnet ? topology_find_port(subnet->topology, sa->parts.port->guid) : NULL,
         notice);
}

static struct sa_notice notice_about(const struct subnet *subnet, const struct port *port,
                                     uint64_t guid)
{
    struct sa_notice notice = {.subject = {subnet->prefix, guid}, .subject_lid = port->lid};

    pkey_list_add_port(&notice.pkeys, subnet->topology, port);
    return notice;
}

void sa_announce_group(struct sa *sa, const struct group *group, bool created)
{
    struct sa_notice notice = {.subject = group->parameters.mgid};

    if (!anyone_listens(sa))
        return;
    PUSH(notice.pkeys, group->parameters.pkey | PKEY_FULL);
    post_own(sa, created ? UMAD_SM_MGID_CREATED_TRAP : UMAD_SM_MGID_DESTROYED_TRAP, &notice);
}

void sa_announce_port(struct sa *sa, const struct subnet *subnet, const struct port *port,
                      uint64_t guid, bool in_service)
{
    if (!anyone_listens(sa))
        return;
    struct sa_notice notice = notice_about(subnet, port, guid);
    post_own(sa, in_service ? UMAD_SM_GID_IN_SERVICE_TRAP : UMAD_SM_GID_OUT_OF_SERVICE_TRAP,
             &notice);
}

static bool is_in_service(const struct port *port)
{
    return port && port->lid && (!port->number || port->state == PORT_ACTIVE);
}

static void announce_those_only_in(struct sa *sa, const struct subnet *subnet,
                                   const struct subnet *other, bool in_service)
{
    for (size_t place = 0; place < subnet_port_count(subnet); place++) {
        const struct port *port = subnet_port_at(subnet, place);

        if (!is_in_service(port) || is_in_service(subnet_find_end(other, port->guid)))
            continue;
        sa_announce_port(sa, subnet, port, port->guid, in_service);
        EACH(alias, registry_holder(sa->parts.registry, port->guid)->aliases)
            sa_announce_port(sa, subnet, port, (*alias)->guid, in_service);
    }
}

void sa_announce_changes(struct sa *sa, const struct subnet *before, const struct subnet *after)
{
    if (!anyone_listens(sa))
        return;
    announce_those_only_in(sa, before, after, false);
    announce_those_only_in(sa, after, before, true);
}

void sa_forward_trap(struct sa *sa, const uint8_t *trap)
{
    const struct subnet *subnet = state_subnet(sa->parts.state);
    unsigned lid = field(trap, IB_NOTICE_ISSUER_LID_F);

    if (!subnet || !anyone_listens(sa))
        return;
    const struct port *issuer = lid ? subnet_end_by_lid(subnet, lid)
                                    : topology_find_port(subnet->topology, sa->parts.port->guid);
    if (!issuer)
        return;
    struct sa_notice notice = notice_about(subnet, issuer, issuer->guid);
    memcpy(notice.bytes, trap, SMP_NOTICE_SIZE);
    post(sa, subnet, issuer, &notice);
}

static void drop_first_notice(struct sa_reports *reports)
{
    struct sa_notice *notice = reports->notices;

    DL_DELETE(reports->notices, notice);
    reports->notice_count--;
    free(notice->pkeys.items);
    free(notice);
}

static void address_first_notice(struct sa *sa, const struct sa_view *view)
{
    const struct sa_notice *notice = sa->reports.notices;
    struct pkey_span pkeys = {notice->pkeys.items, notice->pkeys.count};

    EACH_ENTRY(holder, registry_read(sa->parts.registry)->holders)
        EACH(subscription, holder->subscriptions) {
            const struct port *port = subnet_find_end(view->subnet, holder->port);

            if (!port || !sa_subscription_wants(subscription, notice) ||
                (port->guid != notice->subject.guid && !view_reaches(view, port, pkeys)))
                continue;
            mirror_report(sa, queue_report(&sa->reports, ++sa->reports.last_number, subscription,
                                           notice->bytes));
        }
    record_delete(sa->parts.replica, record_key(RECORD_NOTICE, notice->number));
    drop_first_notice(&sa->reports);
}

static const struct subscription *find_subscription(struct sa *sa, uint64_t port, unsigned number,
                                                    uint32_t qpn)
{
    EACH(subscription, registry_holder(sa->parts.registry, port)->subscriptions)
        if (subscription->number == number && subscription->qpn == qpn)
            return subscription;
    return NULL;
}

/* A daemon that has died, or a host that has rebooted, never unsubscribes. */
static void give_up(struct sa *sa, const struct sa_view *view, const struct port *port,
                    const struct subscription *to)
{
    events_add(sa->parts.events, LEVEL_INFO, "sa",
               "ended a subscription of %s: its QP %u did not answer a Report, sent %u times",
               port_label(view->topology, port).text, to->qpn, TRIES);
    registry_drop_subscription(sa->parts.registry, to->port, to->number);
}

/* Takes over the report, which is in neither list. */
static void send_report(struct sa *sa, const struct sa_view *view, struct sa_report *report)
{
    const struct subscription *to = &report->to;
    const struct port *port = subnet_find_end(view->subnet, to->port);
    const struct port *own = topology_find_port(view->topology, sa->parts.port->guid);
    bool is_wanted = is_in_service(port) && find_subscription(sa, to->port, to->number, to->qpn);

    if (!is_wanted || report->tries++ == TRIES) {
        if (is_wanted)
            give_up(sa, view, port, to);
        sa->counts[SA_REPORTS_LOST]++;
        end_report(sa, report);
        return;
    }
    struct umad_sa_packet packet = {{UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                                     UMAD_METHOD_REPORT, .tid = htobe64(report->tid),
                                     .attr_id = htobe16(UMAD_ATTR_NOTICE)}};
    ib_mad_addr_t address = {.qpn = htobe32(to->qpn),
                             .qkey = htobe32(UMAD_QKEY),
                             .lid = htobe16(port->lid),
                             .sl = to->sl,
                             .grh_present = to->has_grh,
                             .hop_limit = to->has_grh,
                             .pkey_index =
                                 own ? port_full_pkey_index(view->topology, own, to->pkey) : 0};
    memcpy(address.gid, to->gid, GID_SIZE);
    memcpy(packet.data, report->notice, NOTICE_SIZE);
    report->lid = port->lid;
    report->deadline = loop_now(sa->parts.loop) + RETRY_MS;
    DL_APPEND(sa->reports.sent, report);
    sa->reports.in_flight++;
    mad_port_send_sa_request(sa->parts.port, &address, &packet, loop_now(sa->parts.loop),
                             KERNEL_WAIT_MS);
}

static struct sa_report *take(struct sa_report **list, struct sa_report *report)
{
    DL_DELETE(*list, report);
    return report;
}

static bool is_port_busy(const struct sa_reports *reports, uint64_t port)
{
    const struct sa_report *report;
    unsigned count = 0;

    DL_FOREACH(reports->sent, report)
        count += report->to.port == port;
    return count >= IN_FLIGHT_TO_ONE_PORT;
}

/* These go before retries, and past the Reports for a port that is behind, so that dead subscribers
 * do not keep the kernel's room from the others. */
static void send_first_tries(struct sa *sa, const struct sa_view *view, millis now)
{
    struct sa_reports *reports = &sa->reports;
    struct sa_report *report, *next;

    DL_FOREACH_SAFE(reports->unsent, report, next) {
        if (reports->in_flight >= REPORTS_IN_FLIGHT || !mad_port_has_sa_room(sa->parts.port, now))
            return;
        if (is_port_busy(reports, report->to.port))
            continue;
        reports->unsent_count--;
        send_report(sa, view, take(&reports->unsent, report));
    }
}

static void pump(void *context)
{
    struct sa *sa = context;
    struct sa_reports *reports = &sa->reports;
    const struct sa_view *view = sa_view(sa);
    millis now = loop_now(sa->parts.loop);

    mirror_progress(sa);
    if (!view) {
        timer_start(&reports->timer, RETRY_MS);
        return;
    }
    for (unsigned n = 0;
         n < NOTICES_EACH_TURN && reports->notices && reports->unsent_count < MOST_UNSENT; n++)
        address_first_notice(sa, view);
    send_first_tries(sa, view, now);
    while (reports->sent && reports->sent->deadline <= now &&
           mad_port_has_sa_room(sa->parts.port, now)) {
        reports->in_flight--;
        send_report(sa, view, take(&reports->sent, reports->sent));
    }
    if (reports->notices && reports->unsent_count < MOST_UNSENT)
        timer_start(&reports->timer, 0);
    else if (reports->unsent || (reports->sent && reports->sent->deadline <= now))
        timer_start(&reports->timer, ROOM_CHECK_MS);
    else if (reports->sent)
        timer_start(&reports->timer, reports->sent->deadline - now);
}

void sa_reports_on_response(struct sa *sa, const struct mad *mad)
{
    const struct umad_hdr *header = mad->bytes;
    struct sa_report *report = NULL;

    if (header->method == UMAD_METHOD_REPORT_RESP)
        DL_SEARCH_SCALAR(sa->reports.sent, report, tid, (uint32_t)be64toh(header->tid));
    if (!report || report->lid != be16toh(mad->address.lid))
        return;
    end_report(sa, take(&sa->reports.sent, report));
    sa->reports.in_flight--;
    sa->counts[SA_REPORTS]++;
    timer_start_within(&sa->reports.timer, 0);
}

void sa_reports_init(struct sa *sa)
{
    timer_init(&sa->reports.timer, sa->parts.loop, pump, sa);
}

static uint64_t resume_number(struct sa *sa, const char *key)
{
    uint64_t number = record_key_guid(key);

    sa->reports.last_number = MAX(sa->reports.last_number, number);
    return number;
}

static void resume_notice(void *context, const char *key, const void *message)
{
    const Smd__NoticeRecord *record = message;
    struct sa *sa = context;
    struct sa_notice notice = {.number = resume_number(sa, key),
                               .subject = {record->subject_prefix, record->subject_guid},
                               .subject_lid = (uint16_t)record->subject_lid};

    if (record->notice.len != NOTICE_SIZE) {
        replica_delete(sa->parts.replica, key);
        return;
    }
    memcpy(notice.bytes, record->notice.data, NOTICE_SIZE);
    for (size_t i = 0; i < record->n_pkeys; i++)
        PUSH(notice.pkeys, (uint16_t)record->pkeys[i]);
    queue_notice(&sa->reports, &notice);
}

static void resume_report(void *context, const char *key, const void *message)
{
    const Smd__ReportRecord *record = message;
    struct sa *sa = context;
    const struct subscription *to =
        find_subscription(sa, record->port, record->subscription, record->qpn);

    if (to && record->notice.len == NOTICE_SIZE)
        queue_report(&sa->reports, resume_number(sa, key), to, record->notice.data);
    else
        replica_delete(sa->parts.replica, key);
}

/* After a master that does not keep these records, or a long time without one, later news may have
 * overtaken them. */
static bool records_are_fresh(struct sa *sa)
{
    Smd__ReportingRecord *last = record_read(sa->parts.replica, record_only(RECORD_REPORTING));
    bool are_fresh = last && last->epoch + 1 >= replica_stamp(sa->parts.replica).epoch &&
                     last->time_s + STALE_AFTER_S > loop_wall_clock(sa->parts.loop) / 1000;

    message_free(last);
    return are_fresh;
}

#define BY_NUMBER(a, b) COMPARE((a)->number, (b)->number)

void sa_reports_resume(struct sa *sa)
{
    struct sa_reports *reports = &sa->reports;

    sa_reports_drop(sa);
    if (!records_are_fresh(sa)) {
        records_delete_all(sa->parts.replica, RECORD_NOTICE);
        records_delete_all(sa->parts.replica, RECORD_REPORT);
        return;
    }
    record_each(sa->parts.replica, RECORD_NOTICE, resume_notice, sa);
    record_each(sa->parts.replica, RECORD_REPORT, resume_report, sa);
    DL_SORT(reports->notices, BY_NUMBER);
    DL_SORT(reports->unsent, BY_NUMBER);
    timer_start(&reports->timer, 0);
}

void sa_reports_drop(struct sa *sa)
{
    struct sa_reports *reports = &sa->reports;

    timer_stop(&reports->timer);
    while (reports->notices)
        drop_first_notice(reports);
    DL_CONCAT(reports->unsent, reports->sent);
    while (reports->unsent)
        free(take(&reports->unsent, reports->unsent));
    reports->sent = NULL;
    reports->unsent_count = reports->in_flight = 0;
}
