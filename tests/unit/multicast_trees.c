#include "tests/support/unit.h"

#include "routing/multicast.h"
#include "tests/support/fabrics.h"
#include "tests/support/flood.h"
#include "tests/support/routed.h"

typedef VECTOR(struct tree_member) member_list;

static unsigned changed_blocks;

static void install(void *topology, const struct node *node, struct block_key key,
                    const uint8_t *data)
{
    changed_blocks +=
        !node_block(node, key) || memcmp(node_block(node, key), data, BLOCK_SIZE) != 0;
    node_store_block(topology_find_node(topology, node->guid), key, data);
}

static unsigned route(struct topology *fabric, member_list members)
{
    changed_blocks = 0;
    struct routing_result routing = {0};
    multicast_route(&(struct multicast_request){fabric, &routing, members.items, members.count, 2},
                    install, fabric, &(struct error){0});
    routing_result_clear(&routing);
    return changed_blocks;
}

static void assert_delivered_once(const struct topology *fabric, member_list members)
{
    EACH(sender, members) {
        unsigned *copies = NEW_ARRAY(unsigned, fabric->ports.count);

        assert_true(flood_from(fabric, topology_find_port(fabric, sender->port_guid), sender->mlid,
                               copies));
        EACH(other, members)
            if (other != sender && other->mlid == sender->mlid && other->receives)
                copies[port_index(fabric, topology_find_port(fabric, other->port_guid))]--;
        EACH_PORT(port, fabric)
            assert_int_equal(copies[port_index(fabric, port)], 0);
        free(copies);
    }
}

static void receivers_get_one_copy_on_any_fabric(void **state)
{
    for (uint64_t seed = 1; seed <= 60; seed++) {
        struct topology *fabric = seed % 6 ? test_random_fabric(1 + seed % 23, seed) : test_ring(9);
        member_list members = {0};
        uint64_t dice = seed;

        for (uint16_t mlid = 0xc000; mlid < 0xc040; mlid += 7)
            EACH_PORT(port, fabric)
                if (port_is_end(port) && (!members.count || !test_random(&dice, 3)))
                    PUSH(members, (struct tree_member){port->guid, mlid, test_random(&dice, 4)});
        route(fabric, members);
        assert_delivered_once(fabric, members);
        free(members.items);
        topology_free(fabric);
    }
}

/* Switches are members too, and the fabric may lose a switch after each try. */
static void trees_beside_up_and_down_routes_are_safe_and_deliver(void **state)
{
    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct routed routed = routed_new(
            seed % 4 ? test_random_fabric(6 + seed % 17, seed) : test_grid(5, 4, 1, true), "auto");
        uint64_t dice = seed;

        for (unsigned tries = 0; tries < 3; tries++) {
            struct topology *fabric = routed.fabric;
            struct routing_result routing = {.memo = routed.memo};
            member_list members = {0};

            for (uint16_t mlid = 0xc000; mlid < 0xc008; mlid++)
                EACH_PORT(port, fabric)
                    if (port_is_end(port) && (!members.count || !test_random(&dice, 3)))
                        PUSH(members, (struct tree_member){port->guid, mlid, true});
            assert_true(multicast_route(&(struct multicast_request){fabric, &routing, members.items,
                                                                    members.count, 1, true},
                                        install, fabric, &(struct error){0}));
            assert_delivered_once(fabric, members);
            blob_unref(routing.waits);
            free(members.items);
            const struct node *node = &fabric->nodes.items[test_random(&dice, fabric->nodes.count)];
            if (node_is_switch(node) &&
                port_peer(fabric, test_port(fabric, "h0", 1))->node != node_index(fabric, node))
                routed_unplug(&routed, node->description, 0);
            routed_again(&routed);
        }
        routed_free(&routed);
    }
}

static void one_join_changes_one_branch(void **state)
{
    struct topology *fabric = test_fat_tree(70, 6, 18);
    member_list members = {0};

    EACH_PORT(port, fabric) {
        if (!port_is_end(port) || !port->number || port->node % 29)
            continue;
        PUSH(members, (struct tree_member){port->guid, 0xc000, true});
        unsigned changed = route(fabric, members);
        if (members.count > 2)
            assert_in_range(changed, 1, 3);
    }
    assert_true(members.count > 40);
    assert_delivered_once(fabric, members);
    free(members.items);
    topology_free(fabric);
}

static void groups_cross_the_spines_and_avoid_a_slow_one(void **state)
{
    struct topology *fabric = test_fat_tree(4, 4, 2);
    const struct node *leaf = test_node(fabric, "leaf0");
    struct port *slow = test_port(fabric, "spine1", 2);
    member_list members = {0};
    unsigned uplinks = 0;

    slow->mbps = port_peer(fabric, slow)->mbps = 2500;
    for (uint16_t mlid = 0xc000; mlid < 0xc008; mlid++) {
        PUSH(members, (struct tree_member){test_port(fabric, "h0", 1)->guid, mlid, true});
        PUSH(members, (struct tree_member){test_port(fabric, "h3", 1)->guid, mlid, true});
    }
    route(fabric, members);
    const uint8_t *block = node_block(leaf, mft_key(0, 0));
    for (unsigned group = 0; group < 8; group++)
        uplinks |= block[2 * group + 1] >> 3;
    assert_true(__builtin_popcount(uplinks) >= 2 && !(uplinks & 2));
    free(members.items);
    topology_free(fabric);
}

static void a_drained_spine_carries_nothing(void **state)
{
    struct topology *fabric = test_fat_tree(4, 2, 2);
    const struct node *spine = test_node(fabric, "spine0");
    member_list members = {0};

    EACH_PORT_OF(port, fabric, spine)
        if (port->number) {
            port->flags |= PORT_AVOIDED;
            port_peer(fabric, port)->flags |= PORT_AVOIDED;
        }
    for (uint16_t mlid = 0xc000; mlid < 0xc008; mlid++)
        EACH_PORT(port, fabric)
            if (port_is_end(port) && port->number)
                PUSH(members, (struct tree_member){port->guid, mlid, true});
    route(fabric, members);
    assert_delivered_once(fabric, members);
    assert_memory_equal(node_block(spine, mft_key(0, 0)), (uint8_t[BLOCK_SIZE]){0}, BLOCK_SIZE);
    free(members.items);
    topology_free(fabric);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(receivers_get_one_copy_on_any_fabric),
        cmocka_unit_test(trees_beside_up_and_down_routes_are_safe_and_deliver),
        cmocka_unit_test(one_join_changes_one_branch),
        cmocka_unit_test(groups_cross_the_spines_and_avoid_a_slow_one),
        cmocka_unit_test(a_drained_spine_carries_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
