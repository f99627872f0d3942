#include "smd/telemetry/records.h"

#include <sys/param.h>

#include "proto/telemetry.pb-c.h"
#include "smd/state/records.h"

const struct blob *tallies_record(const struct replica *replica, uint64_t node_guid)
{
    return record_packed(replica, record_key(RECORD_COUNTERS, node_guid));
}

static void read_tally(struct tally *tally, const Smd__TallyRecord *record)
{
    *tally = (struct tally){.time = record->time_ms,
                            .saturated = record->saturated,
                            .conditions = record->conditions,
                            .errors = record->errors,
                            .discards = record->discards,
                            .downs = record->downs,
                            .sent = record->sent,
                            .received = record->received,
                            .waited = record->waited,
                            .unbatched = record->unbatched,
                            .error_time = record->error_time_ms};
    for (size_t i = 0; i < MIN(MIN(record->n_totals, record->n_last), COUNTERS); i++) {
        tally->totals[i] = record->totals[i];
        tally->last[i] = record->last[i];
    }
    for (size_t i = 0; i < MIN(record->n_error_rates, ERROR_RATES); i++)
        tally->error_rates[i] = record->error_rates[i];
}

struct node_tallies *tallies_unpack(const struct blob *record, const struct node *node)
{
    Smd__CountersRecord *read = record_unpack(RECORD_COUNTERS, record);
    struct node_tallies *tallies =
        xcalloc(1, sizeof(*tallies) + (node->last_port + 1U) * sizeof(struct tally));

    tallies->last_port = node->last_port;
    if (!read)
        return tallies;
    tallies->abilities = read->abilities;
    tallies->misses = read->misses;
    for (size_t i = 0; i < read->n_ports; i++)
        if (read->ports[i]->port <= node->last_port)
            read_tally(&tallies->ports[read->ports[i]->port], read->ports[i]);
    message_free(read);
    return tallies;
}

/* The record borrows from the tally. */
static void write_tally(Smd__TallyRecord *record, unsigned port, const struct tally *tally)
{
    smd__tally_record__init(record);
    record->port = port;
    record->time_ms = tally->time;
    record->n_totals = record->n_last = COUNTERS;
    record->totals = (uint64_t *)tally->totals;
    record->last = (uint64_t *)tally->last;
    record->saturated = tally->saturated;
    record->conditions = tally->conditions;
    record->errors = tally->errors;
    record->discards = tally->discards;
    record->downs = tally->downs;
    record->sent = tally->sent;
    record->received = tally->received;
    record->waited = tally->waited;
    record->unbatched = tally->unbatched;
    record->error_time_ms = tally->error_time;
    record->n_error_rates = tally->error_rates[ERROR_RATES - 1] > 0 ? ERROR_RATES : 0;
    record->error_rates = (float *)tally->error_rates;
}

void tallies_put(struct replica *replica, uint64_t node_guid, const struct node_tallies *tallies)
{
    Smd__CountersRecord record = SMD__COUNTERS_RECORD__INIT;
    Smd__TallyRecord ports[UINT8_MAX + 1], *pointers[UINT8_MAX + 1];

    record.abilities = tallies->abilities;
    record.misses = tallies->misses;
    record.ports = pointers;
    for (unsigned number = 0; number <= tallies->last_port; number++)
        if (tallies->ports[number].time) {
            write_tally(&ports[number], number, &tallies->ports[number]);
            pointers[record.n_ports++] = &ports[number];
        }
    record_put(replica, record_key(RECORD_COUNTERS, node_guid), &record.base);
}

void tallies_prune(struct replica *replica, const struct topology *topology)
{
    records_of_absent_nodes_drop(replica, RECORD_COUNTERS, topology);
}
