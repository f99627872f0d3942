/* The life of a call: it is admitted, started, and answered once the standbys have its change. */
#include <stdarg.h>

#include <utlist.h>

#include "base/log.h"
#include "base/text.h"
#include "smd/control/call.h"
#include "smd/control/query_sources.h"

enum { CHECK_INTERVAL_MS = 10 };

static const struct binding handlers[] = {
#define COMMAND(name, role, flags, in_smd, ...) {BIND_##in_smd},
#define BIND_SERVE(part_name, function) .serve = (function), .part = PART_##part_name
#define BIND_NOT_IN_SMD NULL
#include "commands/commands.def"
#undef COMMAND
};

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

struct call *call_new(struct control *control, const struct caller *caller)
{
    struct call *call = NEW(struct call);

    call->control = control;
    call->caller = *caller;
    caller_describe(caller, call->origin, sizeof(call->origin));
    timer_init(&call->timer, control->loop, on_check_due, call);
    DL_APPEND(control->calls, call);
    return call;
}

void call_free(struct call *call)
{
    audited_free(call->audited);
    json_decref(call->arguments);
    json_decref(call->result);
    free(call->arguments_text);
    free(call->text);
    free(call);
}

static const struct state *call_state(const struct call *call)
{
    return ((const struct query_sources *)call->control->contexts[PART_QUERIES])->state;
}

bool call_lacks_subnet(const struct call *call)
{
    bool runs_on_master =
        call->binding->command->flags & COMMAND_ON_MASTER && !call_is_forwarded(call);

    if (runs_on_master)
        return !state_is_current(call_state(call));
    return call->binding->part == PART_QUERIES &&
           state_trails(call_state(call), call->subnet_version);
}

struct control *call_control(const struct call *call)
{
    return call->control;
}

const struct caller *call_caller(const struct call *call)
{
    return &call->caller;
}

const char *call_origin(const struct call *call)
{
    return call->origin;
}

static void detach(struct control *control, struct call *call)
{
    timer_stop(&call->timer);
    if (call->has_started)
        call->binding->running--;
    turns_leave(call);
    DL_DELETE(control->calls, call);
    call->control = NULL;
    turns_review(control);
}

static void tell_failure(struct control *control, struct call *call, enum outcome outcome,
                         const char *why)
{
    call_audit_end(call, outcome, why);
    detach(control, call);
    if (call->wants_json)
        call->wants_json(call->context, outcome, NULL, why);
    else
        call->wants_text(call->context, outcome, xstrdup(why), strlen(why));
}

void call_fail(struct call *call, enum outcome outcome, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    text_vformat(text, sizeof(text), format, arguments);
    va_end(arguments);
    if (call->control)
        tell_failure(call->control, call, outcome, text);
    call_free(call);
}

static void on_noted(void *context, enum outcome outcome, json_t *result, const char *error)
{
    if (outcome != OUTCOME_OK)
        log_warning("a change is missing from the events: %s", error);
}

/* Every change that is recorded with its user passes here, once the standbys have it. The arguments
 * may hold keys, so it is for the command to record whichever of them matter. */
static void note_in_events(const struct call *call)
{
    json_t *note = json_pack("{so}", "text", json_sprintf("ran %s", call->binding->command->name));

    control_run(call->control, "annotate", note, call->origin, on_noted, NULL);
    json_decref(note);
}

static void tell_success(struct call *call)
{
    /* A change of a partition makes an event of its own, with its author. */
    if (call->is_noted && call->binding->command->role != ROLE_TENANT)
        note_in_events(call);
    detach(call->control, call);
    if (call->wants_json)
        call->wants_json(call->context, OUTCOME_OK, call->result, NULL);
    else
        call->wants_text(call->context, OUTCOME_OK, call->text, call->size);
    call->text = call->wants_json ? call->text : NULL;
    call_free(call);
}

static bool master_has_changed(const struct call *call)
{
    struct stamp now = replica_stamp(call->control->replica);

    return !replica_leads(call->control->replica) || now.epoch != call->started_under.epoch;
}

/* What belongs to this member alone, such as its log level, holds whoever is master. */
static void on_replicated(void *context, bool passed)
{
    struct call *call = context;

    if (!call->control) {
        call_free(call);
        return;
    }
    unsigned flags = call->binding->command->flags;
    if (flags & COMMAND_ON_MASTER && !(flags & COMMAND_MOVES_MASTER) &&
        (!passed || master_has_changed(call)))
        call_fail(call, OUTCOME_UNAVAILABLE,
                  "the master changed meanwhile, and the change may or may not hold; ask again");
    else
        tell_success(call);
}

void call_conclude(struct call *call)
{
    /* Before the barrier, so that the standbys have the entry too. */
    if (call->failure.outcome == OUTCOME_OK)
        call_audit_end(call, OUTCOME_OK, "");
    if (call->failure.outcome != OUTCOME_OK)
        call_fail(call, call->failure.outcome, "%s", call->failure.error.text);
    else if (call->binding->command->flags & COMMAND_CHANGES && !call->forwarded_to)
        replica_barrier(call->control->replica, STORED, on_replicated, call);
    else
        tell_success(call);
}

bool call_is_forwarded(const struct call *call)
{
    return call->binding->command->flags & COMMAND_ON_MASTER &&
           !replica_leads(call->control->replica);
}

static void run(struct call *call)
{
    const struct command *command = call->binding->command;
    struct error error;

    call->started_under = replica_stamp(call->control->replica);
    if (arguments_check(command, call->arguments, &error))
        call->binding->serve(call->command_context, call, call->arguments);
    else
        call_fail(call, OUTCOME_INVALID, "%s", error.text);
}

void call_start(struct call *call)
{
    call->has_started = true;
    call->binding->running++;
    call_audit_start(call);
    if (!json_is_object(call->arguments))
        call_fail(call, OUTCOME_INVALID, "the arguments are not a JSON object");
    else if (!call_is_forwarded(call))
        run(call);
    else if (call->came_from_peer)
        call_fail(call, OUTCOME_UNAVAILABLE, "the master has just changed; try again");
    else
        forward_to_master(call);
}

/* Fails the call if there is no such command. */
static bool bind_to(struct call *call, const char *name)
{
    const struct command *command = command_find(name);

    if (!command) {
        call_fail(call, OUTCOME_NOT_FOUND, "this smd has no command '%.64s'", name);
        return false;
    }
    call->binding = &call->control->bindings[command - commands];
    call->command_context = call->control->contexts[call->binding->part];
    call->subnet_version = state_version(call_state(call));
    return true;
}

void call_admit(struct call *call, const char *command)
{
    struct error error;

    if (!bind_to(call, command))
        return;
    if (!caller_may_run(&call->caller, call->binding->command, &error)) {
        call_fail(call, OUTCOME_FORBIDDEN, "%s", error.text);
        return;
    }
    if (turns_join(call))
        return;
    call->control->refused_calls++;
    log_debug("refused %s for %s: too many commands are waiting", command, call->origin);
    call_fail(call, OUTCOME_UNAVAILABLE, "too many commands are waiting; try again");
}

void control_submit(struct control *control, const struct submission *submission)
{
    struct call *call = call_new(control, &submission->caller);

    call->arguments = submission->arguments ? submission->arguments : json_object();
    call->reshape = submission->reshape;
    call->is_noted = submission->is_noted;
    call->wants_text = submission->done;
    call->context = submission->context;
    call_admit(call, submission->command);
}

static void run_unqueued(struct call *call, const char *name, json_t *arguments,
                         call_finished *done, void *context)
{
    call->arguments = arguments ? json_incref(arguments) : json_object();
    call->wants_json = done;
    call->context = context;
    if (bind_to(call, name))
        call_start(call);
}

void control_run(struct control *control, const char *name, json_t *arguments, const char *origin,
                 call_finished *done, void *context)
{
    struct caller caller = caller_within_smd(origin);

    run_unqueued(call_new(control, &caller), name, arguments, done, context);
}

void call_run_another(const struct call *call, const char *name, json_t *arguments,
                      call_finished *done, void *context)
{
    struct call *part = call_new(call->control, &call->caller);

    part->needs_no_entry = true;
    run_unqueued(part, name, arguments, done, context);
}

struct control *control_new(struct loop *loop, struct replica *replica)
{
    struct control *control = NEW(struct control);

    *control = (struct control){loop, replica, xmemdup(handlers, sizeof(handlers))};
    for (size_t i = 0; i < command_count; i++)
        control->bindings[i].command = &commands[i];
    turns_init(control);
    forward_init(control);
    return control;
}

void control_free(struct control *control)
{
    if (!control)
        return;
    turns_stop(control);
    while (control->calls) {
        struct call *call = control->calls;
        bool is_held_elsewhere =
            call->work || (call->has_started && !call->check && !call->forwarded_to);

        tell_failure(control, call, OUTCOME_UNAVAILABLE,
                     call->has_started && call->binding->command->flags & COMMAND_CHANGES
                         ? "smd is stopping, and the change may or may not hold; ask again"
                         : "smd is stopping");
        if (!is_held_elsewhere)
            call_free(call);
    }
    workers_stop(control);
    timer_stop(&control->turn);
    timer_stop(&control->forward_check);
    free(control->bindings);
    free(control);
}

void control_provide(struct control *control, enum command_part part, void *context)
{
    control->contexts[part] = context;
}
