#include "smd/state/audit_trail.h"

#include <sys/param.h>

#include "base/log.h"
#include "smd/state/records.h"
#include "sync/peers.h"

enum {
    OFFER_INTERVAL_MS = 100,
    OFFERED_AT_ONCE = 32,
    MOST_WAITING = 5000, /* in each section, on a member that has no master to give them to */
    ROUND_MS = 60000,
    REFUSALS_IN_FULL = 10, /* of one caller, in a round */
    CALLERS_TOLD_APART = 32,
    LONGEST_REQUEST_MS = 3600000,
};

struct waiting {
    uint64_t delivery;
    unsigned section;
};

/* One caller's refusals in this round. */
struct tally {
    Smd__AuditEntry *latest;
    unsigned count;
};

typedef VECTOR(struct tally) tally_list;

struct audit_trail {
    struct loop *loop;
    struct replica *replica;
    const struct settings *settings;
    struct audit_pages pages;
    struct stamp loaded_under;
    uint64_t last_number, last_delivery;
    VECTOR(struct waiting) waiting; /* oldest first */
    unsigned waiting_in[AUDIT_SECTIONS], lost;
    tally_list refusals, strangers;
    struct timer offer, round;
};

/* Members start at different places within the millisecond, so that their numbers differ. */
uint64_t audit_next_number(struct audit_trail *trail)
{
    uint64_t first =
        loop_wall_clock(trail->loop) * AUDIT_NUMBERS_EACH_MS + replica_id(trail->replica) % 499;
    bool is_same_moment = trail->last_number - first < (uint64_t)100 * AUDIT_NUMBERS_EACH_MS;

    return trail->last_number = is_same_moment ? trail->last_number + 1 : first;
}

/* The master's side. */

static struct record_key open_key(const Smd__AuditEntry *entry)
{
    return record_named(RECORD_AUDIT_OPEN, "%.64s/%" PRIx64, entry->member, entry->number);
}

void audit_begin(struct audit_trail *trail, const Smd__AuditEntry *entry)
{
    record_put(trail->replica, open_key(entry), &entry->base);
}

static void file(struct audit_trail *trail, const Smd__AuditEntry *entry)
{
    struct stamp stamp = replica_stamp(trail->replica);
    Smd__AuditEntry filed = *entry;

    if (stamp.epoch != trail->loaded_under.epoch || stamp.began != trail->loaded_under.began)
        audit_pages_load(&trail->pages);
    trail->loaded_under = stamp;
    filed.delivery = 0;
    record_delete(trail->replica, open_key(entry));
    audit_pages_add(&trail->pages, &filed, (size_t)trail->settings->audit_mib << 20);
}

static void file_if_abandoned(void *context, const char *key, const void *message)
{
    struct audit_trail *trail = context;
    const Smd__AuditEntry *entry = message;

    if (entry->number / AUDIT_NUMBERS_EACH_MS + LONGEST_REQUEST_MS < loop_wall_clock(trail->loop))
        file(trail, entry);
}

static uint64_t taken_from(const struct audit_trail *trail, uint64_t member)
{
    Smd__AuditTaken *record = record_read(trail->replica, record_key(RECORD_AUDIT_TAKEN, member));
    uint64_t delivery = record ? record->delivery : 0;

    message_free(record);
    return delivery;
}

static void on_offered(void *context, uint64_t from, const ProtobufCMessage *body)
{
    struct audit_trail *trail = context;
    const Smd__AuditEntries *offer = (const Smd__AuditEntries *)body;
    Smd__AuditTaken taken = SMD__AUDIT_TAKEN__INIT;

    if (!replica_leads(trail->replica))
        return;
    taken.delivery = taken_from(trail, from);
    for (size_t i = 0; i < MIN(offer->n_entries, (size_t)OFFERED_AT_ONCE); i++)
        if (offer->entries[i]->delivery > taken.delivery) {
            taken.delivery = offer->entries[i]->delivery;
            file(trail, offer->entries[i]);
        }
    record_put(trail->replica, record_key(RECORD_AUDIT_TAKEN, from), &taken.base);
}

/* The side of any other member. */

static void forget_what_was_taken(struct audit_trail *trail)
{
    uint64_t taken = taken_from(trail, replica_id(trail->replica));
    size_t count = FIRST_NOT(each, trail->waiting, each->delivery <= taken);

    for (size_t i = 0; i < count; i++) {
        record_delete(trail->replica,
                      record_key(RECORD_AUDIT_WAITING, trail->waiting.items[i].delivery));
        trail->waiting_in[trail->waiting.items[i].section]--;
    }
    trail->waiting.count -= count;
    if (count)
        memmove(trail->waiting.items, trail->waiting.items + count,
                trail->waiting.count * sizeof(struct waiting));
}

/* A master that speaks version 1 keeps no trail, so the entries wait for one that does. */
static void offer_oldest(void *context)
{
    struct audit_trail *trail = context;
    struct replica *replica = trail->replica;
    Smd__AuditEntry *entries[OFFERED_AT_ONCE];
    Smd__AuditEntries offer = SMD__AUDIT_ENTRIES__INIT;

    forget_what_was_taken(trail);
    if (!trail->waiting.count)
        return;
    timer_start(&trail->offer, OFFER_INTERVAL_MS);
    if (!replica_leads(replica) && replica_peer(replica, replica_leader(replica)).version < 2)
        return;
    offer.entries = entries;
    for (size_t i = 0; i < trail->waiting.count && offer.n_entries < OFFERED_AT_ONCE; i++) {
        entries[offer.n_entries] = record_read(
            replica, record_key(RECORD_AUDIT_WAITING, trail->waiting.items[i].delivery));
        offer.n_entries += entries[offer.n_entries] != NULL;
    }
    if (replica_leads(replica))
        on_offered(trail, replica_id(replica), &offer.base);
    else
        replica_send_note(replica, replica_leader(replica), "audit", &offer.base);
    for (size_t i = 0; i < offer.n_entries; i++)
        message_free(entries[i]);
}

static void note_waiting(void *context, const char *key, const void *message)
{
    struct audit_trail *trail = context;
    const Smd__AuditEntry *entry = message;
    unsigned section = (unsigned)entry->section % AUDIT_SECTIONS;

    PUSH(trail->waiting, (struct waiting){entry->delivery, section});
    trail->waiting_in[section]++;
    trail->last_delivery = MAX(trail->last_delivery, entry->delivery);
    timer_start_within(&trail->offer, OFFER_INTERVAL_MS);
}

static void keep_for_master(struct audit_trail *trail, const Smd__AuditEntry *entry)
{
    uint64_t last = MAX(trail->last_delivery, taken_from(trail, replica_id(trail->replica)));
    Smd__AuditEntry kept = *entry;

    if (trail->waiting_in[entry->section] >= MOST_WAITING) {
        trail->lost++;
        return;
    }
    /* By the clock too, for a member that has lost its store. */
    kept.delivery = MAX(last + 1, loop_wall_clock(trail->loop) * AUDIT_NUMBERS_EACH_MS);
    record_put(trail->replica, record_key(RECORD_AUDIT_WAITING, kept.delivery), &kept.base);
    note_waiting(trail, NULL, &kept);
}

static void keep(struct audit_trail *trail, const Smd__AuditEntry *entry)
{
    (replica_leads(trail->replica) ? file : keep_for_master)(trail, entry);
}

/* A flood of refusals is counted, so that it costs the stream and the stores next to nothing. */

static struct tally *tally_of(tally_list *tallies, const Smd__AuditEntry *entry)
{
    for (size_t i = 0; i < MIN(tallies->count, (size_t)CALLERS_TOLD_APART); i++) {
        const Smd__AuditEntry *other = tallies->items[i].latest;

        if (strcmp(other->person, entry->person) == 0 &&
            strcmp(other->address, entry->address) == 0)
            return &tallies->items[i];
    }
    if (tallies->count <= CALLERS_TOLD_APART)
        PUSH(*tallies, (struct tally){0});
    return &tallies->items[tallies->count - 1];
}

static void count_refusal(struct audit_trail *trail, tally_list *tallies,
                          const Smd__AuditEntry *entry)
{
    struct tally *tally = tally_of(tallies, entry);

    message_free(tally->latest);
    tally->latest = message_copy(&entry->base);
    if (tally->count++ < REFUSALS_IN_FULL)
        keep(trail, entry);
}

static void close_tallies(struct audit_trail *trail, tally_list *tallies)
{
    EACH(tally, *tallies) {
        Smd__AuditEntry summary = *tally->latest;

        if (tally - tallies->items == CALLERS_TOLD_APART)
            summary.person = summary.address = "(several)";
        summary.repeats = tally->count - REFUSALS_IN_FULL - 1;
        if (tally->count > REFUSALS_IN_FULL)
            keep(trail, &summary);
        message_free(tally->latest);
    }
    free(tallies->items);
    *tallies = (tally_list){0};
}

void audit_finish(struct audit_trail *trail, const Smd__AuditEntry *entry)
{
    if (entry->section == SMD__AUDIT_ENTRY__SECTION__REFUSALS)
        count_refusal(trail, &trail->refusals, entry);
    else if (entry->section == SMD__AUDIT_ENTRY__SECTION__STRANGERS)
        count_refusal(trail, &trail->strangers, entry);
    else
        keep(trail, entry);
    /* It was begun, and then found to be beyond the caller's limits. */
    if (entry->result == SMD__AUDIT_ENTRY__RESULT__REFUSED)
        record_delete(trail->replica, open_key(entry));
}

static void end_round(void *context)
{
    struct audit_trail *trail = context;

    timer_start(&trail->round, ROUND_MS);
    close_tallies(trail, &trail->refusals);
    close_tallies(trail, &trail->strangers);
    if (replica_leads(trail->replica))
        record_each(trail->replica, RECORD_AUDIT_OPEN, file_if_abandoned, trail);
    if (trail->lost)
        log_warning("%u requests are missing from the audit trail: no master has taken the %d "
                    "before them",
                    trail->lost, MOST_WAITING);
    trail->lost = 0;
}

static int by_delivery(const void *left, const void *right)
{
    return COMPARE(((const struct waiting *)left)->delivery,
                   ((const struct waiting *)right)->delivery);
}

struct audit_trail *audit_trail_new(struct loop *loop, struct replica *replica,
                                    const struct settings *settings)
{
    struct audit_trail *trail = NEW(struct audit_trail);

    *trail = (struct audit_trail){loop, replica, settings, {replica}};
    timer_init(&trail->offer, loop, offer_oldest, trail);
    timer_init(&trail->round, loop, end_round, trail);
    timer_start(&trail->round, ROUND_MS);
    record_each(replica, RECORD_AUDIT_WAITING, note_waiting, trail);
    SORT(trail->waiting, by_delivery);
    replica_on_note(replica, "audit", &smd__audit_entries__descriptor, on_offered, trail);
    return trail;
}

void audit_trail_stop(struct audit_trail *trail)
{
    close_tallies(trail, &trail->refusals);
    close_tallies(trail, &trail->strangers);
}

void audit_trail_free(struct audit_trail *trail)
{
    if (!trail)
        return;
    timer_stop(&trail->offer);
    timer_stop(&trail->round);
    free(trail->waiting.items);
    free(trail);
}
