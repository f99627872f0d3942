#include "smd/control/control.h"

#include <stdarg.h>

#include <utlist.h>

#include "base/text.h"
#include "sync/peers.h"

enum { CHECK_INTERVAL_MS = 10, LONGEST_FORWARD_MS = 3600000 };

struct command_set {
    const struct command *table;
    void *context;
};

struct control {
    struct loop *loop;
    struct replica *replica;
    VECTOR(struct command_set) sets;
    struct call *calls;
    uint64_t last_id;
};

struct call {
    struct control *control; /* NULL once that is gone */
    void *command_context;
    json_t *arguments;
    char origin[128];
    call_finished *done;
    void *context;
    call_check *check;
    millis deadline;
    struct timer timer;
    uint64_t id, passed_to; /* while the master has it */
    struct call *prev, *next;
};

static void finish(struct call *call, enum outcome outcome, json_t *result, const char *error)
{
    if (call->control)
        DL_DELETE(call->control->calls, call);
    timer_stop(&call->timer);
    call->done(call->context, outcome, result, error);
    json_decref(call->arguments);
    free(call);
}

void call_succeed(struct call *call, json_t *result)
{
    finish(call, result ? OUTCOME_OK : OUTCOME_FAILED, result,
           result ? NULL : "the answer could not be written as JSON");
    json_decref(result);
}

void call_fail(struct call *call, enum outcome outcome, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    text_vformat(text, sizeof(text), format, arguments);
    va_end(arguments);
    finish(call, outcome, NULL, text);
}

const char *call_origin(const struct call *call)
{
    return call->origin;
}

static void on_check_due(void *context)
{
    struct call *call = context;

    timer_start(&call->timer, CHECK_INTERVAL_MS);
    call->check(call->command_context, call, call->arguments,
                loop_now(call->timer.loop) >= call->deadline);
}

void call_wait(struct call *call, millis limit, call_check *check)
{
    call->check = check;
    call->deadline = loop_now(call->timer.loop) + limit;
    timer_start(&call->timer, 0);
}

static void check_master_is_there(void *context, struct call *call, json_t *arguments, bool expired)
{
    if (expired || !replica_peer(call->control->replica, call->passed_to).linked)
        call_fail(call, OUTCOME_UNAVAILABLE,
                  "lost the stream to the master; the command may or may not have taken effect");
}

static void pass_to_master(struct call *call, const char *name)
{
    struct control *control = call->control;
    Smd__Request request = SMD__REQUEST__INIT;

    call->passed_to = replica_leader(control->replica);
    request.id = call->id = ++control->last_id;
    request.command = (char *)name;
    request.origin = call->origin;
    request.arguments = json_dumps(call->arguments, JSON_COMPACT);
    if (replica_send_note(control->replica, call->passed_to, "request", &request.base))
        call_wait(call, LONGEST_FORWARD_MS, check_master_is_there);
    else
        call_fail(call, OUTCOME_UNAVAILABLE,
                  "only the master can do that, and this member has no stream to one");
    free(request.arguments);
}

static const struct command *find(const struct control *control, const char *name, void **context)
{
    EACH(set, control->sets)
        for (const struct command *command = set->table; command->name; command++)
            if (strcmp(command->name, name) == 0) {
                *context = set->context;
                return command;
            }
    return NULL;
}

const struct command *control_find(const struct control *control, const char *name)
{
    return find(control, name, &(void *){NULL});
}

static void run(struct call *call, const struct command *command)
{
    struct error error;

    if (arguments_check(call->arguments, command->takes ? command->takes : "",
                        command->flags & COMMAND_CHANGES, &error))
        command->run(call->command_context, call, call->arguments);
    else
        call_fail(call, OUTCOME_INVALID, "%s", error.text);
}

static void start(struct control *control, const char *name, json_t *arguments, const char *origin,
                  bool may_pass_on, call_finished *done, void *context)
{
    struct call *call = NEW(struct call);
    const struct command *command = find(control, name, &call->command_context);

    call->control = control;
    call->arguments = arguments ? json_incref(arguments) : json_object();
    call->done = done;
    call->context = context;
    text_copy(call->origin, sizeof(call->origin), origin);
    timer_init(&call->timer, control->loop, on_check_due, call);
    DL_APPEND(control->calls, call);
    if (!command)
        call_fail(call, OUTCOME_NOT_FOUND, "this smd has no command '%.64s'", name);
    else if (!json_is_object(call->arguments))
        call_fail(call, OUTCOME_INVALID, "the arguments are not a JSON object");
    else if (!(command->flags & COMMAND_ON_MASTER) || replica_leads(control->replica))
        run(call, command);
    else if (may_pass_on)
        pass_to_master(call, name);
    else
        call_fail(call, OUTCOME_UNAVAILABLE, "the master has just changed; try again");
}

void control_run(struct control *control, const char *name, json_t *arguments, const char *origin,
                 call_finished *done, void *context)
{
    const struct command *command = control_find(control, name);

    if (command && command->flags & COMMAND_SOCKET_ONLY)
        done(context, OUTCOME_INVALID, NULL, "that command works only through the control socket");
    else
        start(control, name, arguments, origin, true, done, context);
}

/* A Request, on its way back as a Reply: to `done`, or else over the stream to `peer`. */
struct envelope {
    uint64_t id;
    reply_ready *done;
    void *context;
    struct replica *replica;
    uint64_t peer;
};

static void send_reply(void *context, enum outcome outcome, json_t *result, const char *error)
{
    struct envelope *envelope = context;
    Smd__Reply reply = SMD__REPLY__INIT;
    char *text = result ? json_dumps(result, JSON_COMPACT | JSON_ENCODE_ANY) : NULL;

    reply.id = envelope->id;
    reply.outcome = (Smd__Reply__Outcome)outcome;
    reply.result = text ? text : "";
    reply.error = error ? (char *)error : "";
    if (envelope->done)
        envelope->done(envelope->context, &reply);
    else
        replica_send_note(envelope->replica, envelope->peer, "reply", &reply.base);
    free(text);
    free(envelope);
}

static void open_request(struct control *control, const Smd__Request *request, const char *origin,
                         struct envelope envelope)
{
    json_t *arguments =
        request->arguments[0] ? json_loads(request->arguments, 0, NULL) : json_object();

    start(control, request->command, arguments ? arguments : json_null(), origin,
          envelope.done != NULL, send_reply, xmemdup(&envelope, sizeof(envelope)));
    json_decref(arguments);
}

void control_run_request(struct control *control, const Smd__Request *request, const char *origin,
                         reply_ready *done, void *context)
{
    open_request(control, request, origin, (struct envelope){request->id, done, context});
}

static void on_request_note(void *context, uint64_t from, const ProtobufCMessage *body)
{
    struct control *control = context;
    const Smd__Request *request = (const Smd__Request *)body;

    open_request(control, request, request->origin,
                 (struct envelope){request->id, .replica = control->replica, .peer = from});
}

static void on_reply_note(void *context, uint64_t from, const ProtobufCMessage *body)
{
    struct control *control = context;
    const Smd__Reply *reply = (const Smd__Reply *)body;
    struct call *call;

    DL_SEARCH_SCALAR(control->calls, call, id, reply->id);
    if (!call || call->passed_to != from)
        return;
    if (reply->outcome == SMD__REPLY__OUTCOME__OK)
        call_succeed(call, json_loads(reply->result, JSON_DECODE_ANY, NULL));
    else
        call_fail(call,
                  (unsigned)reply->outcome <= OUTCOME_UNAVAILABLE ? (enum outcome)reply->outcome
                                                                  : OUTCOME_FAILED,
                  "%s", reply->error);
}

struct control *control_new(struct loop *loop, struct replica *replica)
{
    struct control *control = NEW(struct control);

    *control = (struct control){loop, replica, .last_id = loop_wall_clock(loop)};
    replica_on_note(replica, "request", &smd__request__descriptor, on_request_note, control);
    replica_on_note(replica, "reply", &smd__reply__descriptor, on_reply_note, control);
    return control;
}

void control_free(struct control *control)
{
    if (!control)
        return;
    /* The other calls wait on a sweep or a barrier, which ends them when it goes. */
    while (control->calls) {
        struct call *call = control->calls;

        DL_DELETE(control->calls, call);
        call->control = NULL;
        if (call->check)
            call_fail(call, OUTCOME_UNAVAILABLE, "smd is stopping");
    }
    free(control->sets.items);
    free(control);
}

void control_add(struct control *control, const struct command *table, void *context)
{
    PUSH(control->sets, (struct command_set){table, context});
}
