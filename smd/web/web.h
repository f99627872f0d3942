/* HTTP: the API, metrics and the page. */
#pragma once

#include "smd/config/settings.h"
#include "smd/control/accounts.h"
#include "smd/control/client_thread.h"
#include "smd/control/sites.h"

struct web;

/* Before the thread starts, on which all of web/ then runs. All are borrowed. Without an address it
 * serves nothing. */
struct web *web_open(struct client_thread *thread, struct accounts *accounts, struct sites *sites,
                     const struct settings *settings, struct error *error);
/* After client_thread_finish. Accepts NULL. */
void web_close(struct web *web);
