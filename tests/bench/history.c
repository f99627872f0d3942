/* The size and cost of the history at 11,664 hosts, over 28 hours of virtual time. Scattered jobs
 * of 64 hosts fill the fabric; one port in 50 is congested, and one in 1,000 counts errors. Times
 * are CPU time. */
#include <stdio.h>
#include <sys/param.h>

#include "smd/state/records.h"
#include "smd/telemetry/diagnosis.h"
#include "tests/bench/cpu_time.h"
#include "tests/support/fabrics.h"
#include "tests/support/history_rig.h"

enum { RADIX = 36, JOB_HOSTS = 64, ROUND_MS = 300000, HOURS = 28, HISTORY_MB = 64 };

static void count_a_round(struct history_rig *rig, const struct topology *fabric, uint64_t round)
{
    EACH_NODE(node, fabric) {
        struct node_tallies *tallies = tallies_unpack(NULL, node);

        for (unsigned number = 1; number <= node->last_port; number++) {
            struct tally *tally = &tallies->ports[number];
            unsigned index = node->first_port + number;

            tally->time = loop_wall_clock(rig->loop);
            tally->totals[TRANSMIT_BYTES] = round * (index % 100) * 10000000000;
            tally->totals[TRANSMIT_WAIT] = round * (index % 50 ? 1000 : 1000000000);
            tally->totals[SYMBOL_ERRORS] = index % 1000 ? 0 : round * 20;
        }
        tallies_put(rig->replica, node->guid, tallies);
        free(tallies);
    }
}

static guid_list start_jobs(struct history_rig *rig, const struct topology *fabric)
{
    guid_list hosts = {0};
    uint64_t dice = 1;

    EACH_PORT(port, fabric)
        if (port_is_end(port) && port->number) {
            size_t other = test_random(&dice, (unsigned)hosts.count + 1);

            PUSH(hosts, port->guid);
            hosts.items[hosts.count - 1] = hosts.items[other];
            hosts.items[other] = port->guid;
        }
    for (size_t first = 0; first + JOB_HOSTS <= hosts.count; first += JOB_HOSTS) {
        Smd__JobRecord job = SMD__JOB_RECORD__INIT;
        char name[24];

        snprintf(name, sizeof(name), "%zu", first);
        job.name = name;
        job.rails = 1;
        job.n_ports = JOB_HOSTS;
        job.ports = hosts.items + first;
        record_put(rig->replica, record_named(RECORD_JOB, "%s", name), &job.base);
    }
    return hosts;
}

static void time_diagnosis(struct history_rig *rig, const char *what, const Smd__JobRecord *job,
                           struct port_rows ports)
{
    struct inquiry inquiry = {
        job, ports, 0, loop_wall_clock(rig->loop), state_subnet(rig->state), &rig->settings};
    struct link_history *history = recorder_history(rig->recorder);
    double began = cpu_ms();
    struct diagnosis diagnosis = diagnosis_make(&inquiry, history);

    printf("diagnosing the whole history for %s: %.0f ms on a worker, %zu links named\n", what,
           cpu_ms() - began, diagnosis.suspects.count);
    diagnosis_clear(&diagnosis);
    link_history_free(history);
}

static void count_record(void *count, const char *key, const struct blob *value)
{
    ++*(size_t *)count;
}

int main(void)
{
    struct topology *fabric = test_deep_tree(RADIX);
    size_t largest = 0, samples = 0;

    test_route(fabric, "ftree");
    struct history_rig *rig = history_rig_new(fabric, HISTORY_MB);
    guid_list hosts = start_jobs(rig, fabric);
    for (uint64_t round = 1; round <= HOURS * HOUR_MS / ROUND_MS; round++) {
        count_a_round(rig, fabric, round);
        virtual_loop_run(rig->loop, ROUND_MS);
        largest = MAX(largest, history_size(rig->replica));
    }
    double began = cpu_ms();
    struct link_history *history = recorder_history(rig->recorder);
    double taken = cpu_ms();
    link_history_make_latest(history);
    printf("a sample: %.1f ms on the loop, %.0f ms on a worker\n", taken - began, cpu_ms() - taken);
    record_each_packed(rig->replica, RECORD_LINK_SAMPLE, count_record, &samples);
    printf("%zu hosts: %zu samples cover %.1f h in at most %.1f MB\n", hosts.count, samples,
           (double)(loop_wall_clock(rig->loop) - link_history_start(history)) / HOUR_MS,
           (double)largest / 1e6);
    link_history_free(history);

    Smd__JobRecord *job = record_read(rig->replica, record_named(RECORD_JOB, "0"));
    time_diagnosis(rig, "a job", job, (struct port_rows){job->ports, job->n_ports, 1});
    time_diagnosis(rig, "all hosts", NULL, (struct port_rows){hosts.items, hosts.count, 1});
    message_free(job);
    free(hosts.items);
    history_rig_free(rig);
    return 0;
}
