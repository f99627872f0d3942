/* The findings at ports, as problems. Those that a missing node explains become one. */
#include "smd/control/health.h"
#include "smd/sweep/bystander.h"

#include <assert.h>

enum { HOSTS_NAMED = 4 };

static const char slowed[] = "Traffic across this link is slowed.";
static const char lossy[] = "Traffic across this link loses packets.";
static const char mend[] = "Drain the link, and clean, reseat or replace its cable.";

static const struct {
    const char *affects, *advice;
} guidance[FINDING_KINDS] = {
    [FINDING_DOWN] = {"Nothing can use this link.",
                      "Check the cable and both ends. If this is as it should be, run `smctl "
                      "forget-cables`."},
    [FINDING_NARROW] = {slowed, mend},
    [FINDING_SLOW] = {slowed, "Check that the cable is made for that speed, and reseat it."},
    [FINDING_FLAPPING] = {"Each time that it goes down, traffic across it is lost.",
                          "Reseat or replace the cable. `smctl port release` ends a quarantine."},
    [FINDING_ERRORS] = {lossy, mend},
    [FINDING_CLIMBING] = {"The link may soon fail.", mend},
    [FINDING_DISCARDS] = {lossy,
                          "Look for a stalled host or a link that is down beyond this port."},
    [FINDING_CONGESTED] = {slowed, "`smctl diagnose` shows which traffic meets here."},
    [FINDING_SATURATED] = {"New errors there go unseen.", "Clear it with `perfquery -R`."},
    [FINDING_SILENT] = {"smd cannot watch or manage the node.",
                        "Check its driver and firmware, or restart it."},
    [FINDING_DUPLICATE] = {"The second node gets no LID, and carries no traffic.",
                           "Give one of the two its own GUID."},
    [FINDING_DRAINED] = {"Routes keep off this link."},
    [FINDING_REFUSED] = {"The device lacks that part of its configuration.",
                         "Mend or restart the device, and run `smctl sweep`."},
    [FINDING_FIRMWARE] = {NULL, "Bring devices of one model to one version."},
};

static void add_finding(struct health *health, const struct finding *finding)
{
    json_t *problem = health_add(health,
                                 (struct problem){finding->severity, finding_names[finding->kind],
                                                  guidance[finding->kind].affects,
                                                  guidance[finding->kind].advice, finding->port},
                                 "%s", finding->text);

    if (problem && finding->lost_peer)
        json_object_set_new(problem, "lost_peer", json_guid(finding->lost_peer));
}

/* What the records of lost cables tell of a node that is gone. */
struct absence {
    const Smd__CableEnd *node;
    millis since;
    json_t *hosts; /* the names of those that went with it */
};

static struct absence find_absence(const struct snapshot *snapshot, uint64_t guid)
{
    struct absence absence = {.hosts = json_array()};

    EACH(cable, snapshot->cables)
        for (int i = 0; i < 2; i++) {
            const Smd__CableEnd *own = (*cable)->ends[i], *far = (*cable)->ends[!i];

            if (own->node_guid != guid)
                continue;
            if (!absence.node)
                absence = (struct absence){own, (*cable)->down_ms, absence.hosts};
            if (!far->on_switch && (*cable)->down_ms == absence.since &&
                !topology_find_port(snapshot->topology, far->port_guid))
                json_array_append_new(absence.hosts, json_printable(far->name));
        }
    assert(absence.node); /* a lost peer is one that a cable named */
    return absence;
}

static struct error describe_loss(const struct absence *absence)
{
    size_t count = json_array_size(absence->hosts), length = 0;
    char names[HOSTS_NAMED * (sizeof(struct label) + 2)] = "";
    struct error text;

    for (size_t i = 0; i < count && i < HOSTS_NAMED; i++)
        length += (size_t)snprintf(names + length, sizeof(names) - length, "%s%.95s", i ? ", " : "",
                                   json_string_value(json_array_get(absence->hosts, i)));
    if (!absence->node->on_switch)
        fail(&text, "The host cannot use this adapter.");
    else if (count)
        fail(&text, "It cuts off %zu adapter%s: %s%s.", count, count == 1 ? "" : "s", names,
             count > HOSTS_NAMED ? " and others" : "");
    else
        fail(&text, "The fabric has less bandwidth without it.");
    return text;
}

/* `links` are the findings at its neighbours' ports. */
static void add_absent_node(struct health *health, const struct finding *links, size_t count)
{
    const struct snapshot *snapshot = health->snapshot;
    struct absence absence = find_absence(snapshot, links->lost_peer);
    struct error affects = describe_loss(&absence);
    json_t *ends = json_array();
    bool is_silent = false;

    for (size_t i = 0; i < count; i++) {
        is_silent |= links[i].kind == FINDING_SILENT;
        json_array_append_new(ends, json_port_end(snapshot->topology, links[i].port));
    }
    json_t *problem = health_add(
        health,
        (struct problem){SEVERITY_WARNING, finding_names[is_silent ? FINDING_SILENT : FINDING_DOWN],
                         affects.text,
                         is_silent ? guidance[FINDING_SILENT].advice
                                   : "Check its power and its cables. If it has gone for good, run "
                                     "`smctl forget-cables`.",
                         links->port},
        "%s%s has %s for %s; it was cabled to %s%s", absence.node->on_switch ? "the switch " : "",
        absence.node->name, is_silent ? "had a link, but has not answered," : "been gone",
        duration_label(absence.since, snapshot->now).text,
        port_label(snapshot->topology, links->port).text, count > 1 ? " and others" : "");
    json_t *more = json_pack("{so s{so so so so}}", "lost_peer", json_guid(links->lost_peer),
                             "gone", "name", json_printable(absence.node->name), "node_guid",
                             json_guid(links->lost_peer), "links", ends, "hosts", absence.hosts);
    json_object_update(problem, more);
    json_decref(more);
}

static int by_lost_peer(const void *a, const void *b)
{
    const struct finding *left = a, *right = b;

    return left->lost_peer != right->lost_peer ? COMPARE(left->lost_peer, right->lost_peer)
                                               : COMPARE(left->port, right->port);
}

/* A host whose link is down needs no more than the notice at its port. */
static bool tells_of_absence(const struct snapshot *snapshot, const struct finding *finding)
{
    return finding->lost_peer && !topology_find_node(snapshot->topology, finding->lost_peer) &&
           (finding->kind == FINDING_DOWN || finding->kind == FINDING_SILENT) &&
           finding->severity == SEVERITY_WARNING;
}

void health_add_findings(struct health *health)
{
    findings found = findings_collect(health->snapshot), absences = {0};

    EACH(finding, found)
        if (tells_of_absence(health->snapshot, finding))
            PUSH(absences, *finding);
    SORT(absences, by_lost_peer);
    for (size_t at = 0, end; at < absences.count; at = end) {
        end = FIRST_NOT(link, absences, link->lost_peer <= absences.items[at].lost_peer);
        add_absent_node(health, &absences.items[at], end - at);
    }
    /* Each drain is one problem, however many links it has. */
    EACH(finding, found)
        if (!tells_of_absence(health->snapshot, finding) && finding->kind != FINDING_DRAINED)
            add_finding(health, finding);
    free(absences.items);
    free(found.items);
}

/* A port that smd holds back because of a refusal has been reported with that. */
static bool is_left_waiting(const struct topology *topology, const struct port *port)
{
    return port_awaits_sm(port) && !port_node(topology, port)->refusals &&
           !port_node(topology, port_peer(topology, port))->refusals;
}

static void add_unconfigured(struct health *health, json_t *status, size_t count,
                             const char *example, const struct port *at)
{
    health_add(health,
               (struct problem){SEVERITY_CRITICAL, "unconfigured", "Those links carry no traffic.",
                                "Have the master sweep, or let another SM take over.", at},
               "%zu port%s a link that %s has not made Active, such as %s", count,
               count == 1 ? " has" : "s have",
               string_at(status, "master") ? string_at(status, "master") : "an SM", example);
}

void health_add_unconfigured(struct health *health, json_t *status)
{
    json_t *seen = json_object_get(status, "unconfigured");
    const struct port *example = NULL;
    size_t count = 0;

    if (seen)
        add_unconfigured(health, status, (size_t)number_at(seen, "count"), text_at(seen, "example"),
                         NULL);
    if (seen || !health->snapshot)
        return;
    const struct topology *topology = health->snapshot->topology;
    EACH_PORT(port, topology)
        if (is_left_waiting(topology, port) && (!count++ || port_is_end(port)))
            example = port;
    if (example)
        add_unconfigured(health, status, count, port_label(topology, example).text, example);
}
