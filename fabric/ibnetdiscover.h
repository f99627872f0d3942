/* Topologies as text: what ibnetdiscover prints, and the short form that ibsim also reads. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "fabric/topology.h"

/* The caller frees the result, which is finished, and NULL on failure; the error names the line.
 * Cabled ports are Active, and hold the LIDs that the text gives, if any. Nodes without a GUID get
 * the one that ibsim would give them. Lines that are no part of a record, such as a shell prompt or
 * the headings of `ibnetdiscover -g`, are skipped. */
struct topology *ibnetdiscover_parse(const char *text, struct error *error);
struct topology *ibnetdiscover_read(const char *path, struct error *error);

enum ibnetdiscover_flag {
    /* For ibsim 0.10: no speed above HDR, routers at 4x, and only plain characters in descriptions.
     */
    IBNETDISCOVER_FOR_IBSIM = 1,
};

void ibnetdiscover_write(FILE *file, const struct topology *topology, unsigned flags);

/* The name in quotes that the text gives a node, such as H-0002c903000ca5c1: ibsim's SIM_HOST. */
struct label ibnetdiscover_id(const struct node *node);
