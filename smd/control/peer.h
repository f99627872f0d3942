/* Who is at the other end of the control socket, as the kernel tells it. */
#pragma once

#include "smd/control/accounts.h"
#include "smd/control/errands.h"

/* `caller` has its person, account and role. It is NULL if the errand was abandoned. */
typedef void peer_identified(void *context, const struct caller *caller);

/* Calls `done` once. For root that is at once, because names may come from a directory that a
 * fault of the fabric has cut off. `login` is whom root says that it stands for, and may be empty.
 */
void peer_identify(int descriptor, const char *login, const struct accounts *accounts,
                   struct errands *errands, peer_identified *done, void *context);
