#include "smd/mad/m_keys.h"

#include "smd/mad/dead_routes.h"

enum { MOST_HINTS = 1 << 18 };

static unsigned position(const struct m_keys *keys, uint64_t key)
{
    unsigned at = 0;

    while (at < keys->count && keys->ring[at] != key)
        at++;
    return at;
}

/* 0 need never be tried: a port without a key takes any. */
void m_keys_set(struct m_keys *keys, const uint64_t *ring, size_t count)
{
    keys->count = 0;
    for (size_t i = 0; i < count && keys->count < MOST_M_KEYS; i++)
        if (ring[i] && position(keys, ring[i]) == keys->count)
            keys->ring[keys->count++] = ring[i];
}

void m_keys_clear(struct m_keys *keys)
{
    guid_map_clear(&keys->by_route);
    free(keys->hints.items);
    memset(&keys->hints, 0, sizeof(keys->hints));
}

/* Two routes that share a name cost a retry, and no more. */
static uint64_t port_name(const struct smp_query *query)
{
    return route_key(&query->path, query->path.hops);
}

/* An SM checks the key of an SMInfo itself, so what it accepts says nothing about its port. */
static uint64_t hint_name(const struct smp_query *query)
{
    return query->attribute == UMAD_SM_ATTR_SM_INFO ? ~port_name(query) : port_name(query);
}

static struct m_key_hint *hint_for(struct m_keys *keys, const struct smp_query *query, uint64_t key)
{
    if (keys->hints.count == MOST_HINTS)
        m_keys_clear(keys);
    if (guid_map_get(&keys->by_route, hint_name(query)) == NONE) {
        guid_map_put(&keys->by_route, hint_name(query), (uint32_t)keys->hints.count);
        PUSH(keys->hints, (struct m_key_hint){key});
    }
    return &keys->hints.items[guid_map_get(&keys->by_route, hint_name(query))];
}

/* An SM that answers a wrong key with its SM_Key hidden would pass for a stranger, and nothing
 * would correct the hint. */
uint64_t m_keys_choose(const struct m_keys *keys, const struct smp_query *query)
{
    if (!keys->count)
        return 0;
    if (query->attribute == UMAD_SM_ATTR_SM_INFO && !keys->silent)
        return keys->ring[0];
    uint32_t index = guid_map_get(&keys->by_route, hint_name(query));
    if (index == NONE)
        index = guid_map_get(&keys->by_route, port_name(query));
    bool is_useful = index != NONE && position(keys, keys->hints.items[index].key) < keys->count;
    return is_useful ? keys->hints.items[index].key : keys->ring[0];
}

uint64_t m_keys_after(const struct m_keys *keys, uint64_t key)
{
    unsigned next = position(keys, key) + 1;

    return keys->count ? keys->ring[next < keys->count ? next : 0] : 0;
}

/* A Get that is answered at once proves little: below protection level 2, any key will do. */
void m_keys_answered(struct m_keys *keys, const struct smp_query *query, uint64_t key, bool retried,
                     millis now)
{
    if (!keys->count)
        return;
    struct m_key_hint *hint = hint_for(keys, query, key);
    bool is_set = query->method == UMAD_METHOD_SET;
    uint64_t given = is_set && query->attribute == UMAD_SM_ATTR_PORT_INFO
                         ? field64(query->data, IB_PORT_MKEY_F)
                         : 0;
    hint->answered_at = now;
    if (given || is_set || retried)
        hint->key = given ? given : key;
}

/* One lost packet among answered ones says nothing of the key. */
void m_keys_missed(struct m_keys *keys, const struct smp_query *query, uint64_t key, millis sent_at)
{
    if (keys->count < 2)
        return;
    struct m_key_hint *hint = hint_for(keys, query, key);
    if (hint->answered_at <= sent_at)
        hint->key = m_keys_after(keys, key);
}
