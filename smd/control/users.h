/* What the commands about users and tokens work on. */
#pragma once

#include "smd/config/settings.h"
#include "smd/control/control.h"
#include "smd/state/events.h"
#include "smd/state/state.h"
#include "smd/state/users.h"

/* All are borrowed. */
struct user_sources {
    struct loop *loop;
    struct replica *replica;
    struct state *state;
    struct events *events;
    /* Optional: hears of this member's own writes, which the replica tells to no watcher. */
    record_visitor *written;
    void *context;
};

/* As record_put, for a user or a token. */
bool users_put(const struct user_sources *sources, struct record_key key,
               const ProtobufCMessage *message);

/* For the names of tokens too. */
bool user_name_check(const char *name, struct error *error);

/* Returns how many it had. */
size_t tokens_revoke_all(const struct user_sources *sources, const char *user);

/* Each reads a list that an administrator typed. Release the result with message_free. It is NULL
 * on failure. `subnet` may be NULL. */
Smd__Ranges *ranges_read_keys(json_t *texts, struct error *error);
Smd__Ranges *ranges_read_hosts(const struct subnet *subnet, json_t *texts, struct error *error);
