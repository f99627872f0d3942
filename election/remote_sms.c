#include "election/remote_sms.h"

#include <sys/param.h>

#include "election/timers.h"

enum {
    /* Time alone is not proof, since this member may be the one that stalled. */
    MISSES_TO_GIVE_UP = 8,
    MISSES_TO_CONFIRM = 2,
    /* A frozen process queues what it is sent, so it is asked less and less often. */
    SLOWEST_POLL_MS = 10000,
};

struct remote_sm *election_remote_sm(const struct election *election, uint64_t guid)
{
    EACH(remote, election->remote_sms)
        if (remote->guid == guid)
            return remote;
    return NULL;
}

static void start_asking(struct election *election, struct remote_sm *remote,
                         unsigned misses_allowed)
{
    remote->contact = CONTACT_UNKNOWN;
    remote->misses = remote->checks_left = 0;
    remote->misses_allowed = misses_allowed;
    remote->heard_at = election->now;
    remote->next_poll = 0;
}

static struct remote_sm *find_or_add(struct election *election, uint64_t guid)
{
    if (!election_remote_sm(election, guid))
        PUSH(election->remote_sms, (struct remote_sm){.guid = guid, .contact = CONTACT_GONE});
    return election_remote_sm(election, guid);
}

static void mark_answering(struct election *election, struct remote_sm *remote, millis as_of)
{
    if (remote->contact != CONTACT_ANSWERING) {
        remote->found_at = election->now;
        remote->next_poll = MIN(remote->next_poll, election->now + election->timing.poll);
    }
    remote->contact = CONTACT_ANSWERING;
    remote->heard_at = as_of;
    remote->awaited = as_of < election->asked_at;
    remote->misses = remote->checks_left = 0;
    remote->missed_since = remote->port_answers = 0;
    remote->cut_off = false;
}

void remote_sms_note_handover(struct election *election, uint64_t guid)
{
    struct remote_sm *remote = find_or_add(election, guid);

    mark_answering(election, remote, election->now);
    remote->handed_over_at = election->now;
    remote->state = SM_STANDBY;
    remote->wrong_key = false;
}

void remote_sms_ask_afresh(struct election *election)
{
    election->asked_at = election->now;
    EACH(remote, election->remote_sms) {
        /* One that was restarted sent its trap to no master, and may have no stream. */
        if (remote->contact == CONTACT_GONE && remote->gone_at && remote->gone_at < election->now)
            remote->checks_left = MISSES_TO_CONFIRM;
        remote->awaited = remote->contact == CONTACT_ANSWERING;
        if (remote->awaited || remote->checks_left)
            remote->next_poll = 0;
    }
}

/* One that was silent until just now claims nothing yet, even if it has woken since. */
void remote_sms_ask_everyone(struct election *election)
{
    remote_sms_ask_afresh(election);
    EACH(remote, election->remote_sms)
        if (remote->contact == CONTACT_SILENT &&
            election->now >= remote->given_up_at + SETTLING_POLLS * election->timing.poll)
            start_asking(election, remote, MISSES_TO_CONFIRM);
}

void remote_sms_advance_to(struct election *election, millis now)
{
    bool has_stalled = now > election->now + LONGEST_GAP * election->timing.poll;

    election->now = now;
    if (!has_stalled)
        return;
    election->awake_since = now;
    remote_sms_ask_afresh(election);
}

/* Others have been waiting on the same SM, and one of them may have acted a moment sooner. */
static void give_up(struct election *election, struct remote_sm *remote, enum contact contact)
{
    bool was_awaited = remote->contact == CONTACT_UNKNOWN || remote->contact == CONTACT_ANSWERING;

    remote->contact = contact;
    remote->given_up_at = election->now;
    if (was_awaited)
        remote_sms_ask_afresh(election);
}

static void on_miss(const struct election *election, struct remote_sm *remote, millis sent_at)
{
    if (!remote->missed_since || sent_at < remote->missed_since)
        remote->missed_since = sent_at;
    remote->misses++;
    remote->checks_left -= remote->checks_left && sent_at >= election->asked_at;
}

/* Any SM that has not been watched for a whole lease could be a master that still holds one. */
static bool has_outlasted_lease(const struct election *election, const struct remote_sm *remote)
{
    bool is_new = remote->contact == CONTACT_UNKNOWN && remote->misses_allowed == MISSES_TO_GIVE_UP;
    millis watched_since = MAX(election->awake_since, is_new ? remote->heard_at : 0);

    return election->now >= watched_since + LEASE_WITHIN(election->timing.takeover);
}

static void give_up_if_silent(struct election *election, struct remote_sm *remote)
{
    if (!has_outlasted_lease(election, remote))
        return;
    if (remote->contact == CONTACT_UNKNOWN && remote->misses >= remote->misses_allowed) {
        give_up(election, remote, CONTACT_SILENT);
    } else if (remote->contact == CONTACT_ANSWERING && remote->misses >= MISSES_TO_GIVE_UP &&
               election->now >= remote->missed_since + election->timing.takeover) {
        give_up(election, remote, CONTACT_SILENT);
        remote->cut_off = remote->state == SM_MASTER && remote->port_answers < remote->misses / 2;
    }
}

static void on_sighting(struct election *election, struct remote_sm *remote, bool ask_again)
{
    if (remote->contact == CONTACT_GONE)
        start_asking(election, remote, MISSES_TO_GIVE_UP);
    else if (remote->contact == CONTACT_SILENT && ask_again)
        start_asking(election, remote, MISSES_TO_CONFIRM);
}

void remote_sms_observe(struct election *election, const struct election_event *event)
{
    struct remote_sm *remote =
        event->guid && event->guid != election->guid ? find_or_add(election, event->guid) : NULL;
    bool is_news = remote && event->sent_at >= remote->heard_at;

    switch (remote ? event->kind : EVENT_TICK) {
    case EVENT_SM_SEEN:
        on_sighting(election, remote, event->good);
        break;
    case EVENT_SM_UNSEEN:
        /* If it comes back, it may have been master of the other side. */
        remote->gone_at = remote->checks_left = 0;
        if (remote->contact != CONTACT_ANSWERING)
            give_up(election, remote, CONTACT_GONE);
        remote->cut_off = false;
        break;
    case EVENT_SM_MUTE:
        remote->port_answers += is_news;
        if (event->sent_at > remote->gone_at)
            on_sighting(election, remote, false);
        break;
    case EVENT_SM_GONE:
        if (is_news) {
            on_miss(election, remote, event->sent_at);
            remote->gone_at = election->now;
            remote->checks_left = 0;
            give_up(election, remote, CONTACT_GONE);
        }
        break;
    case EVENT_STANDING:
        remote->standing = event->standing;
        break;
    case EVENT_HINT:
        remote->next_poll = 0;
        break;
    case EVENT_ANSWER:
        /* The clock cannot tell whether a poll left just before a HANDOVER came, or just after. */
        if (is_news && (event->state != SM_MASTER || event->sent_at > remote->handed_over_at)) {
            mark_answering(election, remote, event->sent_at);
            remote->priority = event->priority;
            remote->state = event->state;
            remote->wrong_key = !event->good;
        }
        break;
    case EVENT_MISS:
        if (is_news)
            on_miss(election, remote, event->sent_at);
        break;
    default:
        break;
    }
    EACH(other, election->remote_sms)
        give_up_if_silent(election, other);
}

static millis poll_interval(const struct election *election, const struct remote_sm *remote)
{
    millis quiet = election->now - MIN(remote->heard_at, election->now);

    if (remote->contact == CONTACT_GONE)
        return remote->checks_left ? election->timing.poll / 2 : NEVER - election->now;
    if (remote->contact == CONTACT_SILENT)
        return MIN(MAX(quiet / 2, election->timing.takeover), SLOWEST_POLL_MS);
    /* More tries before the deadline, so that lost packets do not add up to a false death. */
    if (remote->contact == CONTACT_UNKNOWN || quiet >= 2 * election->timing.poll)
        return election->timing.poll / 2;
    return election->timing.poll;
}

void remote_sms_poll_due(struct election *election, election_actions *actions)
{
    EACH(remote, election->remote_sms) {
        if (election->now < remote->next_poll)
            continue;
        remote->next_poll = election->now + poll_interval(election, remote);
        PUSH(*actions,
             (struct election_action){ACTION_POLL, .guid = remote->guid, .misses = remote->misses});
    }
}

bool remote_sms_any_unknown(const struct election *election)
{
    EACH(remote, election->remote_sms)
        if (remote->contact == CONTACT_UNKNOWN)
            return true;
    return false;
}

bool remote_sms_all_heard(const struct election *election, millis since)
{
    EACH(remote, election->remote_sms)
        if (remote->checks_left ||
            (remote_sm_counts(remote) && (remote->awaited || remote->heard_at < since)))
            return false;
    return !remote_sms_any_unknown(election);
}

bool remote_sms_any_lost(const struct election *election, millis since)
{
    EACH(remote, election->remote_sms)
        if (remote->contact != CONTACT_ANSWERING && remote->found_at &&
            remote->missed_since + election->timing.takeover >= since)
            return true;
    return false;
}
