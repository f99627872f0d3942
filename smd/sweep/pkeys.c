/* The default partition. Other keys that a port holds are left where they are. */
#include "fabric/pkeys.h"
#include "smd/sweep/pass.h"

static unsigned block_count(const struct pass *pass, const struct port *port)
{
    return (pkey_capacity(pass->topology, port) + PKEYS_PER_BLOCK - 1) / PKEYS_PER_BLOCK;
}

static const uint8_t *known_block(const struct pass *pass, const struct port *port, unsigned block)
{
    return node_block(port_node(pass->topology, port), pkey_block_key(pass->topology, port, block));
}

static bool holds_only_default(const uint8_t *block)
{
    for (unsigned slot = 1; slot < PKEYS_PER_BLOCK; slot++)
        if (pkey_in_block(block, slot) & ~PKEY_FULL)
            return false;
    return (pkey_in_block(block, 0) & ~PKEY_FULL) == PKEY_DEFAULT;
}

static void read_next_block(struct pass *pass, const struct port *port)
{
    unsigned block = 0;

    while (known_block(pass, port, block))
        block++;
    /* A table fills from the front, so one that starts as it left the factory holds no more. */
    if (block >= block_count(pass, port) ||
        (block && holds_only_default(known_block(pass, port, 0))))
        return;
    pass_send(pass, port,
              (struct smp_query){UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_PKEY_TABLE,
                                 .modifier = pkey_block_key(pass->topology, port, block).modifier,
                                 .detail = block});
}

void pkeys_read(struct pass *pass)
{
    EACH_PORT(port, pass->topology)
        if (port_is_end(port))
            read_next_block(pass, port);
}

void pkeys_on_read(struct pass *pass, struct port *port, const struct smp_reply *reply)
{
    if (reply->outcome != SMP_OK) {
        pass_fail(pass, port, reply, "read the P_Key table of");
        return;
    }
    node_store_block(port_node(pass->topology, port),
                     pkey_block_key(pass->topology, port, reply->query->detail), reply->data);
    read_next_block(pass, port);
}

/* Puts `pkey` in the first slot that holds `old`, bit 15 aside. */
static void replace_first(struct pass *pass, const struct port *port, uint16_t old, uint16_t pkey)
{
    for (unsigned index = 0; index < pkey_capacity(pass->topology, port); index++) {
        unsigned block = index / PKEYS_PER_BLOCK, slot = index % PKEYS_PER_BLOCK;
        const uint8_t *installed = known_block(pass, port, block);
        uint8_t wanted[BLOCK_SIZE];

        if (!installed)
            return;
        if ((pkey_in_block(installed, slot) & ~PKEY_FULL) != old)
            continue;
        memcpy(wanted, installed, BLOCK_SIZE);
        pkey_put_in_block(wanted, slot, pkey);
        pass_want_block(pass, STAGE_PKEYS, port, pkey_block_key(pass->topology, port, block),
                        wanted);
        return;
    }
}

void pkeys_plan(struct pass *pass)
{
    EACH_PORT(port, pass->topology) {
        if (!port_is_end(port))
            continue;
        enum membership held = port_membership(pass->topology, port, PKEY_DEFAULT);
        if (held == FULL_MEMBER || (held && port != pass->own))
            continue;
        /* Full membership would let a port that someone has partitioned talk to every other. */
        bool is_partitioned = ports_first_shared_pkey(pass->topology, port, port);
        replace_first(pass, port, held ? PKEY_DEFAULT : 0,
                      PKEY_DEFAULT | (is_partitioned && port != pass->own ? 0 : PKEY_FULL));
    }
}

void pkeys_write(struct pass *pass)
{
    pass_write_blocks(pass, STAGE_PKEYS);
}
