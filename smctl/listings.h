/* The commands "nodes", "node" and "links", and the cells that other tables share with them. */
#pragma once

#include "smctl/command.h"
#include "smctl/table.h"

/* Gathers every page of "nodes" or "links". The caller owns the result, which is NULL on failure.
 */
json_t *ask_for_all_pages(const char *socket, const char *command, json_t *arguments,
                          struct error *error);

/* "leaf3[12]", or "-" for null. */
void add_port_end(struct libscols_table *table, json_t *end);
/* An array of strings, with commas between. */
void add_words(struct libscols_table *table, json_t *words);
