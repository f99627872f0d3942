/* Which M_Key to send along which route. A port says nothing to a wrong key, so the ring is tried
 * in turn, and the key that was answered is remembered. Private to smp.c. */
#pragma once

#include "smd/mad/smp.h"

enum { MOST_M_KEYS = 8 };

struct m_key_hint {
    uint64_t key;
    millis answered_at;
};

/* Empty when zeroed. */
struct m_keys {
    uint64_t ring[MOST_M_KEYS];
    unsigned count;
    bool silent;      /* SMs say nothing to a Get with a wrong key */
    uint64_t settled; /* the last key that was said to be on every port */
    struct guid_map by_route;
    VECTOR(struct m_key_hint) hints;
};

void m_keys_set(struct m_keys *keys, const uint64_t *ring, size_t count);
void m_keys_clear(struct m_keys *keys);

uint64_t m_keys_choose(const struct m_keys *keys, const struct smp_query *query);
uint64_t m_keys_after(const struct m_keys *keys, uint64_t key);

void m_keys_answered(struct m_keys *keys, const struct smp_query *query, uint64_t key, bool retried,
                     millis now);
void m_keys_missed(struct m_keys *keys, const struct smp_query *query, uint64_t key,
                   millis sent_at);
