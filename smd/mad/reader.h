/* Reads one umad descriptor on the loop. libuv cannot watch the descriptor, because under ibsim it
 * is not a real one (fd_to_dev, in umad2sim.c), so a thread waits on it and wakes the loop. Private
 * to mad/. */
#pragma once

#include "base/loop.h"
#include "smd/mad/port.h"

/* All borrowed. */
struct reader_parts {
    struct loop *loop;
    struct mad_port *port;
    int descriptor;
    bool acts_at_once; /* its handlers leave nothing to do on the loop's next turn */
    callback *lost;    /* the descriptor has failed, as it does when the device is removed */
    void *context;
};

struct reader;

struct reader *reader_start(struct reader_parts parts);
/* Waits for the thread. Accepts NULL. */
void reader_stop(struct reader *reader);
