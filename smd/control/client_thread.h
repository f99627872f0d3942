/* The thread on which the control socket and HTTP do their I/O. Accepting, TLS, parsing and copying
 * all happen here, on a loop of its own, so no client's connection costs the member's loop
 * anything. The two threads share no state, and only post to each other. */
#pragma once

#include "smd/control/control.h"

struct client_thread;

/* Borrows both. Open the fronts on its loop, and then start it. */
struct client_thread *client_thread_new(struct loop *loop, struct control *control);
struct loop *client_thread_loop(const struct client_thread *thread);
void client_thread_start(struct client_thread *thread);
/* To end it: stop it, free `control`, finish it, which answers every call, close the fronts, and
 * free it. These three accept NULL. */
void client_thread_stop(struct client_thread *thread);
void client_thread_finish(struct client_thread *thread);
void client_thread_free(struct client_thread *thread);

/* The rest is for the fronts, on this thread. */

/* As control_submit, but `done` is called on this thread, and never at once. */
void client_submit(struct client_thread *thread, const struct submission *submission);

/* Running out of memory would end smd, so what is held for clients has a limit. Small requests and
 * answers always fit: the number of connections bounds those. */
enum held_for { HELD_REQUESTS, HELD_ANSWERS };
bool client_memory_has_room(const struct client_thread *thread, enum held_for what, size_t size);
/* `*held` is one connection's share, which becomes `size`. */
void client_memory_hold(struct client_thread *thread, enum held_for what, size_t *held,
                        size_t size);
