/* Topologies for tests, as a survey would find them: every link is 4x QDR, with an MTU of 4096, and
 * in Init. GUIDs follow the order in which nodes are added. The caller frees each topology. */
#pragma once

#include "fabric/topology.h"

uint32_t test_add_switch(struct topology *topology, const char *name, unsigned ports);
uint32_t test_add_host(struct topology *topology, const char *name, unsigned ports);
/* Joins the first free port of each. */
void test_cable(struct topology *topology, uint32_t a, uint32_t b);
/* Finishes it, and gives out LIDs. */
void test_address(struct topology *topology, unsigned lmc);
/* Routes it, and installs the tables. */
void test_route(struct topology *topology, const char *chain);

/* By description. Both abort if there is no such node. */
struct node *test_node(const struct topology *topology, const char *name);
struct port *test_port(const struct topology *topology, const char *name, unsigned number);

/* These are finished and addressed. Hosts are h0, h1 and so on. */
struct topology *test_fat_tree(unsigned leaves, unsigned spines, unsigned hosts_each);
/* Three levels of switches with that many ports. */
struct topology *test_deep_tree(unsigned radix);
/* A side of 1 is no dimension. Switches are s0, s1 and so on, along x first; each has one host. */
struct topology *test_grid(unsigned x, unsigned y, unsigned z, bool wraps);
struct topology *test_dragonfly(unsigned groups, unsigned size);
struct topology *test_ring(unsigned switches);
struct topology *test_random_fabric(unsigned switches, uint64_t seed);

/* A number below `limit`, the same on every machine for the same seed. */
unsigned test_random(uint64_t *state, unsigned limit);
