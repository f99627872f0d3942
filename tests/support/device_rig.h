/* A small fat tree on the strict model, with a master on h0 and a standby on h2, for tests of what
 * smd writes to devices. There is one rig at a time. Each function fails the test that it upsets.
 */
#pragma once

#include "tests/support/unit.h"

#include "tests/support/sa_requests.h"
#include "tests/support/world.h"

struct device_rig {
    struct world *world;
    struct hardware *hardware;
    struct topology *fabric;
    struct site *master, *standby;
    char partitions[32]; /* the file's path, once there is one */
};

extern struct device_rig devices;

/* Takes over the topology, which must have h0 and h2. Its switches can enforce partitions. */
void devices_build(struct topology *fabric);
int devices_set_up(void **state);
int devices_tear_down(void **state);
#define DEVICE_TEST(name) cmocka_unit_test_setup_teardown(name, devices_set_up, devices_tear_down)
#define DEVICE_TEST_ON_ITS_OWN_FABRIC(name) cmocka_unit_test_teardown(name, devices_tear_down)

/* For both members: before they start, or while they run. */
void devices_set(const char *setting, const char *value);
void devices_change(const char *setting, const char *value);
/* Writes the partition file, and has a master that runs reload it. */
void devices_partition(const char *text);
/* These two wait for the master to converge, whether or not the fabric is then whole. */
void devices_start(void);
void devices_converge(void);
/* Waits until the fabric is whole as well. */
void devices_settle(void);
/* Kills the master. The standby takes its place, in the rig too. */
void devices_fail_over(void);

/* Runs a command on the master. */
void devices_run(const char *command, const char *arguments);
/* The same, without waiting for its answer. */
void devices_start_command(const char *command, const char *arguments);
/* Whether the answer to a command without arguments holds that text. */
bool devices_says(struct site *site, const char *command, const char *text);
/* How many recorded events hold that text. */
unsigned devices_events(const char *text);

struct port *devices_host(const char *name);
/* The switch port that a host is cabled to. */
struct port *devices_facing(const char *name);
struct hardware_port *devices_model_of(const struct port *port);
uint16_t devices_pkey_at(const struct port *port, unsigned index);
bool devices_carry(const char *from, const char *to, uint16_t pkey, unsigned sl);
/* Takes the host's link down for long enough that the master sees it. */
void devices_bounce(const char *name);
/* Sets so far: of every attribute, and of all but PortInfo, SwitchInfo and SMInfo. */
size_t devices_sets(void);
size_t devices_table_sets(void);

/* Sends a request to SA, and returns the status, or -1 without an answer. */
int devices_ask(const char *from, sa_packet request, sa_packet *reply);
