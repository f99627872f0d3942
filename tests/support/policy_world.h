/* Three members, on a fabric of six hosts whose switches enforce partitions. It is all in the
 * header, so that its short names stay out of other tests. */
#pragma once

#include "tests/support/unit.h"

#include <unistd.h>

#include "fabric/pkeys.h"
#include "tests/support/fabrics.h"
#include "tests/support/world.h"

static struct world *world;
static struct hardware *hardware;
static struct site *first, *second, *third; /* on h0, h2 and h4, by falling priority */

static inline void settle_under(const struct site *master)
{
    struct error why = {""};

    if (!world_settle(world, 20000, &why))
        assert_string_equal(why.text, "");
    assert_ptr_equal(world_master(world), master);
    world_run(world, 1500);
    assert_ptr_equal(world_master(world), master);
}

static inline struct site *add_site(const char *node, unsigned priority)
{
    struct site *site = world_add_site(world, node, priority);

    site_start(site);
    return site;
}

static inline int set_up(void **state)
{
    world = world_new(test_fat_tree(3, 1, 2), 1);
    hardware = &world->hardware;
    EACH_NODE(node, hardware->fabric) {
        set_field(node->switch_info, IB_SW_PARTITION_ENF_INB_F, node_is_switch(node));
        set_field(node->switch_info, IB_SW_PARTITION_ENF_OUTB_F, node_is_switch(node));
    }
    first = add_site("h0", 10);
    second = add_site("h2", 5);
    third = add_site("h4", 1);
    settle_under(first);
    return 0;
}

static inline int tear_down(void **state)
{
    world_free(world);
    return 0;
}

static inline struct port *port(const char *node, unsigned number)
{
    return test_port(hardware->fabric, node, number);
}

/* The command must be refused for that reason, or succeed if there is none. */
static inline void expect(struct site *site, const char *command, const char *arguments,
                          const char *why)
{
    struct error error = {""};
    json_t *result = site_command(site, command, arguments, &error);

    if (why)
        assert_contains(error.text, why);
    else
        assert_string_equal(error.text, "");
    json_decref(result);
}

#define run(site, command, arguments) expect(site, command, arguments, NULL)

/* Whether the command's JSON holds those words. */
static inline bool says(struct site *site, const char *command, const char *words)
{
    json_t *result = site_command(site, command, "{}", &(struct error){0});
    char *text = json_dumps(result, 0);
    bool found = strstr(text, words);

    free(text);
    json_decref(result);
    return found;
}

static inline enum membership holds(const char *host, uint16_t pkey)
{
    return port_membership(hardware->fabric, port(host, 1), pkey);
}

static inline void reload_with(struct site *site, const char *setting, const char *value)
{
    site_set(site, setting, value);
    run(site, "reload", "{}");
}

/* Reloads a partition file that gives the P_Key 5 to h1 and to that host. */
static inline void reload_members(struct site *site, const char *host)
{
    char path[] = "/tmp/smd-partitions-XXXXXX";
    int file = mkstemp(path);

    dprintf(file, "Default=0x7fff : ALL ; five=5 : %#jx=full, %#jx=full ;",
            (uintmax_t)port("h1", 1)->guid, (uintmax_t)port(host, 1)->guid);
    close(file);
    reload_with(site, "partitions", path);
    site_set(site, "partitions", "");
    unlink(path);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
