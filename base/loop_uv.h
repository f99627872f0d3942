/* A loop in real time, on libuv. */
#pragma once

#include <uv.h>

#include "base/loop.h"

struct loop *loop_uv_new(void);
/* For parts that do I/O of their own. */
uv_loop_t *loop_uv_raw(struct loop *loop);
/* Waits for offloaded work and for closing handles. Every other handle must be closed already. */
void loop_uv_free(struct loop *loop);

/* From any thread: runs `run` on the loop's own, in the order of posting. */
void loop_uv_post(struct loop *loop, callback *run, void *context);
/* For a loop that has stopped: runs what has been posted, and returns how much that was. */
size_t loop_uv_run_posted(struct loop *loop);

/* A close callback that frees `handle->data`. */
void loop_uv_free_data(uv_handle_t *handle);
