/* A subnet to and from records. Private to state/. */
#pragma once

#include "fabric/subnet.h"
#include "sync/replica.h"

/* Writes what differs from `before`, which is what the records hold now, or NULL if that is not
 * known. Returns whether anything did. */
bool subnet_records_write(struct replica *replica, const struct subnet *before,
                          const struct subnet *after);
/* The caller owns the result, which is NULL unless the records hold a subnet. */
struct subnet *subnet_records_read(struct batch *gathered);
/* The records for subnet_records_read, which takes them over, and may run on a worker. */
struct batch *subnet_records_gather(const struct replica *replica);
/* Marks the records as no longer describing the fabric. */
void subnet_records_void(struct replica *replica);
bool subnet_records_exist(const struct replica *replica);
void subnet_records_watch(struct replica *replica, record_visitor *changed, void *context);

/* `memo` is zeroed or holds an earlier one. */
void subnet_records_read_routing(const struct replica *replica, struct routing_memo *memo);
