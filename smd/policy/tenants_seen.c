#include "smd/policy/tenants_seen.h"

#include <sys/param.h>

#include "base/alloc.h"
#include "base/framing.h"

/* Numbers follow the clock, so the writers that drop out are those that stopped longest ago. */
enum { MOST_WRITERS = 256 };

struct last_change {
    uint64_t writer, number;
};

typedef VECTOR(struct last_change) last_changes;

static size_t count_writers(const Smd__TenantsSeen *seen)
{
    return seen ? MIN(seen->n_writers, seen->n_numbers) : 0;
}

static uint64_t forgotten(const Smd__TenantsSeen *seen)
{
    return seen ? seen->forgotten : 0;
}

bool seen_has(const Smd__TenantsSeen *seen, uint64_t writer, uint64_t number)
{
    for (size_t i = 0; i < count_writers(seen); i++)
        if (seen->writers[i] == writer)
            return number <= seen->numbers[i];
    return number <= forgotten(seen);
}

bool seen_includes(const Smd__TenantsSeen *seen, const Smd__TenantsSeen *other)
{
    for (size_t i = 0; i < count_writers(other); i++)
        if (!seen_has(seen, other->writers[i], other->numbers[i]))
            return false;
    return true;
}

uint64_t seen_highest(const Smd__TenantsSeen *seen)
{
    uint64_t highest = 0;

    for (size_t i = 0; i < count_writers(seen); i++)
        highest = MAX(highest, seen->numbers[i]);
    return highest;
}

static void note_change(last_changes *changes, uint64_t writer, uint64_t number)
{
    EACH(change, *changes)
        if (change->writer == writer) {
            change->number = MAX(change->number, number);
            return;
        }
    PUSH(*changes, (struct last_change){writer, number});
}

static int latest_first(const void *left, const void *right)
{
    const struct last_change *a = left, *b = right;

    return a->number != b->number ? COMPARE(b->number, a->number) : COMPARE(a->writer, b->writer);
}

void seen_join(Smd__TenantsSeen **seen, const Smd__TenantsSeen *other)
{
    Smd__TenantsSeen joined = SMD__TENANTS_SEEN__INIT, *old = *seen;
    uint64_t writers[MOST_WRITERS], numbers[MOST_WRITERS];
    last_changes changes = {0};

    for (size_t i = 0; i < count_writers(old); i++)
        PUSH(changes, (struct last_change){old->writers[i], old->numbers[i]});
    for (size_t i = 0; i < count_writers(other); i++)
        note_change(&changes, other->writers[i], other->numbers[i]);
    SORT(changes, latest_first);
    joined.forgotten = MAX(forgotten(old), forgotten(other));
    joined.writers = writers;
    joined.numbers = numbers;
    EACH(change, changes)
        if (joined.n_writers < MOST_WRITERS) {
            writers[joined.n_writers++] = change->writer;
            numbers[joined.n_numbers++] = change->number;
        } else {
            joined.forgotten = MAX(joined.forgotten, change->number);
        }
    *seen = message_copy(&joined.base);
    message_free(old);
    free(changes.items);
}

void seen_add(Smd__TenantsSeen **seen, uint64_t writer, uint64_t number)
{
    Smd__TenantsSeen one = SMD__TENANTS_SEEN__INIT;

    one.writers = &writer;
    one.numbers = &number;
    one.n_writers = one.n_numbers = 1;
    seen_join(seen, &one);
}
