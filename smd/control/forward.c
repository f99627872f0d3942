/* Calls between members: a standby forwards to the master what only the master can do. */
#include <utlist.h>

#include "smd/control/call.h"
#include "sync/peers.h"

enum {
    CHECK_MS = 20,
    LONGEST_FORWARD_MS = 3600000,
    /* A larger frame would end the stream. The rest is room for the envelopes. */
    LARGEST_TEXT = MAX_FRAME_SIZE - 4096,
};

/* The standby's side. */

static void check_master_is_there(void *context)
{
    struct control *control = context;
    millis now = loop_now(control->loop);
    VECTOR(struct call *) lost = {0};
    struct call *call;

    DL_FOREACH(control->calls, call) {
        if (!call->id)
            continue;
        if (now >= call->deadline || !replica_peer(control->replica, call->forwarded_to).linked)
            PUSH(lost, call);
        else
            timer_start_within(&control->forward_check, CHECK_MS);
    }
    EACH(each, lost)
        call_fail(*each, OUTCOME_UNAVAILABLE,
                  "lost the stream to the master; the command may or may not have taken effect");
    free(lost.items);
}

static void write_arguments(struct call *call)
{
    call->arguments_text = json_dumps(call->arguments, JSON_COMPACT);
}

/* It is the master that checks a tenant's keys and hosts, and version 1 knows no roles. */
static bool would_escape_its_limits(const struct call *call)
{
    return call->caller.role == ROLE_TENANT && call->binding->command->role == ROLE_TENANT &&
           replica_peer(call->control->replica, call->forwarded_to).version == 1;
}

static void send_request(struct call *call)
{
    struct control *control = call->control;
    Smd__Request request = SMD__REQUEST__INIT;
    Smd__Caller caller = caller_pack(&call->caller);

    call->forwarded_to = replica_leader(control->replica);
    call->deadline = loop_now(control->loop) + LONGEST_FORWARD_MS;
    request.id = call->id = ++control->last_id;
    request.command = (char *)call->binding->command->name;
    request.origin = call->origin;
    request.caller = &caller;
    request.arguments = call->arguments_text;
    if (strlen(request.arguments) > LARGEST_TEXT)
        call_fail(call, OUTCOME_INVALID, "that is too large to pass on; ask the master itself");
    else if (would_escape_its_limits(call))
        call_fail(call, OUTCOME_UNAVAILABLE,
                  "the master is of a release that cannot hold a tenant to its keys and hosts");
    else if (replica_send_note(control->replica, call->forwarded_to, "request", &request.base))
        timer_start_within(&control->forward_check, CHECK_MS);
    else
        call_fail(call, OUTCOME_UNAVAILABLE,
                  "only the master can do that, and this member has no stream to one");
}

void forward_to_master(struct call *call)
{
    call_work(call, json_is_small(call->arguments), write_arguments, send_request);
}

static void on_reply(void *context, uint64_t from, const ProtobufCMessage *body)
{
    struct control *control = context;
    const Smd__Reply *reply = (const Smd__Reply *)body;
    struct call *call;

    DL_SEARCH_SCALAR(control->calls, call, id, reply->id);
    if (!reply->id || !call || call->forwarded_to != from)
        return;
    call->id = 0;
    call->needs_no_entry |= replica_peer(control->replica, from).version > 1;
    if (reply->outcome == SMD__REPLY__OUTCOME__OK)
        call_succeed_with_text(call, reply->result);
    else
        call_fail(call,
                  (unsigned)reply->outcome <= OUTCOME_FORBIDDEN ? (enum outcome)reply->outcome
                                                                : OUTCOME_FAILED,
                  "%s", reply->error);
}

/* The master's side. */

struct sender {
    struct replica *replica;
    uint64_t peer, id;
    char command[65];
};

static void send_reply(void *context, enum outcome outcome, char *text, size_t size)
{
    struct sender *sender = context;
    Smd__Reply reply = SMD__REPLY__INIT;

    reply.id = sender->id;
    reply.outcome = (Smd__Reply__Outcome)(size > LARGEST_TEXT ? OUTCOME_FAILED : outcome);
    if (size > LARGEST_TEXT)
        reply.error = "the answer is too large to pass on; ask the master itself";
    else
        *(outcome == OUTCOME_OK ? &reply.result : &reply.error) = text;
    replica_send_note(sender->replica, sender->peer, "reply", &reply.base);
    free(text);
    free(sender);
}

static void read_arguments(struct call *call)
{
    call->arguments =
        call->arguments_text[0] ? json_loads(call->arguments_text, 0, NULL) : json_object();
}

static void admit(struct call *call)
{
    call_admit(call, ((struct sender *)call->context)->command);
}

static void on_request(void *context, uint64_t from, const ProtobufCMessage *body)
{
    struct control *control = context;
    const Smd__Request *request = (const Smd__Request *)body;
    /* A standby of release 0.1 names no caller, and passes on only what it has allowed. */
    struct caller caller =
        request->caller ? caller_unpack(request->caller) : caller_within_smd(request->origin);
    struct call *call = call_new(control, &caller);
    struct sender *sender = NEW(struct sender);

    *sender = (struct sender){control->replica, from, request->id};
    snprintf(sender->command, sizeof(sender->command), "%s", request->command);
    call->came_from_peer = true;
    call->wants_text = send_reply;
    call->context = sender;
    call->arguments_text = xstrdup(request->arguments);
    call_work(call, strlen(request->arguments) <= SMALL_JSON, read_arguments, admit);
}

void forward_init(struct control *control)
{
    control->last_id = loop_wall_clock(control->loop);
    timer_init(&control->forward_check, control->loop, check_master_is_there, control);
    replica_on_note(control->replica, "request", &smd__request__descriptor, on_request, control);
    replica_on_note(control->replica, "reply", &smd__reply__descriptor, on_reply, control);
}
