#include "fabric/pkey_table.h"

#include <sys/param.h>

static bool is_empty(uint16_t slot)
{
    return !(slot & ~PKEY_FULL);
}

unsigned pkey_table_capacity(const struct topology *topology, const struct port *port)
{
    return MIN(pkey_capacity(topology, port), (unsigned)MOST_PKEY_SLOTS);
}

bool pkey_table_load(const struct topology *topology, const struct port *port,
                     struct pkey_table *table)
{
    bool whole = true;

    table->capacity = pkey_table_capacity(topology, port);
    for (unsigned first = 0; first < table->capacity; first += PKEYS_PER_BLOCK) {
        const uint8_t *block = port_pkey_block(topology, port, first / PKEYS_PER_BLOCK);

        for (unsigned slot = 0; slot < PKEYS_PER_BLOCK; slot++)
            table->slots[first + slot] = block ? pkey_in_block(block, slot) : 0;
        whole &= block != NULL;
    }
    return whole;
}

static struct grant *find_grant(const port_keys *keys, uint16_t pkey)
{
    EACH(key, *keys)
        if (key->pkey == (pkey & ~PKEY_FULL))
            return key;
    return NULL;
}

/* Each grant's `membership` comes to hold only the entries that the table still lacks. */
static void keep_held(struct pkey_table *table, const struct policy *policy, port_keys *lacking,
                      bool *was_used)
{
    bool kept[MOST_PKEY_SLOTS];

    for (unsigned index = 0; index < table->capacity; index++) {
        uint16_t held = table->slots[index];
        unsigned kind = held & PKEY_FULL ? FULL_MEMBER : LIMITED_MEMBER;
        struct grant *grant = is_empty(held) ? NULL : find_grant(lacking, held);

        was_used[index] = !is_empty(held);
        kept[index] =
            grant ? grant->membership & kind : is_empty(held) || !policy_governs(policy, held);
        if (grant)
            grant->membership &= ~kind;
    }
    for (unsigned index = 0; index < table->capacity; index++) {
        struct grant *grant = kept[index] ? NULL : find_grant(lacking, table->slots[index]);

        if (grant && grant->membership) {
            table->slots[index] ^= PKEY_FULL;
            grant->membership = NOT_A_MEMBER;
        } else if (!kept[index]) {
            table->slots[index] = 0;
        }
    }
}

/* Index 0 names a host's main IPoIB interface, and a slot just freed may still have a QP on it, so
 * those go last. NONE if the table is full. */
static uint32_t choose_slot(const struct pkey_table *table, const bool *was_used, bool wants_first)
{
    uint32_t fallback = NONE;

    for (unsigned index = 0; index < table->capacity; index++) {
        if (!is_empty(table->slots[index]))
            continue;
        if (index ? !was_used[index] : wants_first)
            return index;
        fallback = index;
    }
    return fallback;
}

/* 0 if the key is nowhere beyond index 0. */
static unsigned later_index(const struct pkey_table *table, uint16_t pkey)
{
    for (unsigned index = 1; index < table->capacity; index++)
        if ((table->slots[index] & ~PKEY_FULL) == pkey)
            return index;
    return 0;
}

static bool index0_is_copy(const struct pkey_table *table)
{
    for (unsigned index = 1; index < table->capacity; index++)
        if (table->slots[index] == table->slots[0])
            return true;
    return false;
}

static bool is_ours(const struct policy *policy, const port_keys *wanted, uint16_t pkey)
{
    return find_grant(wanted, pkey) || policy_governs(policy, pkey);
}

/* The parent IPoIB interface takes the key at index 0, and is dead without one (Linux,
 * update_parent_pkey). Returns false if that has to wait. */
static bool fill_index0(struct pkey_table *table, uint16_t pkey, enum index0_freedom freedom)
{
    unsigned index = later_index(table, pkey);
    uint16_t held = table->slots[0];

    if (!index || (held & ~PKEY_FULL) == pkey)
        return true;
    if (freedom != MAY_MOVE && (freedom != MAY_COPY || !is_empty(held)))
        return false;
    table->slots[0] = table->slots[index];
    if (freedom == MAY_MOVE)
        table->slots[index] = held;
    return true;
}

bool pkey_index0_note(const struct topology *topology, struct error *note)
{
    size_t count = 0;

    EACH_PORT(port, topology)
        if (port->flags & PORT_INDEX0_WAITS && !count++)
            fail(note,
                 "%s is in use, so index 0 of its P_Key table changes only when its link next "
                 "comes up, as after `smctl port reset`",
                 port_label(topology, port).text);
    if (count > 1)
        fail_within(note, "%zu ports are like this", count);
    return count;
}

struct pkey_placement pkey_table_place(struct pkey_table *table, const struct policy *policy,
                                       const port_keys *wanted, enum index0_freedom freedom)
{
    port_keys lacking = {xmemdup(wanted->items, wanted->count * sizeof(struct grant)),
                         wanted->count};
    struct pkey_placement placement = {0};
    bool was_used[MOST_PKEY_SLOTS];
    uint16_t first = 0;

    EACH(key, *wanted)
        first = key->index0 ? key->pkey : first;
    bool had_index0 = table->capacity && !is_empty(table->slots[0]);
    if (had_index0 && index0_is_copy(table) && is_ours(policy, &lacking, table->slots[0])) {
        table->slots[0] = 0;
        freedom = MAX(freedom, MAY_COPY);
    }
    keep_held(table, policy, &lacking, was_used);
    EACH(key, lacking)
        for (unsigned kind = FULL_MEMBER; kind && !placement.homeless; kind--) {
            if (!(key->membership & kind))
                continue;
            uint32_t index =
                choose_slot(table, was_used, key->pkey == (first ? first : PKEY_DEFAULT));
            if (index == NONE)
                placement.homeless = key->pkey;
            else
                table->slots[index] = key->pkey | (kind == FULL_MEMBER ? PKEY_FULL : 0);
        }
    /* A takeover writes nothing: an index 0 that is found empty stays so while the port is in use.
     * One whose key is another SM's is left alone. */
    if (first || is_empty(table->slots[0]) || policy_governs(policy, table->slots[0]))
        placement.index0_waits =
            !fill_index0(table, first ? first : PKEY_DEFAULT,
                         freedom == MAY_COPY && !had_index0 ? MAY_ONLY_ADD : freedom);
    free(lacking.items);
    return placement;
}

uint16_t pkey_table_mirror(struct pkey_table *facing, const struct pkey_table *end)
{
    unsigned hole = 0;

    for (unsigned index = 0; index < facing->capacity; index++)
        facing->slots[index] = index < end->capacity ? end->slots[index] : 0;
    for (unsigned index = facing->capacity; index < end->capacity; index++) {
        if (is_empty(end->slots[index]))
            continue;
        while (hole < facing->capacity && !is_empty(facing->slots[hole]))
            hole++;
        if (hole == facing->capacity)
            return end->slots[index] & ~PKEY_FULL;
        facing->slots[hole] = end->slots[index];
    }
    return 0;
}

/* The capacity if the table lacks it. */
static unsigned index_of(const struct pkey_table *table, uint16_t entry)
{
    unsigned index = 0;

    while (index < table->capacity && table->slots[index] != entry)
        index++;
    return index;
}

uint16_t pkey_table_admit(struct pkey_table *facing, const struct pkey_table *before,
                          const uint16_t *keys, size_t count)
{
    unsigned hole = 0;

    for (size_t i = 0; i < count; i++) {
        unsigned index = index_of(before, keys[i]);

        if (index < facing->capacity && is_empty(facing->slots[index]) &&
            index_of(facing, keys[i]) == facing->capacity)
            facing->slots[index] = keys[i];
    }
    for (size_t i = 0; i < count; i++) {
        if (index_of(facing, keys[i]) < facing->capacity)
            continue;
        while (hole < facing->capacity && !is_empty(facing->slots[hole]))
            hole++;
        if (hole == facing->capacity)
            return keys[i] & ~PKEY_FULL;
        facing->slots[hole] = keys[i];
    }
    return 0;
}

const struct port *policy_enforcing_port(const struct policy *policy,
                                         const struct topology *topology, const struct port *end)
{
    const struct port *peer = port_peer(topology, end);

    return peer && !port_is_end(peer) && policy->enforcement && policy_partitions_fabric(policy) &&
                   pkey_capacity(topology, peer)
               ? peer
               : NULL;
}

typedef bool port_check(const struct topology *topology, const struct port *port,
                        const port_keys *wanted, uint16_t pkey, struct error *error);

static bool check_ports(const struct policy *policy, const struct subnet *subnet,
                        const guid_list *among, uint16_t pkey, port_check *check,
                        struct error *error)
{
    const struct topology *topology = subnet->topology;
    port_keys wanted = {0};
    bool good = true;

    for (size_t i = 0; good && i < (among ? among->count : subnet_port_count(subnet)); i++) {
        const struct port *port =
            among ? subnet_find_end(subnet, among->items[i]) : subnet_port_at(subnet, i);

        if (!port || !port_is_end(port) || (port->vport && port->state != PORT_ACTIVE))
            continue;
        const struct port *facing = policy_enforcing_port(policy, topology, port);
        policy_port_keys(policy, topology, port, subnet->sm_guid, &wanted);
        /* A filter that several functions share may hold the key for another of them. */
        if (vports_of(&subnet->vports, port).count && !find_grant(&wanted, pkey))
            facing = NULL;
        good = check(topology, port, &wanted, pkey, error) &&
               (!facing || check(topology, facing, &wanted, pkey, error));
    }
    free(wanted.items);
    return good;
}

static bool has_room(const struct topology *topology, const struct port *port,
                     const port_keys *wanted, uint16_t pkey, struct error *error)
{
    unsigned entries = 0, capacity = pkey_table_capacity(topology, port);

    EACH(key, *wanted)
        entries += key->membership == BOTH_MEMBER ? 2 : 1;
    return entries <= capacity || !find_grant(wanted, pkey) ||
           fail(error, "the P_Key table of %s is full: it holds %u keys",
                port_label(topology, port).text, capacity);
}

static bool holds(const struct topology *topology, const struct port *port, const port_keys *wanted,
                  uint16_t pkey, struct error *error)
{
    const struct grant *grant = find_grant(wanted, pkey);
    unsigned membership = grant ? MIN(grant->membership, FULL_MEMBER) : NOT_A_MEMBER;
    struct pkey_table table;

    if (!pkey_table_load(topology, port, &table))
        return fail(error, "the P_Key table of %s cannot be read or written",
                    port_label(topology, port).text);
    unsigned held = port_membership(topology, port, pkey);
    return held == membership || (grant && !port_is_end(port) && held > membership) ||
           fail(error, "%s %s the key", port_label(topology, port).text,
                grant ? "has no room for" : "still holds");
}

static bool holds_if_member(const struct topology *topology, const struct port *port,
                            const port_keys *wanted, uint16_t pkey, struct error *error)
{
    return !find_grant(wanted, pkey) || holds(topology, port, wanted, pkey, error);
}

bool policy_key_fits(const struct policy *policy, const struct subnet *subnet,
                     const guid_list *among, uint16_t pkey, struct error *error)
{
    return check_ports(policy, subnet, among, pkey, has_room, error);
}

bool policy_key_is_installed(const struct policy *policy, const struct subnet *subnet,
                             const guid_list *among, uint16_t pkey, bool members_only,
                             struct error *error)
{
    return check_ports(policy, subnet, among, pkey, members_only ? holds_if_member : holds, error);
}
