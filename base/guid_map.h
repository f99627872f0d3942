/* A map from nonzero 64-bit keys to indexes, in one flat array so that copying it is one memcpy.
 * Empty when zeroed. Nothing is ever removed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define NONE UINT32_MAX

struct guid_map {
    struct guid_slot *slots;
    size_t count, capacity;
};

/* NONE if absent. */
uint32_t guid_map_get(const struct guid_map *map, uint64_t guid);
void guid_map_put(struct guid_map *map, uint64_t guid, uint32_t index);
struct guid_map guid_map_copy(const struct guid_map *map);
void guid_map_clear(struct guid_map *map);
