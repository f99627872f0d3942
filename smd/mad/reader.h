/* A thread that carries MADs from one umad descriptor to the loop, in batches. libuv cannot watch
 * the descriptor itself, because under ibsim it is not a real one. Private to mad/. */
#pragma once

#include "base/loop.h"
#include "smd/mad/port.h"

struct reader;

/* `lost` runs on the loop if the descriptor fails, as it does when the device is removed. */
struct reader *reader_start(struct loop *loop, int descriptor, struct mad_port *port,
                            callback *lost, void *context);
/* Waits for the thread, and drops what it had queued. Accepts NULL. */
void reader_stop(struct reader *reader);
