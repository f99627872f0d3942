/* The links that the history knows, numbered, so that a sample spends no bytes on naming them.
 * Nothing here does I/O, and all of it belongs on a worker. */
#pragma once

#include "base/loop.h"
#include "fabric/topology.h"
#include "proto/history.pb-c.h"

/* The history is paced to hold this much: a day, and a margin. */
enum { HISTORY_SPAN_MS = 26 * 3600000 };

struct link_list {
    millis time;
    uint32_t count;
    Smd__LinkList *record;
    struct blob *packed;
    struct guid_map node_by_guid, link_by_end;
};

/* NULL if `packed` is NULL or malformed. It takes a reference of its own. */
struct link_list *link_list_unpack(struct blob *packed, millis time);
/* Accepts NULL. */
void link_list_free(struct link_list *list);

/* Whether it has every link of the topology. `list` may be NULL. */
bool link_list_covers(const struct link_list *list, const struct topology *topology);
/* The topology's links, and those of `old` that went down lately. `old` may be NULL. */
struct link_list *link_list_renew(const struct link_list *old, const struct topology *topology,
                                  millis now);

/* A link has ends 0 and 1. If only one is on a switch, that is end 0. */
struct link_end {
    const Smd__ListedNode *node;
    uint32_t node_index;
    unsigned port;
};

struct link_end link_end(const struct link_list *list, uint32_t link, int end);
/* The link at that port, or NONE. `*end` says which end the port is. */
uint32_t link_at(const struct link_list *list, uint64_t node_guid, unsigned port, int *end);
/* Its end 0 in a topology; NULL unless the link is there. */
const struct port *link_port(const struct link_list *list, uint32_t link,
                             const struct topology *topology);
/* By the name that the node has in `topology`, or else had when it was listed. */
struct label link_end_node_label(struct link_end end, const struct topology *topology);
