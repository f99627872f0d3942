#include "smd/probe/probe.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/digest.h"
#include "base/text.h"
#include "base/version.h"
#include "fabric/congestion.h"
#include "fabric/nvidia.h"
#include "smd/probe/trial.h"

enum { SAMPLES_OF_A_KIND = 2, MOST_TRIALS_OF_A_CHECK = 64 };

static const struct check {
    const char *name;
    trial_filter *applies;
    trial_start *start;
    const char *expectation;
} checks[] = {
#define PROBE_CHECK(...) {__VA_ARGS__},
#include "smd/probe/checks.def"
#undef PROBE_CHECK
};

static const char *const verdict_names[VERDICTS] = {"holds", "fails", "unknown"};

struct running_trial {
    struct trial trial; /* first, so that a step's pointer leads here */
    struct prober *prober;
    trial_step *next;
    json_t *entry; /* the report's */
};

/* Trials run one after another, so that a probe never crowds a sweep. */
struct prober {
    struct smps *smps;
    uint64_t own_guid;
    struct timer proceed;

    const struct subnet *subnet; /* NULL between probes */
    const struct node *only;
    struct dr_tree *routes;
    json_t *report, *devices; /* the devices are those of the current check */
    size_t check, next_port;
    unsigned verdicts[VERDICTS];
    struct guid_map tried_of_kind;
    struct running_trial running;
    probe_done *done;
    void *context;
};

static json_t *describe_device(const struct node *node)
{
    static const char *const types[] = {
        [NODE_ADAPTER] = "adapter", [NODE_SWITCH] = "switch", [NODE_ROUTER] = "router"};

    return json_pack("{ss ss? so so ss s[]}", "name", node_label(node).text, "type",
                     node->type < COUNT_OF(types) ? types[node->type] : NULL, "vendor",
                     json_sprintf("0x%06x", field(node->info, IB_NODE_VENDORID_F)), "device",
                     json_sprintf("0x%04x", field(node->info, IB_NODE_DEVID_F)), "firmware",
                     node_firmware(node).version, "replies");
}

static json_t *describe_reply(const struct smp_reply *reply)
{
    char hex[2 * UMAD_LEN_SMP_DATA + 1] = "";
    bool holds_key = reply->query->attribute == UMAD_SM_ATTR_PORT_INFO;

    for (size_t at = 0; reply->outcome == SMP_OK && at < UMAD_LEN_SMP_DATA; at++)
        snprintf(hex + 2 * at, 3, "%02x", holds_key && at < sizeof(uint64_t) ? 0 : reply->data[at]);
    return json_pack("{so so so ss}", "attribute", json_sprintf("0x%04x", reply->query->attribute),
                     "modifier", json_sprintf("0x%08x", reply->query->modifier), "status",
                     reply->outcome == SMP_UNANSWERED ? json_null() : json_integer(reply->status),
                     "data", hex);
}

static void on_reply(void *context, const struct smp_reply *reply)
{
    struct running_trial *running = &((struct prober *)context)->running;

    json_array_append_new(json_object_get(running->entry, "replies"), describe_reply(reply));
    running->next(&running->trial, reply);
}

void trial_get(struct trial *trial, uint16_t attribute, uint32_t modifier, trial_step *next)
{
    struct running_trial *running = (struct running_trial *)trial;
    struct smp_query query = {UMAD_METHOD_GET,      .attribute = attribute,
                              .modifier = modifier, .node = trial->node->guid,
                              .done = on_reply,     .context = running->prober};

    running->next = next;
    query.congestion.to = general_services_address(
        trial->topology, &running->prober->subnet->routing,
        topology_find_port(trial->topology, running->prober->own_guid), trial->port);
    dr_tree_path(running->prober->routes, trial->port, &query.path);
    smp_send(running->prober->smps, &query);
}

void trial_end(struct trial *trial, enum verdict verdict, const char *format, ...)
{
    struct running_trial *running = (struct running_trial *)trial;
    char text[512];
    va_list arguments;

    va_start(arguments, format);
    text_vformat(text, sizeof(text), format, arguments);
    va_end(arguments);
    json_object_set_new(running->entry, "verdict", json_string(verdict_names[verdict]));
    json_object_set_new(running->entry, "text", json_string(text));
    running->prober->verdicts[verdict]++;
    timer_start(&running->prober->proceed, 0);
}

bool trial_ends_without(struct trial *trial, const struct smp_reply *reply, enum verdict verdict)
{
    if (reply->outcome == SMP_REFUSED)
        trial_end(trial, verdict, "it refuses attribute 0x%04x, modifier 0x%x, with status 0x%04x",
                  reply->query->attribute, reply->query->modifier, reply->status);
    else if (reply->outcome == SMP_UNANSWERED)
        trial_end(trial, verdict, "it does not answer attribute 0x%04x, modifier 0x%x",
                  reply->query->attribute, reply->query->modifier);
    return reply->outcome != SMP_OK;
}

static uint64_t kind_of(const struct node *node)
{
    struct firmware firmware = node_firmware(node);
    uint64_t model = (uint64_t)field(node->info, IB_NODE_VENDORID_F) << 24 |
                     field(node->info, IB_NODE_DEVID_F) << 8 | node->type;

    return digest_mix(digest_bytes(firmware.version, strlen(firmware.version)), model) | 1;
}

static bool joins_sample(struct prober *prober, const struct port *port)
{
    const struct topology *topology = prober->subnet->topology;
    const struct node *node = port_node(topology, port);

    if (!port_is_end(port) || (prober->only && node != prober->only) ||
        !checks[prober->check].applies(topology, port))
        return false;
    uint64_t kind = kind_of(node);
    uint32_t tried = guid_map_get(&prober->tried_of_kind, kind);
    if (tried == SAMPLES_OF_A_KIND || !dr_tree_path(prober->routes, port, &(struct dr_path){0}))
        return false;
    guid_map_put(&prober->tried_of_kind, kind, tried == NONE ? 1 : tried + 1);
    return true;
}

static bool start_next_trial(struct prober *prober)
{
    const struct topology *topology = prober->subnet->topology;

    while (prober->next_port < topology->ports.count &&
           json_array_size(prober->devices) < MOST_TRIALS_OF_A_CHECK) {
        const struct port *port = &topology->ports.items[prober->next_port++];
        const struct node *node = port_node(topology, port);

        if (!joins_sample(prober, port))
            continue;
        prober->running =
            (struct running_trial){{topology, node, port}, prober, .entry = describe_device(node)};
        json_array_append_new(prober->devices, prober->running.entry);
        checks[prober->check].start(&prober->running.trial);
        return true;
    }
    return false;
}

static void begin_check(struct prober *prober, size_t check)
{
    prober->check = check;
    prober->next_port = 0;
    prober->devices = json_array();
    memset(prober->verdicts, 0, sizeof(prober->verdicts));
    guid_map_clear(&prober->tried_of_kind);
    timer_start(&prober->proceed, 0);
}

static void end_check(struct prober *prober)
{
    const struct check *check = &checks[prober->check];
    enum verdict verdict = prober->verdicts[VERDICT_FAILS]   ? VERDICT_FAILS
                           : prober->verdicts[VERDICT_HOLDS] ? VERDICT_HOLDS
                                                             : VERDICT_UNKNOWN;

    json_array_append_new(json_object_get(prober->report, "checks"),
                          json_pack("{ss ss ss so}", "name", check->name, "expectation",
                                    check->expectation, "verdict", verdict_names[verdict],
                                    "devices", prober->devices));
    prober->devices = NULL;
}

static void end_probe(struct prober *prober, json_t *report)
{
    dr_tree_free(prober->routes);
    subnet_unref(prober->subnet);
    guid_map_clear(&prober->tried_of_kind);
    prober->subnet = NULL;
    prober->done(prober->context, report);
}

static void proceed(void *context)
{
    struct prober *prober = context;

    if (start_next_trial(prober))
        return;
    end_check(prober);
    if (prober->check + 1 < COUNT_OF(checks))
        begin_check(prober, prober->check + 1);
    else
        end_probe(prober, prober->report);
}

bool prober_start(struct prober *prober, const struct subnet *subnet, const struct node *only,
                  probe_done *done, void *context, struct error *error)
{
    const struct port *own = topology_find_port(subnet->topology, prober->own_guid);

    if (prober->subnet)
        return fail(error, "another probe is under way");
    if (!own)
        return fail(error, "this member's port is not on the fabric");
    prober->subnet = subnet_ref(subnet);
    prober->only = only;
    prober->routes = dr_tree_new(subnet->topology, own);
    prober->report =
        json_pack("{ss si si s[]}", "version", SMD_VERSION, "switches", subnet->census.switches,
                  "adapter_ports", subnet->census.adapter_ports, "checks");
    prober->done = done;
    prober->context = context;
    begin_check(prober, 0);
    return true;
}

struct prober *prober_new(struct loop *loop, struct smps *smps, uint64_t own_guid)
{
    struct prober *prober = NEW(struct prober);

    prober->smps = smps;
    prober->own_guid = own_guid;
    timer_init(&prober->proceed, loop, proceed, prober);
    return prober;
}

void prober_free(struct prober *prober)
{
    if (prober && prober->subnet) {
        timer_stop(&prober->proceed);
        smps_cancel(prober->smps, prober);
        json_decref(prober->devices);
        json_decref(prober->report);
        end_probe(prober, NULL);
    }
    free(prober);
}
