/* Which port each of a job's hosts has on each rail. */
#pragma once

#include "base/text.h"
#include "fabric/hosts.h"
#include "smd/state/job_records.h"

struct job_host {
    char *name;
    uint64_t guid; /* of the one port that the name stands for; 0 if it is a host's name */
};

typedef VECTOR(struct job_host) job_host_list;

/* Appends the ports that it has on the fabric. False, with the reason, if it has none. */
bool job_host_ports(const host_index *index, const struct topology *topology,
                    const struct job_host *host, guid_list *ports, struct error *error);

/* As in a JobRecord. Its owner frees `ports`. */
struct placement {
    uint64_t *ports;
    size_t rails;
};

/* Lays out `ports[rank]` for each host of `job`. A host that has as many as any other has them in
 * the order of their names. In one that has fewer, each goes on the rail of its like, or else stays
 * where `job` has it. */
struct placement placement_make(const host_index *index, const Smd__JobRecord *job,
                                const guid_list *ports);
