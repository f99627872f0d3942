#include "smd/telemetry/findings.h"
#include "fabric/refusals.h"
#include "fabric/speeds.h"
#include "smd/telemetry/device_findings.h"

#include <math.h>
#include <stdarg.h>
#include <sys/param.h>

const char *const finding_names[FINDING_KINDS] = {
    "down",      "narrow",   "slow",      "flapping",  "errors",
    "climbing",  "discards", "congested", "saturated", "silent",
    "duplicate", "drained",  "refused",   "firmware",  "no-congestion-control",
};

static const struct {
    enum condition condition;
    enum finding_kind kind;
    enum severity severity;
} conditions[] = {
    {CONDITION_ERRORS, FINDING_ERRORS, SEVERITY_WARNING},
    {CONDITION_CLIMBING, FINDING_CLIMBING, SEVERITY_WARNING},
    {CONDITION_DISCARDS, FINDING_DISCARDS, SEVERITY_WARNING},
    {CONDITION_CONGESTED, FINDING_CONGESTED, SEVERITY_NOTICE},
};

enum { WIDTH_4X = 2, WIDTH_2X = 16, FULL_WIDTH = 4 };

struct search {
    struct snapshot *snapshot;
    const struct topology *topology;
    findings found;
    float *downs;         /* by port: how often sweeps saw its cable go */
    uint64_t *lost_peers; /* by port: the node that its cable last led to, if that is down */
    const struct lane_speed *usual_speed;
    unsigned usual_lanes;
};

struct label link_rate_label(const struct topology *topology, const struct port *port)
{
    struct label label;

    snprintf(label.text, sizeof(label.text), "%ux %s", port_lanes(port),
             port_speed_name(topology, port));
    return label;
}

struct label duration_label(millis from, millis to)
{
    unsigned long seconds = to > from ? (to - from) / 1000 : 0;
    struct label label;

    if (!seconds)
        snprintf(label.text, sizeof(label.text), "less than a second");
    else if (seconds < 120)
        snprintf(label.text, sizeof(label.text), "%lu s", seconds);
    else if (seconds < 7200)
        snprintf(label.text, sizeof(label.text), "%lu min", seconds / 60);
    else
        snprintf(label.text, sizeof(label.text), "%lu h", seconds / 3600);
    return label;
}

__attribute__((format(printf, 5, 6))) static void
add(struct search *search, const struct port *port, enum finding_kind kind, enum severity severity,
    const char *format, ...)
{
    struct finding finding = {kind, severity, port};
    va_list arguments;

    if (port->peer == NONE)
        finding.lost_peer = search->lost_peers[port_index(search->topology, port)];
    /* Whoever drained it knows that it needs work, and no traffic depends on it. */
    if (severity == SEVERITY_WARNING &&
        drains_cover_port(&search->snapshot->drains, search->topology, port)) {
        finding.severity = SEVERITY_NOTICE;
        finding.kind = port->peer == NONE && port->number ? FINDING_DRAINED : kind;
    }
    va_start(arguments, format);
    vsnprintf(finding.text, sizeof(finding.text), format, arguments);
    va_end(arguments);
    PUSH(search->found, finding);
}

static void add_for_link(struct search *search, const struct port *port, enum finding_kind kind,
                         enum severity severity, const char *words)
{
    add(search, port, kind, severity, "%s, cabled to %s, %s",
        port_label(search->topology, port).text,
        port_label(search->topology, port_peer(search->topology, port)).text, words);
}

static bool is_cable(const struct topology *topology, const struct port *port)
{
    const struct port *peer = port_peer(topology, port);

    return peer && port < peer && port->mbps && !node_is_aggregator(port_node(topology, port)) &&
           !node_is_aggregator(port_node(topology, peer));
}

/* The speed and width that more than half of the links reach. */
static void find_the_usual(struct search *search)
{
    size_t by_speed[LANE_SPEEDS] = {0}, by_lanes[FULL_WIDTH + 1] = {0}, links = 0;

    EACH_PORT(port, search->topology)
        if (is_cable(search->topology, port)) {
            by_speed[port_speed(search->topology, port) - lane_speeds]++;
            by_lanes[MIN(port_lanes(port), FULL_WIDTH)]++;
            links++;
        }
    search->usual_speed = lane_speeds;
    for (size_t i = 0, slower = 0; i < LANE_SPEEDS && slower * 2 < links; i++) {
        search->usual_speed = &lane_speeds[i];
        slower += by_speed[i];
    }
    for (size_t i = 0, narrower = 0; i <= FULL_WIDTH && narrower * 2 < links; i++) {
        search->usual_lanes = (unsigned)i;
        narrower += by_lanes[i];
    }
}

static unsigned at_both_ends(const struct topology *topology, const struct port *port,
                             enum MAD_FIELDS name)
{
    return field(port->info, name) & field(port_peer(topology, port)->info, name);
}

static unsigned most_lanes(unsigned widths)
{
    return widths & WIDTH_4X ? FULL_WIDTH : widths & WIDTH_2X ? 2 : 1;
}

/* A link should reach what both ends have enabled, and what is usual here if both support that. */
static void check_rate(struct search *search, const struct port *port)
{
    const struct topology *topology = search->topology;
    bool extended = port_capabilities(topology, port) &
                    port_capabilities(topology, port_peer(topology, port)) & CAP_EXTENDED_SPEEDS;
    unsigned widths = at_both_ends(topology, port, IB_PORT_LINK_WIDTH_SUPPORTED_F);
    unsigned basic = at_both_ends(topology, port, IB_PORT_LINK_SPEED_SUPPORTED_F);
    unsigned fast = extended * at_both_ends(topology, port, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F);
    unsigned lanes =
        MAX(most_lanes(widths & at_both_ends(topology, port, IB_PORT_LINK_WIDTH_ENABLED_F)),
            MIN(most_lanes(widths), search->usual_lanes));
    const struct lane_speed *speed =
        MAX(lane_speed_among(basic & at_both_ends(topology, port, IB_PORT_LINK_SPEED_ENABLED_F),
                             fast & at_both_ends(topology, port, IB_PORT_LINK_SPEED_EXT_ENABLED_F)),
            MIN(lane_speed_among(basic, fast), search->usual_speed));
    char words[96];

    if (port_lanes(port) < lanes) {
        snprintf(words, sizeof(words), "runs at %ux, although both ends support %ux",
                 port_lanes(port), lanes);
        add_for_link(search, port, FINDING_NARROW, SEVERITY_WARNING, words);
    }
    if (port_speed(topology, port) < speed) {
        snprintf(words, sizeof(words), "runs at %s, although both ends support %s",
                 port_speed_name(topology, port), speed->name);
        add_for_link(search, port, FINDING_SLOW, SEVERITY_WARNING, words);
    }
}

static void check_flapping(struct search *search, const struct port *port)
{
    const struct port *ends[] = {port, port_peer(search->topology, port)};
    struct tally worst = {0};
    char words[128] = "is in quarantine for flapping";

    for (int i = 0; i < 2; i++) {
        const struct tally *tally = snapshot_tally(search->snapshot, ends[i]);
        float seen = search->downs[port_index(search->topology, ends[i])];

        if (tally->conditions & CONDITION_FLAPPING)
            worst.downs = MAX(worst.downs, tally->downs);
        if (lroundf(seen) >= search->snapshot->limits.link_flap_limit)
            worst.downs = MAX(worst.downs, seen);
    }
    if (worst.downs == 0 && !(port->flags & PORT_FLAPPING))
        return;
    if (worst.downs > 0)
        tally_explain(&worst, CONDITION_FLAPPING, words, sizeof(words));
    add_for_link(search, port, FINDING_FLAPPING, SEVERITY_WARNING, words);
}

static void check_counters(struct search *search, const struct port *port)
{
    const struct tally *tally = snapshot_tally(search->snapshot, port);
    char words[128];

    for (size_t i = 0; i < COUNT_OF(conditions); i++)
        if (tally->conditions & conditions[i].condition) {
            tally_explain(tally, conditions[i].condition, words, sizeof(words));
            add_for_link(search, port, conditions[i].kind, conditions[i].severity, words);
        }
    if (tally->saturated) {
        snprintf(words, sizeof(words), "has stopped counting %s, since the counter is full",
                 counter_kinds[__builtin_ctz(tally->saturated)].name);
        add_for_link(search, port, FINDING_SATURATED, SEVERITY_NOTICE, words);
    }
}

static void check_port(struct search *search, const struct port *port)
{
    const struct topology *topology = search->topology;

    if (port->flags & PORT_DUPLICATE)
        add(search, port, FINDING_DUPLICATE, SEVERITY_CRITICAL,
            "the node beyond %s has the GUID of another, and is left out",
            port_label(topology, port).text);
    else if (port->flags & PORT_SILENT)
        add(search, port, FINDING_SILENT, SEVERITY_WARNING,
            "%s has a link, but the node beyond it does not answer",
            port_label(topology, port).text);
    if (is_cable(topology, port)) {
        check_rate(search, port);
        check_flapping(search, port);
        if (port->flags & PORT_DRAINED)
            add_for_link(search, port, FINDING_DRAINED, SEVERITY_NOTICE, "is drained");
    }
    if (port->peer != NONE)
        check_counters(search, port);
}

/* Once for the node, however many ports it has. */
static void check_answers(struct search *search, const struct node *node)
{
    if (snapshot_tallies(search->snapshot, node)->misses < MISSES_UNTIL_SILENT)
        return;
    EACH_PORT_OF(port, search->topology, node)
        if (port_is_end(port)) {
            add(search, port, FINDING_SILENT, SEVERITY_WARNING,
                "%s does not answer queries for its counters", node_label(node).text);
            return;
        }
}

static void check_refusals(struct search *search, const struct node *node)
{
    EACH_REFUSAL(refusal, node)
    if (refusal_speaks_for_its_kind(node, refusal))
        add(search, node_port(search->topology, node, refusal->port), FINDING_REFUSED,
            refusal->is_critical ? SEVERITY_CRITICAL : SEVERITY_WARNING, "%s",
            refusal_text(search->topology, node, refusal).text);
}

/* A host's link goes down whenever the host does, so that is only worth a notice. */
static void check_cable(struct search *search, const Smd__CableRecord *cable)
{
    const struct port *first = cable_end_port(search->topology, cable->ends[0]);
    const struct port *port = first ? first : cable_end_port(search->topology, cable->ends[1]);
    const Smd__CableEnd *near = cable->ends[!first], *far = cable->ends[!!first];
    float downs = faded(cable->downs, cable->down_ms, search->snapshot->now);
    bool flaps = lroundf(downs) >= search->snapshot->limits.link_flap_limit;

    if (!port)
        return;
    search->downs[port_index(search->topology, port)] = downs;
    if (!cable_is_down(search->topology, cable))
        return;
    /* The latest comes first, and a link that is up has been reported as silent or duplicate. */
    if (search->lost_peers[port_index(search->topology, port)])
        return;
    search->lost_peers[port_index(search->topology, port)] = far->node_guid;
    if (port->flags & (PORT_SILENT | PORT_DUPLICATE))
        return;
    add(search, port, flaps ? FINDING_FLAPPING : FINDING_DOWN,
        flaps || cable->ends[1]->on_switch ? SEVERITY_WARNING : SEVERITY_NOTICE,
        "%s[%u], cabled to %s[%u], %shas been down for %s", near->name, near->port, far->name,
        far->port, flaps ? "is flapping, and " : "",
        duration_label(cable->down_ms, search->snapshot->now).text);
}

static int by_port(const void *a, const void *b)
{
    const struct finding *left = a, *right = b;

    return left->port == right->port ? COMPARE(left->kind, right->kind)
                                     : COMPARE(left->port, right->port);
}

findings findings_collect(struct snapshot *snapshot)
{
    struct search search = {snapshot, snapshot->topology,
                            .downs = NEW_ARRAY(float, snapshot->topology->ports.count),
                            .lost_peers = NEW_ARRAY(uint64_t, snapshot->topology->ports.count)};

    find_the_usual(&search);
    EACH(cable, snapshot->cables)
        check_cable(&search, *cable);
    EACH_PORT(port, snapshot->topology)
        check_port(&search, port);
    EACH_NODE(node, snapshot->topology) {
        check_answers(&search, node);
        check_refusals(&search, node);
    }
    device_findings_add(snapshot->topology, &search.found);
    SORT(search.found, by_port);
    free(search.downs);
    free(search.lost_peers);
    return search.found;
}
