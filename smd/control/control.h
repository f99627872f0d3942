/* Runs the operator's commands, which take and give JSON, for every front: the control socket,
 * HTTP, and the other members' streams.
 *
 * No client may hold the loop, or it would cause an election. So clients queue and take turns
 * (turns.c), and whatever grows with the fabric is built and written on a worker (answers.c). */
#pragma once

#include "commands/commands.h"
#include "proto/control.pb-c.h"
#include "smd/control/arguments.h"
#include "smd/control/caller.h"
#include "smd/control/forms.h"
#include "smd/control/handlers.h"
#include "sync/replica.h"

/* These values are those of the control API. A busy member is UNAVAILABLE. */
enum outcome {
    OUTCOME_OK,
    OUTCOME_FAILED,
    OUTCOME_INVALID,
    OUTCOME_NOT_FOUND,
    OUTCOME_UNAVAILABLE,
    OUTCOME_FORBIDDEN
};

struct control;

struct control *control_new(struct loop *loop, struct replica *replica);
/* Tells every caller that smd is stopping. A call that waits on a sweep, a barrier or a worker
 * must still be ended, as if nothing had happened. */
void control_free(struct control *control);

/* Borrows the context that the commands of that part get. Every part needs one before a call. */
void control_provide(struct control *control, enum command_part part, void *context);

/* A status section: "loop", with the longest turns and how many commands wait or were refused. */
void control_add_status(void *control, json_t *status);

/* For smd's own parts, which do not queue. `done` is called once, perhaps before this returns.
 * `result` is NULL unless the outcome is OK, and `error` unless it is not; both are borrowed.
 * `arguments` may be NULL, and gets a reference of the call's own. */
typedef void call_finished(void *context, enum outcome outcome, json_t *result, const char *error);
void control_run(struct control *control, const char *name, json_t *arguments, const char *origin,
                 call_finished *done, void *context);
/* The same, as a part of another call, whose caller it has. */
void call_run_another(const struct call *call, const char *name, json_t *arguments,
                      call_finished *done, void *context);

/* For clients. */

/* Turns a borrowed result into what a route answers with. A JSON string stands for its own text.
 * It runs on any thread. */
typedef json_t *answer_reshaper(json_t *result);

/* `text` is the answer, or else why it failed. The callee frees it. */
typedef void answer_ready(void *context, enum outcome outcome, char *text, size_t size);

struct submission {
    const char *command; /* borrowed */
    json_t *arguments;   /* taken over, for another thread, so it shares no part; may be NULL */
    answer_reshaper *reshape; /* may be NULL */
    bool is_noted;            /* if it succeeds, the events say who ran it */
    answer_ready *done;       /* called once, perhaps at once */
    void *context;
    struct caller caller;
};

/* A caller whose role does not allow the command is refused here, whatever the front. */
void control_submit(struct control *control, const struct submission *submission);

/* For commands. Each call is ended by one of the first three. */

/* Takes over the caller's reference to `result`, which a worker may read: nobody changes it any
 * more. */
void call_succeed(struct call *call, json_t *result);
void call_fail(struct call *call, enum outcome outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

struct failure {
    enum outcome outcome;
    struct error error;
};

/* Returns NULL. */
json_t *fail_with(struct failure *failure, enum outcome outcome, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Runs on a worker, once, even if smd is stopping. It reads only `arguments` and `inputs`, which
 * nobody changes, and releases `inputs`. It returns the result, or what fail_with returns. */
typedef json_t *answer_builder(void *inputs, json_t *arguments, struct failure *failure);
/* For any answer that grows with the fabric, or with what is stored. */
void call_answer_on_worker(struct call *call, answer_builder *build, void *inputs);

/* Like an answer_builder, but it only calls fail_with, or does not. */
typedef void call_vetter(void *inputs, json_t *arguments, struct failure *failure);
/* Fails the call if the vetter does, and otherwise goes on with `if_good`, on the loop. */
void call_vet_on_worker(struct call *call, call_vetter *vetter, void *inputs,
                        command_handler *if_good);

const struct caller *call_caller(const struct call *call);
/* The caller in words, such as "alice on sm1". */
const char *call_origin(const struct call *call);
struct control *call_control(const struct call *call);
/* Whether it is a query or is for the master, and this member's subnet still trails the records
 * that it had when it was asked. A client's call does not start meanwhile. */
bool call_lacks_subnet(const struct call *call);

/* Runs `step` in the caller's next turn, so that one sweep can end hundreds of calls without
 * holding the loop. When smd is stopping, and for its own parts, it runs at once. */
void call_continue(struct call *call, callback *step, void *context);

/* Runs `check` every few milliseconds, until it ends the call or waits for something else. After
 * `limit` it runs once more with `expired`, and must then end the call. */
typedef void call_check(void *context, struct call *call, json_t *arguments, bool expired);
void call_wait(struct call *call, millis limit, call_check *check);
