/* For tests of what members store: device_rig.h, with each store in a file, and a third member on
 * h4 that has the highest priority and is not started. */
#pragma once

#include "tests/support/device_rig.h"

extern struct site *third;

int stores_set_up(void **state);
int stores_tear_down(void **state);
#define STORE_TEST(name) cmocka_unit_test_setup_teardown(name, stores_set_up, stores_tear_down)

/* These are for a member that is not running. */

/* The caller owns the result. */
struct batch *stores_read(struct site *site);
/* Leaves it with those records and no others; NULL for none. */
void stores_replace(struct site *site, const struct batch *records);
/* Changes a bit in each stored record whose key is LIKE that. */
void stores_damage(struct site *site, const char *pattern);

/* Whether a store of that member has been kept with that suffix, and removing it. */
bool stores_is_set_aside(const struct site *site, const char *suffix);
void stores_remove_set_aside(const struct site *site, const char *suffix);

/* Partition 5, of h1, comes from the file; partition 6, of h3, from a command. */
void stores_make_partitions(void);
void stores_assert_partitions(void);
enum membership stores_membership(const char *host, uint16_t pkey);
/* Waits until that member is master, and every other that runs is in sync. */
void stores_settle_under(struct site *master);
