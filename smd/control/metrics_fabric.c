/* The metrics of the fabric's problems, its ports and its jobs. */
#include <inttypes.h>
#include <math.h>

#include "fabric/hosts.h"
#include "smd/control/metrics.h"

struct metered_port {
    bool has_problem, has_fault; /* a fault is a problem that is more than a notice */
    char *labels;                /* once they have been needed */
    const Smd__CableEnd *lost_peer;
};

struct metering {
    FILE *out;
    struct snapshot *snapshot;
    findings found;
    struct metered_port *ports; /* by index */
};

static struct metered_port *metered(const struct metering *metering, const struct port *port)
{
    return &metering->ports[port_index(metering->snapshot->topology, port)];
}

/* A port keeps its labels while its link is down, or each reboot would break its series. */
static void note_lost_peers(struct metering *metering)
{
    EACH(cable, metering->snapshot->cables)
        for (int i = 0; i < 2; i++) {
            const struct port *port =
                cable_end_port(metering->snapshot->topology, (*cable)->ends[i]);

            if (port && !metered(metering, port)->lost_peer)
                metered(metering, port)->lost_peer = (*cable)->ends[!i];
        }
}

static void add_label(FILE *out, const char *name, const char *text)
{
    fprintf(out, ",%s=", name);
    metric_quote(out, text);
}

static void add_neighbours(FILE *out, const struct node *node, const struct node *peer,
                           unsigned peer_port)
{
    struct label host;

    if (node_host_name(node, &host) ||
        (node_is_switch(node) && peer && node_host_name(peer, &host)))
        add_label(out, "host", host.text);
    if (peer) {
        add_label(out, "peer", node_label(peer).text);
        fprintf(out, ",peer_port=\"%u\"", peer_port);
    }
}

static char *make_labels(const struct topology *topology, const struct port *port,
                         const Smd__CableEnd *lost_peer)
{
    const struct node *node = port_node(topology, port);
    const struct port *peer = port_peer(topology, port);
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    fprintf(out, "guid=\"0x%016" PRIx64 "\",port=\"%u\"", node->guid, port->number);
    add_label(out, "node", node_label(node).text);
    if (peer) {
        add_neighbours(out, node, port_node(topology, peer), peer->number);
    } else if (lost_peer) {
        struct node was = {lost_peer->node_guid,
                           .type = lost_peer->on_switch ? NODE_SWITCH : NODE_ADAPTER};

        text_copy(was.name, sizeof(was.name), lost_peer->name);
        add_neighbours(out, node, &was, lost_peer->port);
    } else {
        add_neighbours(out, node, NULL, 0);
    }
    fclose(out);
    return text;
}

/* Leaves the braces open. */
static void begin_port(struct metering *metering, const char *name, const struct port *port)
{
    struct metered_port *own = metered(metering, port);

    if (!own->labels)
        own->labels = make_labels(metering->snapshot->topology, port, own->lost_peer);
    fprintf(metering->out, "smd_%s{%s", name, own->labels);
}

static void write_findings(struct metering *metering, bool by_port)
{
    size_t counts[FINDING_KINDS] = {0};
    FILE *out = metering->out;

    metric_declare(out, "port_problem", "1 for each problem that `smctl health` finds at a port");
    EACH(finding, metering->found) {
        bool repeats = finding > metering->found.items && finding[-1].port == finding->port &&
                       finding[-1].kind == finding->kind;

        counts[finding->kind]++;
        if (!by_port || repeats)
            continue;
        begin_port(metering, "port_problem", finding->port);
        fprintf(out, ",kind=\"%s\",severity=\"%s\"} 1\n", finding_names[finding->kind],
                severity_names[finding->severity]);
    }
    metric_declare(out, "problems", "Problems that `smctl health` finds on the fabric");
    for (int kind = 0; kind < FINDING_KINDS; kind++)
        metric_write(out, "problems", "kind", finding_names[kind], (double)counts[kind]);
}

/* A fabric may have 70,000 ports, so a counter of errors appears only once it has counted one. */
static void write_ports(struct metering *metering, enum metered_ports ports)
{
    for (int counter = 0; counter < COUNTERS; counter++) {
        bool always = counter == TRANSMIT_BYTES || counter == RECEIVE_BYTES;
        char name[64];

        if (counter == TRANSMIT_PACKETS || counter == RECEIVE_PACKETS)
            continue;
        snprintf(name, sizeof(name), "port_%s_total", counter_kinds[counter].name);
        metric_declare(metering->out, name, counter_kinds[counter].meaning);
        EACH_PORT(port, metering->snapshot->topology) {
            const struct tally *tally = snapshot_tally(metering->snapshot, port);

            if ((ports != EVERY_PORT && !metered(metering, port)->has_problem) || !tally->time ||
                (!always && !tally->totals[counter]))
                continue;
            begin_port(metering, name, port);
            fprintf(metering->out, "} %" PRIu64 "\n", tally->totals[counter]);
        }
    }
}

/* They are gauges, since a sum of totals would jump whenever one of the job's ports came or went.
 */
enum job_figure { HOSTS, PORTS_UP, FAULTS, SENT, RECEIVED, WAITED, ERRORS, JOB_FIGURES };

static const struct {
    const char *name, *help;
} job_figures[JOB_FIGURES] = {
    {"job_hosts", "The hosts of a running job"},
    {"job_ports_up", "Its ports that have a link"},
    {"job_ports_with_problems", "Those whose link has a warning in `smctl health`"},
    {"job_transmit_bytes_per_second", "What its ports sent, between their last two readings"},
    {"job_receive_bytes_per_second", "What they received"},
    {"job_transmit_wait_ticks_per_second", "How long they waited to send"},
    {"job_errors_in_last_hour", "Physical errors at either end of their links"},
};

struct job_row {
    char *name;
    double figures[JOB_FIGURES];
};

struct job_rows {
    struct metering *metering;
    VECTOR(struct job_row) rows;
};

static bool add_job(void *context, const Smd__JobRecord *job)
{
    struct job_rows *jobs = context;
    struct snapshot *snapshot = jobs->metering->snapshot;
    struct job_row row = {xstrdup(job->name), {[HOSTS] = (double)job->n_hosts}};

    for (size_t i = 0; i < job->n_ports; i++) {
        const struct port *port =
            job->ports[i] ? topology_find_port(snapshot->topology, job->ports[i]) : NULL;
        const struct port *peer = port ? port_peer(snapshot->topology, port) : NULL;

        if (!peer)
            continue;
        const struct tally *tally = snapshot_tally(snapshot, port);
        row.figures[PORTS_UP]++;
        row.figures[FAULTS] +=
            metered(jobs->metering, port)->has_fault || metered(jobs->metering, peer)->has_fault;
        row.figures[SENT] += tally->sent;
        row.figures[RECEIVED] += tally->received;
        row.figures[WAITED] += tally->waited;
        row.figures[ERRORS] += tally->errors + snapshot_tally(snapshot, peer)->errors;
    }
    text_make_printable(row.name);
    PUSH(jobs->rows, row);
    return true;
}

/* Prometheus keeps the label "job" for what it scrapes. */
static void write_jobs(struct metering *metering, const struct job_history *running)
{
    struct job_rows jobs = {metering};

    job_history_each(running, 0, NEVER, add_job, &jobs);
    metric_declare(metering->out, "jobs", "Jobs that are running");
    fprintf(metering->out, "smd_jobs %zu\n", jobs.rows.count);
    for (int figure = 0; figure < JOB_FIGURES; figure++) {
        metric_declare(metering->out, job_figures[figure].name, job_figures[figure].help);
        EACH(row, jobs.rows)
            metric_write(metering->out, job_figures[figure].name, "job_name", row->name,
                         round(row->figures[figure]));
    }
    EACH(row, jobs.rows)
        free(row->name);
    free(jobs.rows.items);
}

void metrics_write_fabric(FILE *out, struct snapshot *snapshot, const struct job_history *jobs,
                          enum metered_ports ports)
{
    size_t count = snapshot->topology->ports.count;
    struct metering metering = {out, snapshot, findings_collect(snapshot),
                                NEW_ARRAY(struct metered_port, count)};

    note_lost_peers(&metering);
    EACH(finding, metering.found) {
        metered(&metering, finding->port)->has_problem = true;
        metered(&metering, finding->port)->has_fault |= finding->severity > SEVERITY_NOTICE;
    }
    write_findings(&metering, ports != NO_PORTS);
    if (ports != NO_PORTS)
        write_ports(&metering, ports);
    if (jobs)
        write_jobs(&metering, jobs);
    for (size_t i = 0; i < count; i++)
        free(metering.ports[i].labels);
    free(metering.ports);
    free(metering.found.items);
}
