#include "smd/state/damage.h"

#include <unistd.h>

#include "smd/state/origin.h"
#include "smd/state/records.h"
#include "sync/checksums.h"
#include "sync/peers.h"

enum { REVIEW_MS = 500, HEARSAY_MS = 4 * REVIEW_MS };

struct hearsay {
    uint64_t from;
    millis time;
    Smd__SetAside *store;
};

struct damage {
    struct replica *replica;
    struct events *events;
    const char *member_name;
    struct timer review;
    VECTOR(struct hearsay) heard;
};

static Smd__Damage *read_damage(const struct replica *replica)
{
    return record_read(replica, record_only(RECORD_DAMAGE));
}

static void write_damage(struct replica *replica, const Smd__Damage *record)
{
    struct blob *packed =
        record && (record->n_losses || record->unnamed) ? message_pack(&record->base) : NULL;

    replica_restore(replica, DAMAGE_KEY, packed);
    blob_unref(packed);
}

static bool matches(const Smd__Loss *loss, const struct blob *value)
{
    uint64_t checksum = value ? record_checksum(loss->key, value) : 0;

    return value && (checksum == loss->checksum || checksum == loss->found);
}

/* A type that this release does not know may grant anything. A version of the policy is not needed
 * if this member holds it, or a later one, among its heads. */
static bool is_vital(const Smd__Origin *own, const char *key)
{
    enum record_type type = record_type_of(key);

    if (type == RECORD_POLICY)
        return !origin_knows_policy(own, record_key_guid(key));
    return type == RECORD_TYPES ? !key_matches(key, "local/")
                                : record_rows[type].keeping == RECORD_VITAL;
}

bool damage_hides_policy(const struct replica *replica)
{
    Smd__Damage *record = read_damage(replica);

    if (!record)
        return false;
    Smd__Origin *own = origin_of_replica(replica);
    bool hides = record->unnamed;
    for (size_t i = 0; i < record->n_losses; i++)
        hides |= is_vital(own, record->losses[i]->key);
    message_free(own);
    message_free(record);
    return hides;
}

Smd__Damage *damage_losses(const struct damage *damage, bool *policy_is_hidden)
{
    *policy_is_hidden = damage_hides_policy(damage->replica);
    return read_damage(damage->replica);
}

void damage_accept(struct replica *replica)
{
    if (damage_hides_policy(replica))
        write_damage(replica, NULL);
}

static bool send_copy(struct replica *replica, uint64_t leader, const Smd__Loss *loss)
{
    const struct blob *value = replica_get(replica, loss->key);
    Smd__Change copy = SMD__CHANGE__INIT;

    if (key_matches(loss->key, "local/") || !matches(loss, value))
        return false;
    copy.key = loss->key;
    copy.value = bytes_field(value->bytes, value->size);
    replica_send_note(replica, leader, "mend", &copy.base);
    return true;
}

bool damage_mend_leader(struct replica *replica, uint64_t leader, const struct records *snapshot)
{
    const struct record *packed = records_find(snapshot, DAMAGE_KEY);
    Smd__Damage *record = packed ? record_unpack(RECORD_DAMAGE, packed->value) : NULL;
    bool any = false;

    for (size_t i = 0; record && i < record->n_losses; i++)
        any |= send_copy(replica, leader, record->losses[i]);
    message_free(record);
    return any;
}

/* The loss stays in the array, past its end, for the record's owner to free. */
static void strike_out(Smd__Damage *record, size_t index)
{
    Smd__Loss *struck = record->losses[index];

    record->losses[index] = record->losses[--record->n_losses];
    record->losses[record->n_losses] = struck;
}

void damage_forget_mended(struct replica *replica)
{
    Smd__Damage *record = read_damage(replica);

    if (!record)
        return;
    Smd__Damage rest = *record;
    for (size_t i = rest.n_losses; i--;)
        if (matches(rest.losses[i], replica_get(replica, rest.losses[i]->key)))
            strike_out(&rest, i);
    write_damage(replica, &rest);
    message_free(record);
}

/* What the master has written under that key since is newer than the copy. */
static void on_copy(void *context, uint64_t from, const ProtobufCMessage *body)
{
    const Smd__Change *copy = (const Smd__Change *)body;
    struct damage *damage = context;
    Smd__Damage *record = replica_leads(damage->replica) ? read_damage(damage->replica) : NULL;

    if (!record)
        return;
    struct blob *value = blob_copy(copy->value.data, copy->value.len);
    Smd__Damage rest = *record;
    for (size_t i = rest.n_losses; i--;)
        if (strcmp(rest.losses[i]->key, copy->key) == 0 && matches(rest.losses[i], value))
            strike_out(&rest, i);
    if (rest.n_losses < record->n_losses) {
        if (!replica_get(damage->replica, copy->key))
            replica_restore(damage->replica, copy->key, value);
        write_damage(damage->replica, &rest);
        events_add(damage->events, LEVEL_INFO, "store",
                   "a standby had a sound copy of the damaged record %s", copy->key);
    }
    blob_unref(value);
    message_free(record);
}

struct roll_call {
    const struct replica *replica;
    bool all_in_sync;
};

static void call_member(void *context, const char *key, const struct blob *value)
{
    struct roll_call *roll = context;
    uint64_t guid = record_key_guid(key);

    roll->all_in_sync &=
        guid == replica_id(roll->replica) || replica_peer(roll->replica, guid).in_sync;
}

/* Once every member has the master's records, no copy is left to wait for. */
static void give_up_waiting(struct damage *damage)
{
    struct roll_call roll = {damage->replica, true};

    if (!replica_leads(damage->replica) ||
        !record_packed(damage->replica, record_only(RECORD_DAMAGE)))
        return;
    record_each_packed(damage->replica, RECORD_MEMBER, call_member, &roll);
    if (roll.all_in_sync && !damage_hides_policy(damage->replica))
        write_damage(damage->replica, NULL);
}

static void add_event(struct damage *damage, const Smd__SetAside *store)
{
    if (!store->in_history && replica_leads(damage->replica))
        events_add(damage->events, LEVEL_WARNING, "store",
                   "%s has set its store aside as %s: it %s", store->member, store->path,
                   store->reason);
}

/* The notice lasts until the operator has dealt with the file. */
static void tell_of_own_store(struct damage *damage)
{
    struct replica *replica = damage->replica;
    Smd__SetAside *stored = record_read(replica, record_only(RECORD_SET_ASIDE));

    if (!stored)
        return;
    Smd__SetAside store = *stored;
    bool is_told = replica_leads(replica);
    store.member = (char *)damage->member_name;
    add_event(damage, &store);
    for (size_t i = 0; i < replica_peer_count(replica); i++) {
        struct peer_view peer = replica_peer_at(replica, i);

        if (peer.version > 1 && replica_send_note(replica, peer.id, "set-aside", &store.base))
            is_told |= replica_was_current(replica, peer.id, loop_now(damage->review.loop));
        store.in_history |= is_told;
    }
    store.in_history |= is_told;
    record_put(replica, record_only(RECORD_SET_ASIDE),
               store.in_history && access(store.path, F_OK) != 0 ? NULL : &store.base);
    message_free(stored);
}

static void on_set_aside(void *context, uint64_t from, const ProtobufCMessage *body)
{
    struct damage *damage = context;
    struct hearsay *slot = NULL;

    EACH(each, damage->heard)
        slot = each->from == from ? each : slot;
    if (!slot) {
        PUSH(damage->heard, (struct hearsay){from});
        slot = &damage->heard.items[damage->heard.count - 1];
    }
    message_free(slot->store);
    *slot = (struct hearsay){from, loop_now(damage->review.loop), message_copy(body)};
    if (replica_peer(damage->replica, from).in_sync)
        add_event(damage, slot->store);
}

void damage_each_set_aside(const struct damage *damage,
                           void (*visit)(void *context, const Smd__SetAside *store), void *context)
{
    Smd__SetAside *stored = record_read(damage->replica, record_only(RECORD_SET_ASIDE));

    if (stored) {
        Smd__SetAside own = *stored;

        own.member = (char *)damage->member_name;
        visit(context, &own);
    }
    message_free(stored);
    EACH(each, damage->heard)
        if (loop_now(damage->review.loop) - each->time < HEARSAY_MS)
            visit(context, each->store);
}

static void review(void *context)
{
    struct damage *damage = context;

    timer_start_on_beat(&damage->review, REVIEW_MS);
    tell_of_own_store(damage);
    give_up_waiting(damage);
}

struct damage *damage_new(struct loop *loop, struct replica *replica, struct events *events,
                          const char *member_name)
{
    struct damage *damage = NEW(struct damage);

    *damage = (struct damage){replica, events, member_name};
    timer_init(&damage->review, loop, review, damage);
    timer_start(&damage->review, REVIEW_MS);
    replica_on_note(replica, "mend", &smd__change__descriptor, on_copy, damage);
    replica_on_note(replica, "set-aside", &smd__set_aside__descriptor, on_set_aside, damage);
    return damage;
}

void damage_free(struct damage *damage)
{
    if (!damage)
        return;
    timer_stop(&damage->review);
    EACH(each, damage->heard)
        message_free(each->store);
    free(damage->heard.items);
    free(damage);
}
