/* What a device has answered with an error. It is part of the node, and so is published and
 * mirrored with it: a new master neither asks nor reports it again. smd/sweep/attempts.h decides
 * what goes in. */
#pragma once

#include "fabric/topology.h"

/* After so many refusals in a row, smd leaves it. */
enum { REFUSALS_TO_GIVE_UP = 4 };
/* For the few requests to which silence is a refusal. */
enum { STATUS_NO_ANSWER = 0xffff };

/* `what`, `modifier`, `port` and `is_get` say which request it is. It has no padding, so that
 * refusals compare as bytes. */
struct refusal {
    uint64_t wanted;   /* a digest of what was asked; 0 once it is to be tried again */
    uint32_t modifier; /* of a table's block; otherwise 0 */
    uint16_t status;   /* 0 if the device agreed, and then did not do it */
    uint8_t port, count;
    bool is_get;
    bool is_critical; /* it concerns P_Keys or the M_Key */
    bool is_named;    /* smd has given up on it, now or before, and has told the operator */
    char what[37];    /* an attribute or a field, by the specification's name */
};

_Static_assert(sizeof(struct refusal) == 56, "a refusal has padding");

/* Pointers into a node's refusals last until those next change. */
#define EACH_REFUSAL(each, node)                                                                   \
    for (const struct refusal *each = (node)->refusals ? (const void *)(node)->refusals->bytes     \
                                                       : NULL;                                     \
         each && (const uint8_t *)each < (node)->refusals->bytes + (node)->refusals->size; each++)

/* The one that is about the same request as `like`, or NULL. */
const struct refusal *node_refusal(const struct node *node, const struct refusal *like);
void node_put_refusal(struct node *node, const struct refusal *refusal);
/* Keeps those for which `keep` is true. It may change them. */
void node_filter_refusals(struct node *node, bool (*keep)(void *context, struct refusal *refusal),
                          void *context);
/* The port has been reset, or with 0 the whole node, so its refusals are counted afresh. */
void node_restart_refusals(struct node *node, unsigned port);

/* The first named refusal of `what`, at any of the node's ports; or NULL. */
const struct refusal *node_refuses(const struct node *node, const char *what);
/* Whether the port has refused that, or with NULL anything critical, even once. */
bool port_has_refused(const struct topology *topology, const struct port *port, const char *what);

/* The operator hears of one refusal for each node and `what`. This is whether it is that one. */
bool refusal_speaks_for_its_kind(const struct node *node, const struct refusal *refusal);
/* A sentence about it, and about the others of its kind. */
struct error refusal_text(const struct topology *topology, const struct node *node,
                          const struct refusal *refusal);
