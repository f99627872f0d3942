/* The operator's commands. Each is written once, takes and gives JSON, and can be reached through
 * any front: the control socket, HTTP, or another member's stream. */
#pragma once

#include "proto/control.pb-c.h"
#include "smd/control/arguments.h"
#include "smd/control/forms.h"
#include "sync/replica.h"

/* These values are those of the control API. */
enum outcome {
    OUTCOME_OK,
    OUTCOME_FAILED,
    OUTCOME_INVALID,
    OUTCOME_NOT_FOUND,
    OUTCOME_UNAVAILABLE
};

/* One command under way. It lives until call_succeed or call_fail, which may come much later. */
struct call;

enum command_flag {
    COMMAND_CHANGES = 1,     /* it changes something, so a front may ask for a credential */
    COMMAND_ON_MASTER = 2,   /* a standby passes it to the master */
    COMMAND_SOCKET_ONLY = 4, /* its answer holds keys */
};

struct command {
    const char *name; /* NULL ends a table */
    unsigned flags;
    /* `arguments` is an object, borrowed for as long as the call lives. */
    void (*run)(void *context, struct call *call, json_t *arguments);
    const char *takes; /* as for arguments_check; NULL for nothing */
};

struct control;

struct control *control_new(struct loop *loop, struct replica *replica);
/* Fails the calls that are waiting in call_wait or on the master. Free the fronts afterwards. */
void control_free(struct control *control);

/* Borrows both. */
void control_add(struct control *control, const struct command *table, void *context);
/* NULL if there is none. */
const struct command *control_find(const struct control *control, const char *name);

/* `done` is called once, perhaps before this returns. `result` is NULL unless the outcome is OK,
 * and `error` unless it is not; both are borrowed. `arguments` may be NULL, and gets a reference of
 * the call's own. */
typedef void call_finished(void *context, enum outcome outcome, json_t *result, const char *error);
void control_run(struct control *control, const char *name, json_t *arguments, const char *origin,
                 call_finished *done, void *context);
/* The same, for a Request. `done` borrows the Reply. */
typedef void reply_ready(void *context, const Smd__Reply *reply);
void control_run_request(struct control *control, const Smd__Request *request, const char *origin,
                         reply_ready *done, void *context);

/* For commands. */

/* Takes over the caller's reference to `result`. */
void call_succeed(struct call *call, json_t *result);
void call_fail(struct call *call, enum outcome outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Who asked, such as "uid 0 on sm1". */
const char *call_origin(const struct call *call);

/* Runs `check` every few milliseconds, until it ends the call or waits for something else. After
 * `limit` it runs once more with `expired`, and must then end the call. */
typedef void call_check(void *context, struct call *call, json_t *arguments, bool expired);
void call_wait(struct call *call, millis limit, call_check *check);
