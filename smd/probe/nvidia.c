/* Whether GeneralInfo and MlnxExtPortInfo are laid out as fabric/nvidia.c reads them. */
#include "fabric/nvidia.h"

#include <stdio.h>

#include "fabric/speeds.h"
#include "smd/probe/trial.h"

static const struct {
    enum nvidia_capability bit;
    const char *name;
    bool only_in_switches;
} capabilities[] = {
    {NVIDIA_PRIVATE_LFTS, "private LFTs", true},
    {NVIDIA_ADAPTIVE_ROUTING, "adaptive routing", true},
    {NVIDIA_EXT_PORT_INFO, "MlnxExtPortInfo"},
    {NVIDIA_VIRTUALIZATION, "virtualization"},
    {NVIDIA_SHARP_NODE, "SHARP"},
    {NVIDIA_CONGESTION_CONTROL, "NVIDIA's congestion control"},
};

static void on_capabilities(struct trial *trial, const struct smp_reply *reply)
{
    char names[256] = "";
    size_t length = 0;

    if (trial_ends_without(trial, reply, VERDICT_UNKNOWN))
        return;
    for (size_t i = 0; i < COUNT_OF(capabilities); i++) {
        if (!general_info_has_capability(reply->data, capabilities[i].bit))
            continue;
        if (capabilities[i].only_in_switches && !node_is_switch(trial->node)) {
            trial_end(trial, VERDICT_FAILS, "expected %s only in a switch, but bit %u is set",
                      capabilities[i].name, capabilities[i].bit);
            return;
        }
        length += (size_t)snprintf(names + length, sizeof(names) - length, "%s%s",
                                   length ? ", " : "", capabilities[i].name);
    }
    if (length)
        trial_end(trial, VERDICT_HOLDS, "it offers %s", names);
    else
        trial_end(trial, VERDICT_UNKNOWN, "it offers nothing that smd knows");
}

void try_capabilities(struct trial *trial)
{
    trial_get(trial, ATTR_GENERAL_INFO, GENERAL_INFO_CAPABILITIES, on_capabilities);
}

static void on_firmware(struct trial *trial, const struct smp_reply *reply)
{
    if (trial_ends_without(trial, reply, VERDICT_UNKNOWN))
        return;
    struct firmware firmware = general_info_firmware(reply->data);
    if (firmware.version[0] && firmware.psid[0] && !strchr(firmware.psid, '?'))
        trial_end(trial, VERDICT_HOLDS, "version %s, PSID %s", firmware.version, firmware.psid);
    else
        trial_end(trial, VERDICT_FAILS, "expected a version and a PSID, but read '%s' and '%s'",
                  firmware.version, firmware.psid);
}

void try_firmware(struct trial *trial)
{
    trial_get(trial, ATTR_GENERAL_INFO, GENERAL_INFO_FIRMWARE, on_firmware);
}

static void on_ext_port_info(struct trial *trial, const struct smp_reply *reply)
{
    const struct port *port = node_port(trial->topology, trial->node, reply->query->modifier);
    const struct lane_speed *speed = port_speed(trial->topology, port);

    if (trial_ends_without(trial, reply, VERDICT_UNKNOWN))
        return;
    if (!ext_port_info_shows_fdr10(reply->data))
        trial_end(trial, VERDICT_HOLDS, "port %u runs %s", port->number, speed->name);
    else if (speed == &lane_speeds[QDR])
        trial_end(trial, VERDICT_HOLDS, "port %u runs FDR10", port->number);
    else
        trial_end(trial, VERDICT_FAILS, "expected no FDR10 on port %u, which runs %s", port->number,
                  speed->name);
}

void try_ext_port_info(struct trial *trial)
{
    EACH_PORT_OF(port, trial->topology, trial->node)
        if (port->peer != NONE && port_end(trial->topology, port) == trial->port) {
            trial_get(trial, ATTR_MLNX_EXT_PORT_INFO, port->number, on_ext_port_info);
            return;
        }
    trial_end(trial, VERDICT_UNKNOWN, "it has no link");
}
