#include "sync/checksums.h"

#include <endian.h>
#include <stdio.h>
#include <sys/param.h>

#include "base/framing.h"
#include "base/sha256.h"
#include "base/text.h"
#include "proto/sync.pb-c.h"

enum { MOST_NAMED = 256 };

uint64_t record_checksum(const char *key, const struct blob *value)
{
    return sha256_with_prefix(key, strlen(key) + 1, value);
}

static uint64_t number_in(const struct blob *checksum)
{
    uint64_t number = 0;

    memcpy(&number, checksum->bytes, MIN(checksum->size, sizeof(number)));
    return be64toh(number);
}

static void note_loss(struct losses *losses, const char *key, uint64_t checksum, uint64_t found)
{
    losses->unnamed |= losses->named.count == MOST_NAMED;
    if (losses->named.count == MOST_NAMED)
        return;
    char *printable = xstrdup(key);
    text_make_printable(printable);
    PUSH(losses->named, (struct loss){printable, checksum, found});
}

/* A key that changed, in either table, leaves a record and a checksum that belong together. */
static void note_unmatched(struct losses *losses, const struct change *record,
                           struct records *unmatched)
{
    uint64_t found = record_checksum(record->key, record->value);
    size_t tries = 0;

    for (const struct record *each = unmatched->head;
         each && !losses->unnamed && tries++ < MOST_NAMED; each = each->hh.next) {
        if (number_in(each->value) == record_checksum(each->key, record->value))
            return;
        if (number_in(each->value) == found) {
            records_apply(unmatched, &(struct change){(char *)each->key});
            break;
        }
    }
    note_loss(losses, record->key, found, found);
}

void checksums_sift(struct batch *records, const struct batch *checksums, struct losses *losses)
{
    struct records unmatched = {0}, unchecked = {0};
    struct blob *nothing = blob_filled(0, 0);
    struct batch *strays = batch_new();
    size_t kept = 0;

    EACH(checksum, checksums->changes)
        records_apply(checksum->value ? &unmatched : &unchecked,
                      &(struct change){checksum->key, checksum->value ? checksum->value : nothing});
    EACH(record, records->changes) {
        const struct record *checksum = records_find(&unmatched, record->key);
        uint64_t found = record_checksum(record->key, record->value);
        bool is_sound = checksum ? number_in(checksum->value) == found
                                 : records_apply(&unchecked, &(struct change){record->key});

        if (!is_sound && checksum)
            note_loss(losses, record->key, number_in(checksum->value), found);
        else if (!is_sound)
            batch_add(strays, record->key, record->value, true);
        records_apply(&unmatched, &(struct change){record->key});
        if (is_sound) {
            records->changes.items[kept++] = *record;
        } else {
            free(record->key);
            blob_unref(record->value);
        }
    }
    records->changes.count = kept;
    EACH(stray, strays->changes)
        note_unmatched(losses, stray, &unmatched);
    for (const struct record *each = unmatched.head; each; each = each->hh.next)
        note_loss(losses, each->key, number_in(each->value), 0);
    records_clear(&unmatched);
    records_clear(&unchecked);
    batch_unref(strays);
    blob_unref(nothing);
}

static Smd__Damage *find_damage(const struct batch *records)
{
    EACH(record, records->changes)
        if (strcmp(record->key, DAMAGE_KEY) == 0)
            return message_unpack(&smd__damage__descriptor, record->value);
    return NULL;
}

void losses_record(const struct losses *losses, struct batch *records)
{
    Smd__Damage *earlier = find_damage(records);
    Smd__Loss *named = NEW_ARRAY(Smd__Loss, losses->named.count);
    Smd__Damage damage = SMD__DAMAGE__INIT;
    VECTOR(Smd__Loss *) all = {0};

    for (size_t i = 0; earlier && i < earlier->n_losses; i++)
        PUSH(all, earlier->losses[i]);
    EACH(loss, losses->named) {
        Smd__Loss *wire = &named[loss - losses->named.items];

        smd__loss__init(wire);
        wire->key = loss->key;
        wire->checksum = loss->checksum;
        wire->found = loss->found;
        PUSH(all, wire);
        damage.unnamed |= strcmp(loss->key, DAMAGE_KEY) == 0;
    }
    damage.losses = all.items;
    damage.n_losses = all.count;
    damage.unnamed |= losses->unnamed || (earlier && earlier->unnamed);
    batch_add_message(records, DAMAGE_KEY, &damage.base);
    free(all.items);
    free(named);
    message_free(earlier);
}

void losses_describe(const struct losses *losses, char *text, size_t size)
{
    if (losses->unnamed)
        snprintf(text, size, "more than %d records", MOST_NAMED);
    else if (losses->named.count > 1)
        snprintf(text, size, "the record %.80s and %zu more", losses->named.items->key,
                 losses->named.count - 1);
    else
        snprintf(text, size, "the record %.80s", losses->named.items->key);
}

void losses_clear(struct losses *losses)
{
    EACH(loss, losses->named)
        free(loss->key);
    free(losses->named.items);
    *losses = (struct losses){0};
}
