/* A fat tree of two spines and two leaves, with hosts h0 to h3 on leaf0 and h4 to h7 on leaf1.
 * It runs until its input ends, and answers each line there with one line:
 *
 *     unplug NODE PORT, plug NODE PORT, reboot NODE      "done"
 *     function HOST INDEX, function-on-shared-lid ...    "done", and a virtual function starts
 *     misuse                                             what a real fabric would have punished
 *     forgive                                            "done", and the misuse is forgotten
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>

#include <uv.h>

#include "tests/kernel/fabric/fabric.h"
#include "tests/support/fabrics.h"

enum { LEAVES = 2, SPINES = 2, HOSTS_EACH = 4 };

static void power_on(struct fabric *fabric)
{
    struct topology *topology = test_fat_tree(LEAVES, SPINES, HOSTS_EACH);

    hardware_init(&fabric->hardware, topology);
    fabric->trap_due = NEW_ARRAY(uint64_t, topology->ports.count);
    EACH_NODE(node, topology)
        if (!node_is_switch(node))
            fabric->hosts[fabric->host_count++] = node_port(topology, node, 1);
    adapters_update(fabric);
}

static const char *obey(struct fabric *fabric, char *line)
{
    struct hardware *hardware = &fabric->hardware;
    const char *verb = strsep(&line, " \n"), *name = strsep(&line, " \n");
    unsigned port = line ? strtoul(line, NULL, 10) : 0;

    if (strcmp(verb, "misuse") == 0)
        return hardware->misuse.text;
    if (strcmp(verb, "forgive") == 0)
        hardware->misuse.text[0] = '\0';
    else if (strcmp(verb, "unplug") == 0)
        hardware_unplug(hardware, test_port(hardware->fabric, name, port));
    else if (strcmp(verb, "plug") == 0)
        hardware_plug(hardware, test_port(hardware->fabric, name, port));
    else if (strcmp(verb, "reboot") == 0)
        hardware_reboot(hardware, test_node(hardware->fabric, name));
    else if (strcmp(verb, "function") == 0 || strcmp(verb, "function-on-shared-lid") == 0)
        functions_start(fabric, test_port(hardware->fabric, name, 1), port, strchr(verb, '-'));
    else
        errx(2, "no such command: %s", verb);
    return "done";
}

static bool serve_console(struct fabric *fabric)
{
    char line[128];

    if (!fgets(line, sizeof(line), stdin))
        return false;
    const char *reply = obey(fabric, line);
    adapters_update(fabric);
    puts(reply);
    return true;
}

int main(void)
{
    static struct fabric fabric;

    fabric.channel = open("/dev/soft_hca", O_RDWR);
    if (fabric.channel < 0)
        err(1, "cannot open /dev/soft_hca");
    power_on(&fabric);
    setlinebuf(stdout);
    puts("done");
    for (;;) {
        struct pollfd inputs[] = {{fileno(stdin), POLLIN}, {fabric.channel, POLLIN}};

        poll(inputs, COUNT_OF(inputs), TRAP_REPEAT_MS);
        adapters_serve(&fabric);
        if (inputs[0].revents && !serve_console(&fabric))
            return 0;
        smps_send_traps(&fabric, uv_hrtime() / 1000000);
    }
}
