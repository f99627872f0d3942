/* What is wrong with the fabric in a snapshot. */
#pragma once

#include "smd/telemetry/snapshot.h"

enum severity { SEVERITY_NOTICE, SEVERITY_WARNING, SEVERITY_CRITICAL };

enum finding_kind {
    FINDING_DOWN,
    FINDING_NARROW,
    FINDING_SLOW,
    FINDING_FLAPPING,
    FINDING_ERRORS,
    FINDING_CLIMBING,
    FINDING_DISCARDS,
    FINDING_CONGESTED,
    FINDING_SATURATED,
    FINDING_SILENT,
    FINDING_DUPLICATE,
    FINDING_DRAINED,
    FINDING_REFUSED,
    FINDING_FIRMWARE,
    FINDING_NO_CONGESTION_CONTROL,
    FINDING_KINDS
};

extern const char *const finding_names[FINDING_KINDS];

/* `port` points into the snapshot's topology. It is a switch's port 0 for a switch as a whole. */
struct finding {
    enum finding_kind kind;
    enum severity severity;
    const struct port *port;
    uint64_t lost_peer; /* the node that was beyond it, if its link is down */
    char text[360];
};

typedef VECTOR(struct finding) findings;

/* In order of port. The caller frees `items`. */
findings findings_collect(struct snapshot *snapshot);

/* Such as "4x HDR". */
struct label link_rate_label(const struct topology *topology, const struct port *port);
/* Such as "12 min". */
struct label duration_label(millis from, millis to);
