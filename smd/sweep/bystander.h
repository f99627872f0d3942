/* While an SM that is no member is master, there is no mirror to say whether it does its work. So
 * this reads the fabric now and then, and looks for links that it leaves inactive. It writes
 * nothing. */
#pragma once

#include "base/json.h"
#include "smd/sweep/sweeper.h"

struct bystander;

/* Its link is up, and no SM has made it Active. */
static inline bool port_awaits_sm(const struct port *port)
{
    return port->peer != NONE && port->state > PORT_DOWN && port->state < PORT_ACTIVE;
}

/* `is_wanted` says whether such an SM is master now. Free the result before the SMPs. */
struct bystander *bystander_new(const struct sweep_parts *parts, bool (*is_wanted)(void *context),
                                void *context);
/* Accepts NULL. */
void bystander_free(struct bystander *bystander);

/* A status section: "unconfigured", with the `count` of such ports and an `example`. */
void bystander_add_status(void *bystander, json_t *status);
