#include "base/guid_map.h"

#include "base/alloc.h"

struct guid_slot {
    uint64_t guid;
    uint32_t index;
};

static struct guid_slot *find_slot(const struct guid_map *map, uint64_t guid)
{
    size_t at = (guid ^ guid >> 32) * 0x9e3779b97f4a7c15U >> 32;

    for (;; at++) {
        struct guid_slot *slot = &map->slots[at & (map->capacity - 1)];

        if (!slot->guid || slot->guid == guid)
            return slot;
    }
}

uint32_t guid_map_get(const struct guid_map *map, uint64_t guid)
{
    const struct guid_slot *slot = map->count ? find_slot(map, guid) : NULL;

    return slot && slot->guid ? slot->index : NONE;
}

static void grow(struct guid_map *map)
{
    struct guid_map old = *map;

    map->capacity = old.capacity ? 4 * old.capacity : 16;
    map->slots = NEW_ARRAY(struct guid_slot, map->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].guid)
            *find_slot(map, old.slots[i].guid) = old.slots[i];
    free(old.slots);
}

void guid_map_put(struct guid_map *map, uint64_t guid, uint32_t index)
{
    if (!guid)
        return;
    if (2 * map->count >= map->capacity)
        grow(map);
    struct guid_slot *slot = find_slot(map, guid);
    map->count += !slot->guid;
    *slot = (struct guid_slot){guid, index};
}

struct guid_map guid_map_copy(const struct guid_map *map)
{
    return (struct guid_map){xmemdup(map->slots, map->capacity * sizeof(*map->slots)), map->count,
                             map->capacity};
}

void guid_map_clear(struct guid_map *map)
{
    free(map->slots);
    *map = (struct guid_map){0};
}
