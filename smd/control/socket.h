/* The control socket, where smctl connects. Whoever can write it can run every command. */
#pragma once

#include "smd/control/accounts.h"
#include "smd/control/client_thread.h"

struct control_socket;

/* Before the thread starts. It borrows that, and `control`. A socket that a dead smd left
 * behind is replaced; one that is in use is not. */
struct control_socket *control_socket_open(struct client_thread *thread,
                                           const struct accounts *accounts, const char *path,
                                           const char *member_name, struct error *error);
void control_socket_close(struct control_socket *server);
