/* Keeps the file that the setting subnet_lst names true to the published subnet, on any member. */
#pragma once

#include "smd/state/state.h"

struct subnet_file;

/* NULL if `path` is. A watcher points at it: free it when the state changes no more. */
struct subnet_file *subnet_file_new(struct loop *loop, struct state *state, const char *path);
void subnet_file_free(struct subnet_file *file);
