#include "smd/state/adaptive_state.h"

#include "base/text.h"
#include "proto/adaptive.pb-c.h"
#include "smd/state/records.h"

bool adaptive_state_read(const struct replica *replica, struct adaptive_state *state)
{
    Smd__AdaptiveRecord *record = record_read(replica, record_only(RECORD_ADAPTIVE));

    *state = (struct adaptive_state){0};
    if (!record)
        return false;
    text_copy(state->fault.text, sizeof(state->fault.text), record->fault);
    text_copy(state->obstacle.text, sizeof(state->obstacle.text), record->obstacle);
    state->summary =
        (struct adaptive_summary){record->switches,   record->groups,    record->most_groups,
                                  record->most_ports, record->bandwidth, record->static_bandwidth};
    message_free(record);
    return true;
}

void adaptive_state_write(struct replica *replica, const struct adaptive_state *state)
{
    Smd__AdaptiveRecord record = SMD__ADAPTIVE_RECORD__INIT;

    if (!state) {
        record_delete(replica, record_only(RECORD_ADAPTIVE));
        return;
    }
    record.fault = (char *)state->fault.text;
    record.obstacle = (char *)state->obstacle.text;
    record.switches = state->summary.switches;
    record.groups = state->summary.groups;
    record.most_groups = state->summary.most_groups;
    record.most_ports = state->summary.most_ports;
    record.bandwidth = state->summary.bandwidth;
    record.static_bandwidth = state->summary.static_bandwidth;
    record_put(replica, record_only(RECORD_ADAPTIVE), &record.base);
}
