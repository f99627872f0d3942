#include "fabric/blocks.h"

#include <endian.h>

/* Big-endian, so that memcmp orders keys, and so that the blob can be mirrored as it is. */
struct packed_key {
    uint16_t attribute;
    uint8_t port, unused;
    uint32_t modifier;
};

enum { ENTRY_SIZE = sizeof(struct packed_key) + BLOCK_SIZE };

static struct packed_key pack(struct block_key key)
{
    return (struct packed_key){htobe16(key.attribute), key.port, 0, htobe32(key.modifier)};
}

size_t node_block_count(const struct node *node)
{
    return node->blocks ? node->blocks->size / ENTRY_SIZE : 0;
}

const uint8_t *node_block_at(const struct node *node, size_t index, struct block_key *key)
{
    const uint8_t *entry = node->blocks->bytes + index * ENTRY_SIZE;
    struct packed_key packed;

    memcpy(&packed, entry, sizeof(packed));
    *key = (struct block_key){be16toh(packed.attribute), packed.port, be32toh(packed.modifier)};
    return entry + sizeof(packed);
}

/* Sets `*index` to where the key is, or to where it would go. */
static bool locate(const struct node *node, struct block_key key, size_t *index)
{
    struct packed_key packed = pack(key);
    const struct {
        const uint8_t (*items)[ENTRY_SIZE];
        size_t count;
    } entries = {node->blocks ? (const void *)node->blocks->bytes : NULL, node_block_count(node)};

    *index = FIRST_NOT(entry, entries, memcmp(entry, &packed, sizeof(packed)) < 0);
    return *index < entries.count && memcmp(entries.items[*index], &packed, sizeof(packed)) == 0;
}

const uint8_t *node_block(const struct node *node, struct block_key key)
{
    size_t index;

    return locate(node, key, &index) ? node_block_at(node, index, &key) : NULL;
}

void node_store_block(struct node *node, struct block_key key, const uint8_t *data)
{
    struct packed_key packed = pack(key);
    size_t index, count = node_block_count(node);
    bool known = locate(node, key, &index);
    uint8_t *entry = blob_edit(&node->blocks, (count + !known) * ENTRY_SIZE, 0);

    entry += index * ENTRY_SIZE;
    if (!known)
        memmove(entry + ENTRY_SIZE, entry, (count - index) * ENTRY_SIZE);
    memcpy(entry, &packed, sizeof(packed));
    memcpy(entry + sizeof(packed), data, BLOCK_SIZE);
}

static void remove_at(struct node *node, size_t index)
{
    size_t count = node_block_count(node);
    uint8_t *entry = blob_edit(&node->blocks, count * ENTRY_SIZE, 0) + index * ENTRY_SIZE;

    memmove(entry, entry + ENTRY_SIZE, (count - index - 1) * ENTRY_SIZE);
    node->blocks->size -= ENTRY_SIZE;
    if (count == 1)
        blob_replace(&node->blocks, NULL);
}

void node_forget_block(struct node *node, struct block_key key)
{
    size_t index;

    if (locate(node, key, &index))
        remove_at(node, index);
}

bool node_holds_block(const struct node *node, struct block_key key, const uint8_t *data)
{
    const uint8_t *installed = node_block(node, key);

    return installed && memcmp(installed, data, BLOCK_SIZE) == 0;
}

size_t node_first_block(const struct node *node, uint16_t attribute)
{
    size_t index;

    locate(node, (struct block_key){attribute}, &index);
    return index;
}
