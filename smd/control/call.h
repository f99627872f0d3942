/* A call's way from its client to its command and back. Private to the files named below. */
#pragma once

#include <uthash.h>

#include "smd/control/control.h"

/* JSON of up to this many bytes is read or written on the loop, in well under a millisecond. */
enum { SMALL_JSON = 16 << 10 };

typedef void call_step(struct call *call);

struct binding {
    const struct command *command;
    command_handler *serve;
    enum command_part part;
    unsigned running; /* calls that have started, here or on the master, and not ended */
};

/* One client's calls of one command. */
struct queue {
    struct call *waiting;
    unsigned calls;            /* those waiting, and those under way */
    struct queue *prev, *next; /* among those with a call waiting */
    UT_hash_handle hh;
    char key[];
};

struct call {
    struct control *control; /* NULL once the caller has been told that smd is stopping */
    struct binding *binding;
    void *command_context;
    struct caller caller;
    char origin[128];
    json_t *arguments;
    char *arguments_text; /* on their way to or from the stream */
    bool came_from_peer, has_started, is_noted;
    struct stamp started_under;
    uint64_t subnet_version; /* state_version when it was asked */
    struct audited *audited; /* what the audit trail is to say; NULL for a call that only reads */
    bool needs_no_entry;     /* it has one by now, here or on the master */

    /* The caller has one of these two. */
    call_finished *wants_json;
    answer_ready *wants_text;
    void *context;
    answer_reshaper *reshape;

    /* The answer, in whichever form it has reached. */
    answer_builder *build;
    void *inputs;
    json_t *result;
    char *text;
    size_t size;
    struct failure failure;

    struct queue *queue; /* NULL for smd's own parts */
    callback *step;      /* what its next turn does, once it has started */
    void *step_context;
    call_step *work, *after_work;
    struct call *prev_waiting, *next_waiting; /* for a turn, or for a worker */

    call_vetter *vet; /* it has `inputs` meanwhile */
    command_handler *if_good;

    call_check *check;
    millis deadline;
    struct timer timer;
    uint64_t id, forwarded_to; /* while the master has it */
    struct call *prev, *next;
};

struct control {
    struct loop *loop;
    struct replica *replica;
    struct binding *bindings; /* one for each row of the table */
    void *contexts[COMMAND_PARTS];
    struct call *calls;

    struct queue *queues;  /* by key */
    struct queue *in_line; /* whose turn is next comes first */
    unsigned client_calls;
    uint64_t refused_calls;
    millis rests_until;
    struct timer turn;

    struct call *awaiting_worker;
    unsigned workers_busy;

    uint64_t last_id;
    struct timer forward_check;
};

/* control.c */
struct call *call_new(struct control *control, const struct caller *caller);
/* Queues a client's call, or fails it at once. */
void call_admit(struct call *call, const char *command);
void call_start(struct call *call);
bool call_is_forwarded(const struct call *call);
/* The answer is in the form that the caller wants. */
void call_conclude(struct call *call);
void call_free(struct call *call);

/* turns.c */
void turns_init(struct control *control);
/* False if too many calls are waiting. */
bool turns_join(struct call *call);
void turns_leave(struct call *call);
/* A call that could not start may be able to now. */
void turns_review(struct control *control);
/* Runs the steps that call_continue has queued. */
void turns_stop(struct control *control);

/* answers.c */
bool json_is_small(json_t *value);
bool workers_are_busy(const struct control *control);
/* Runs `work`, on a worker unless it is small, and then `then` on the loop. If smd stops
 * meanwhile, the call is freed instead. */
void call_work(struct call *call, bool is_small, call_step *work, call_step *then);
/* Like call_succeed, for a result that is JSON text. It copies that. */
void call_succeed_with_text(struct call *call, const char *text);
void workers_stop(struct control *control);

/* audit_entry.c */
void call_audit_start(struct call *call);
void call_audit_result(struct call *call, json_t *result);
/* Only the first time counts. */
void call_audit_end(struct call *call, enum outcome outcome, const char *why);
void audited_free(struct audited *audited);

/* forward.c */
void forward_init(struct control *control);
void forward_to_master(struct call *call);
