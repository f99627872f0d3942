#include "tests/support/device_rig.h"

#include <unistd.h>

#include "fabric/pkeys.h"
#include "tests/support/fabrics.h"

enum { PATIENCE_MS = 20000, GLANCE_MS = 50 };

struct device_rig devices;

void devices_build(struct topology *fabric)
{
    struct world *world = world_new(fabric, 1);

    devices = (struct device_rig){world, &world->hardware, fabric};
    devices.master = world_add_site(world, "h0", 10);
    devices.standby = world_add_site(world, "h2", 5);
    devices.hardware->clock = &world->now;
    hardware_add_enforcement_and_arbitration(devices.hardware);
}

int devices_set_up(void **state)
{
    devices_build(test_fat_tree(3, 2, 2));
    return 0;
}

int devices_tear_down(void **state)
{
    world_free(devices.world);
    unlink(devices.partitions);
    return 0;
}

void devices_set(const char *setting, const char *value)
{
    site_set(devices.master, setting, value);
    site_set(devices.standby, setting, value);
}

void devices_change(const char *setting, const char *value)
{
    devices_set(setting, value);
    json_decref(site_command(devices.master, "reload", "{}", &(struct error){0}));
    devices_converge();
}

void devices_partition(const char *text)
{
    if (!devices.partitions[0]) {
        snprintf(devices.partitions, sizeof(devices.partitions), "/tmp/smd-partitions-XXXXXX");
        close(mkstemp(devices.partitions));
        devices_set("partitions", devices.partitions);
    }
    FILE *file = fopen(devices.partitions, "w");
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
    if (devices.master->member)
        devices_run("reload", "{}");
}

void devices_converge(void)
{
    for (millis waited = 0, calm = 0; calm < 4; waited += GLANCE_MS) {
        struct sweep_status status = sweeper_status(devices.master->member->sweeper);

        if (waited > PATIENCE_MS)
            assert_string_equal(status.problem ? status.problem : "it is busy", "it converges");
        calm = status.converged ? calm + 1 : 0;
        world_run(devices.world, GLANCE_MS);
    }
    assert_string_equal(devices.hardware->misuse.text, "");
}

void devices_start(void)
{
    site_start(devices.master);
    site_start(devices.standby);
    world_run(devices.world, 3000);
    devices_converge();
}

void devices_settle(void)
{
    struct error why = {""};

    world_run(devices.world, GLANCE_MS);
    if (!world_settle(devices.world, PATIENCE_MS, &why))
        assert_string_equal(why.text, "");
}

void devices_fail_over(void)
{
    struct site *old = devices.master;

    site_kill(old);
    devices.master = devices.standby;
    devices.standby = old;
    devices_converge();
}

void devices_run(const char *command, const char *arguments)
{
    struct error error;

    json_decref(site_command(devices.master, command, arguments, &error));
    assert_string_equal(error.text, "");
}

static void ignore_answer(void *context, enum outcome outcome, json_t *result, const char *error)
{
}

void devices_start_command(const char *command, const char *arguments)
{
    json_t *parsed = json_loads(arguments, 0, NULL);

    devices.master->clock = devices.world->now;
    control_run(devices.master->member->control, command, parsed, "a test", ignore_answer, NULL);
    json_decref(parsed);
}

bool devices_says(struct site *site, const char *command, const char *text)
{
    json_t *answer = site_command(site, command, "{}", &(struct error){""});
    char *all = json_dumps(answer, JSON_COMPACT);

    assert_non_null(all);
    bool found = strstr(all, text);
    free(all);
    json_decref(answer);
    return found;
}

struct search {
    const char *text;
    unsigned count;
};

static void count_event(void *context, const struct event *event)
{
    struct search *search = context;

    search->count += strstr(event->text, search->text) != NULL;
}

unsigned devices_events(const char *text)
{
    struct search search = {text};

    events_each(devices.master->member->events, 0, count_event, &search);
    return search.count;
}

struct port *devices_host(const char *name)
{
    return test_port(devices.fabric, name, 1);
}

struct port *devices_facing(const char *name)
{
    return &devices.fabric->ports.items[devices_model_of(devices_host(name))->cable];
}

struct hardware_port *devices_model_of(const struct port *port)
{
    return &devices.hardware->ports[port_index(devices.fabric, port)];
}

uint16_t devices_pkey_at(const struct port *port, unsigned index)
{
    return pkey_in_block(port_pkey_block(devices.fabric, port, 0), index);
}

bool devices_carry(const char *from, const char *to, uint16_t pkey, unsigned sl)
{
    return hardware_carry(devices.hardware, devices_host(from), devices_host(to)->lid, pkey, sl) ==
           devices_host(to);
}

void devices_bounce(const char *name)
{
    hardware_unplug(devices.hardware, devices_host(name));
    world_run(devices.world, 500);
    hardware_plug(devices.hardware, devices_host(name));
    world_run(devices.world, 500);
    devices_converge();
}

size_t devices_sets(void)
{
    size_t count = 0;

    for (size_t attribute = 0; attribute < COUNT_OF(devices.hardware->sets); attribute++)
        count += devices.hardware->sets[attribute];
    return count;
}

size_t devices_table_sets(void)
{
    const size_t *sets = devices.hardware->sets;

    return devices_sets() - sets[UMAD_SM_ATTR_PORT_INFO] - sets[UMAD_SM_ATTR_SWITCH_INFO] -
           sets[UMAD_SM_ATTR_SM_INFO];
}

static void keep_reply(void *reply, const struct port *port, const struct mad *mad)
{
    memcpy(reply, mad->bytes, mad->size < sizeof(sa_packet) ? mad->size : sizeof(sa_packet));
}

int devices_ask(const char *from, sa_packet request, sa_packet *reply)
{
    *reply = (sa_packet){0};
    devices.world->host_receives = keep_reply;
    devices.world->host_context = reply;
    world_ask_sa(devices.world, devices_host(from), &request, sizeof(request));
    world_run(devices.world, 100);
    devices.world->host_receives = NULL;
    return reply->mad_hdr.method ? be16toh(reply->mad_hdr.status) : -1;
}
