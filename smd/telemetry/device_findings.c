#include "smd/telemetry/device_findings.h"

#include <stdio.h>

#include "fabric/congestion.h"
#include "fabric/nvidia.h"

struct device {
    const struct node *node;
    uint32_t id;
    struct firmware firmware;
};

/* Each board has a line of firmware of its own. */
static int compare_kinds(const struct device *a, const struct device *b)
{
    return a->id != b->id ? COMPARE(a->id, b->id) : strcmp(a->firmware.psid, b->firmware.psid);
}

static int by_kind_and_version(const void *left, const void *right)
{
    const struct device *a = left, *b = right;

    return compare_kinds(a, b) ? compare_kinds(a, b)
                               : strverscmp(a->firmware.version, b->firmware.version);
}

/* Of two versions that are as common, the newer counts as the usual one. */
static void check_kind(const struct topology *topology, const struct device *first,
                       const struct device *end, findings *found)
{
    const struct device *usual = first;
    ptrdiff_t most = 0;

    for (const struct device *run = first, *at = first; at < end; at++) {
        if (by_kind_and_version(run, at) != 0)
            run = at;
        if (at - run + 1 >= most) {
            most = at - run + 1;
            usual = run;
        }
    }
    for (const struct device *at = first; at < end; at++) {
        struct finding finding = {FINDING_FIRMWARE, SEVERITY_NOTICE,
                                  node_port(topology, at->node, 0)};

        if (by_kind_and_version(usual, at) == 0)
            continue;
        snprintf(finding.text, sizeof(finding.text),
                 "%s has firmware %s, but %td of the %td devices of its kind have %s",
                 node_label(at->node).text, at->firmware.version, most, end - first,
                 usual->firmware.version);
        PUSH(*found, finding);
    }
}

/* An aggregation node's firmware is its switch's. */
static void check_firmware(const struct topology *topology, findings *found)
{
    VECTOR(struct device) devices = {0};

    EACH_NODE(node, topology) {
        struct device device = {node, field(node->info, IB_NODE_DEVID_F), node_firmware(node)};

        if (device.firmware.version[0] && !node_is_aggregator(node))
            PUSH(devices, device);
    }
    SORT(devices, by_kind_and_version);
    for (size_t first = 0, end = 1; first < devices.count; end++)
        if (end == devices.count || compare_kinds(&devices.items[first], &devices.items[end])) {
            check_kind(topology, devices.items + first, devices.items + end, found);
            first = end;
        }
    free(devices.items);
}

static void check_congestion_control(const struct topology *topology, findings *found)
{
    struct finding finding = {FINDING_NO_CONGESTION_CONTROL, SEVERITY_WARNING};
    const struct port *example = NULL;
    size_t asked = 0, lacking = 0;

    EACH_PORT(port, topology) {
        enum congestion_support support =
            port_is_end(port) ? port_congestion_support(topology, port) : CONGESTION_UNASKED;

        asked += support != CONGESTION_UNASKED;
        if (support == CONGESTION_LACKING && !lacking++)
            example = port;
    }
    if (!example)
        return;
    finding.port = node_port(topology, port_node(topology, example), 0);
    snprintf(finding.text, sizeof(finding.text),
             "%zu of %zu ports, such as %s, do not offer congestion control, so smd sets "
             "none there",
             lacking, asked, port_label(topology, example).text);
    PUSH(*found, finding);
}

void device_findings_add(const struct topology *topology, findings *found)
{
    check_firmware(topology, found);
    check_congestion_control(topology, found);
}
