/* The check that every table passes before it is installed. It shares nothing with the engines
 * but the graph. */
#pragma once

#include "base/error.h"
#include "routing/graph.h"

/* Hosts must reach all hosts and switches, switches must reach all hosts, and those routes together
 * must hold no credit loop. `tables` is by switch. A failure names the pair, or the loop's links.
 */
bool verify_routes(const struct graph *graph, struct blob *const *tables, struct error *error);
