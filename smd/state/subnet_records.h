/* A subnet to and from records. Private to state/. */
#pragma once

#include "fabric/subnet.h"
#include "sync/replica.h"

/* The changes that turn the nodes' records from `before` into `after`. If `before` is NULL they
 * name every node of `after`, and no other. It may run on a worker. The caller owns the batch. */
struct batch *subnet_records_of_nodes(const struct subnet *before, const struct subnet *after);
/* Deletes the records of the nodes that the subnet lacks. */
void subnet_records_drop_absent(struct replica *replica, const struct subnet *subnet);
/* Without this, the nodes' records mean nothing. Returns whether it changed. */
bool subnet_records_put_summary(struct replica *replica, const struct subnet *subnet);

/* The records for subnet_records_read, which takes them over, and may run on a worker. Its
 * result shares each table that has not changed with `earlier`, which may be NULL. */
struct gathered_subnet *subnet_records_gather(const struct replica *replica,
                                              const struct subnet *earlier);
/* The caller owns the result, which is NULL unless the records hold a subnet. */
struct subnet *subnet_records_read(struct gathered_subnet *gathered);

/* Marks the records as no longer describing the fabric. */
void subnet_records_void(struct replica *replica);
bool subnet_records_exist(const struct replica *replica);
void subnet_records_watch(struct replica *replica, record_visitor *changed, void *context);

/* `memo` is zeroed or holds an earlier one. */
void subnet_records_read_routing(const struct replica *replica, struct routing_memo *memo);
