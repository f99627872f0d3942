#include "election/rivals.h"

#include <sys/param.h>

enum {
    /* Time alone is not proof, since this member may be the one that stalled. */
    MISSES_TO_GIVE_UP = 8,
    MISSES_TO_CONFIRM = 2,
    /* In poll intervals: a longer gap between events is a stall of this member's own. */
    LONGEST_GAP = 2,
    /* A frozen process queues what it is sent, so it is asked less and less often. */
    SLOWEST_POLL_MS = 10000,
};

struct rival *election_rival(const struct election *election, uint64_t guid)
{
    EACH(rival, election->rivals)
        if (rival->guid == guid)
            return rival;
    return NULL;
}

static void start_asking(struct election *election, struct rival *rival, unsigned misses_allowed)
{
    rival->contact = CONTACT_UNKNOWN;
    rival->misses = rival->checks_left = 0;
    rival->misses_allowed = misses_allowed;
    rival->heard_at = election->now;
    rival->next_poll = 0;
}

static struct rival *find_or_add(struct election *election, uint64_t guid)
{
    if (!election_rival(election, guid))
        PUSH(election->rivals, (struct rival){.guid = guid, .contact = CONTACT_GONE});
    return election_rival(election, guid);
}

static void mark_answering(struct election *election, struct rival *rival, millis as_of)
{
    if (rival->contact != CONTACT_ANSWERING) {
        rival->found_at = election->now;
        rival->next_poll = MIN(rival->next_poll, election->now + election->timing.poll);
    }
    rival->contact = CONTACT_ANSWERING;
    rival->heard_at = as_of;
    rival->awaited = as_of < election->asked_at;
    rival->misses = rival->checks_left = 0;
    rival->missed_since = rival->port_answers = 0;
    rival->cut_off = false;
}

void rivals_assume(struct election *election, uint64_t guid, enum sm_state state)
{
    struct rival *rival = find_or_add(election, guid);

    mark_answering(election, rival, election->now + 1);
    rival->state = state;
    rival->wrong_key = false;
}

void rivals_ask_afresh(struct election *election)
{
    election->asked_at = election->now;
    EACH(rival, election->rivals) {
        /* One that was restarted sent its trap to no master, and may have no stream. */
        if (rival->contact == CONTACT_GONE && rival->gone_at && rival->gone_at < election->now)
            rival->checks_left = MISSES_TO_CONFIRM;
        rival->awaited = rival->contact == CONTACT_ANSWERING;
        if (rival->awaited || rival->checks_left)
            rival->next_poll = 0;
    }
}

void rivals_advance_to(struct election *election, millis now)
{
    bool has_stalled = now > election->now + LONGEST_GAP * election->timing.poll;

    election->now = now;
    if (!has_stalled)
        return;
    election->awake_since = now;
    rivals_ask_afresh(election);
}

/* Others have been waiting on the same SM, and one of them may have acted a moment sooner. */
static void give_up(struct election *election, struct rival *rival, enum contact contact)
{
    bool was_awaited = rival->contact == CONTACT_UNKNOWN || rival->contact == CONTACT_ANSWERING;

    rival->contact = contact;
    if (was_awaited)
        rivals_ask_afresh(election);
}

static void on_miss(const struct election *election, struct rival *rival, millis sent_at)
{
    if (!rival->missed_since || sent_at < rival->missed_since)
        rival->missed_since = sent_at;
    rival->misses++;
    rival->checks_left -= rival->checks_left && sent_at >= election->asked_at;
}

/* Any SM that has not been watched for a whole lease could be a master that still holds one. */
static bool has_outlasted_lease(const struct election *election, const struct rival *rival)
{
    bool is_new = rival->contact == CONTACT_UNKNOWN && rival->misses_allowed == MISSES_TO_GIVE_UP;
    millis watched_since = MAX(election->awake_since, is_new ? rival->heard_at : 0);

    return election->now >= watched_since + election->timing.lease;
}

static void give_up_if_silent(struct election *election, struct rival *rival)
{
    if (!has_outlasted_lease(election, rival))
        return;
    if (rival->contact == CONTACT_UNKNOWN && rival->misses >= rival->misses_allowed) {
        give_up(election, rival, CONTACT_SILENT);
    } else if (rival->contact == CONTACT_ANSWERING && rival->misses >= MISSES_TO_GIVE_UP &&
               election->now >= rival->missed_since + election->timing.takeover) {
        give_up(election, rival, CONTACT_SILENT);
        rival->cut_off = rival->state == SM_MASTER && rival->port_answers < rival->misses / 2;
    }
}

static void on_sighting(struct election *election, struct rival *rival, bool ask_again)
{
    if (rival->contact == CONTACT_GONE)
        start_asking(election, rival, MISSES_TO_GIVE_UP);
    else if (rival->contact == CONTACT_SILENT && ask_again)
        start_asking(election, rival, MISSES_TO_CONFIRM);
}

void rivals_observe(struct election *election, const struct election_event *event)
{
    struct rival *rival =
        event->guid && event->guid != election->guid ? find_or_add(election, event->guid) : NULL;
    bool is_news = rival && event->sent_at >= rival->heard_at;

    switch (rival ? event->kind : EVENT_TICK) {
    case EVENT_SM_SEEN:
        on_sighting(election, rival, event->good);
        break;
    case EVENT_SM_UNSEEN:
        /* If it comes back, it may have been master of the other side. */
        rival->gone_at = rival->checks_left = 0;
        if (rival->contact != CONTACT_ANSWERING)
            give_up(election, rival, CONTACT_GONE);
        rival->cut_off = false;
        break;
    case EVENT_SM_MUTE:
        rival->port_answers += is_news;
        if (event->sent_at > rival->gone_at)
            on_sighting(election, rival, false);
        break;
    case EVENT_SM_GONE:
        if (is_news) {
            on_miss(election, rival, event->sent_at);
            rival->gone_at = election->now;
            rival->checks_left = 0;
            give_up(election, rival, CONTACT_GONE);
        }
        break;
    case EVENT_STANDING:
        rival->standing = event->standing;
        break;
    case EVENT_HINT:
        rival->next_poll = 0;
        break;
    case EVENT_ANSWER:
        if (is_news) {
            mark_answering(election, rival, event->sent_at);
            rival->priority = event->priority;
            rival->state = event->state;
            rival->wrong_key = !event->good;
        }
        break;
    case EVENT_MISS:
        if (is_news)
            on_miss(election, rival, event->sent_at);
        break;
    default:
        break;
    }
    EACH(other, election->rivals)
        give_up_if_silent(election, other);
}

static millis poll_interval(const struct election *election, const struct rival *rival)
{
    millis quiet = election->now - MIN(rival->heard_at, election->now);

    if (rival->contact == CONTACT_GONE)
        return rival->checks_left ? election->timing.poll / 2 : NEVER - election->now;
    if (rival->contact == CONTACT_SILENT)
        return MIN(MAX(quiet / 2, election->timing.takeover), SLOWEST_POLL_MS);
    /* More tries before the deadline, so that lost packets do not add up to a false death. */
    if (rival->contact == CONTACT_UNKNOWN || quiet >= 2 * election->timing.poll)
        return election->timing.poll / 2;
    return election->timing.poll;
}

void rivals_poll_due(struct election *election, election_actions *actions)
{
    EACH(rival, election->rivals) {
        if (election->now < rival->next_poll)
            continue;
        rival->next_poll = election->now + poll_interval(election, rival);
        PUSH(*actions,
             (struct election_action){ACTION_POLL, .guid = rival->guid, .misses = rival->misses});
    }
}

bool rivals_any_unknown(const struct election *election)
{
    EACH(rival, election->rivals)
        if (rival->contact == CONTACT_UNKNOWN)
            return true;
    return false;
}

bool rivals_all_heard(const struct election *election, millis since)
{
    EACH(rival, election->rivals)
        if (rival->checks_left ||
            (rival_counts(rival) && (rival->awaited || rival->heard_at < since)))
            return false;
    return !rivals_any_unknown(election);
}

bool rivals_any_lost(const struct election *election, millis since)
{
    EACH(rival, election->rivals)
        if (rival->contact != CONTACT_ANSWERING && rival->found_at &&
            rival->missed_since + election->timing.takeover >= since)
            return true;
    return false;
}
