/* Turns a command's result into what its caller wants, on a worker unless it is small. */
#include <stdarg.h>

#include <utlist.h>

#include "base/parallel.h"
#include "base/text.h"
#include "smd/control/call.h"

/* The loop's other workers stay free for routing, SA and the store. */
enum { WORKERS_FOR_CLIENTS = 2, BYTES_OF_A_VALUE = 16 };

/* Takes about what `value` would need as text from `room`, and stops as soon as that runs out. */
static bool fits(json_t *value, ptrdiff_t *room)
{
    const char *key;
    size_t index;
    json_t *each;

    *room -= BYTES_OF_A_VALUE + (ptrdiff_t)json_string_length(value);
    json_array_foreach(value, index, each)
        if (!fits(each, room))
            return false;
    json_object_foreach(value, key, each)
        if (!fits(each, room))
            return false;
    return *room >= 0;
}

bool json_is_small(json_t *value)
{
    return fits(value, &(ptrdiff_t){SMALL_JSON});
}

bool workers_are_busy(const struct control *control)
{
    return control->workers_busy >= WORKERS_FOR_CLIENTS;
}

static void work_for_call(void *context)
{
    struct call *call = context;

    call->work(call);
}

/* When cores are short, a repair goes before an answer. */
static void do_work(void *call)
{
    run_niced(work_for_call, call);
}

static void on_worked(void *context);

static void give_to_worker(struct control *control)
{
    struct call *call = control->awaiting_worker;

    DL_DELETE2(control->awaiting_worker, call, prev_waiting, next_waiting);
    control->workers_busy++;
    loop_offload(control->loop, do_work, on_worked, call);
}

static void on_worked(void *context)
{
    struct call *call = context;
    struct control *control = call->control;

    if (!control) {
        call_free(call);
        return;
    }
    control->workers_busy--;
    if (control->awaiting_worker)
        give_to_worker(control);
    turns_review(control);
    call->work = NULL;
    call->after_work(call);
}

void call_work(struct call *call, bool is_small, call_step *work, call_step *then)
{
    struct control *control = call->control;

    if (is_small || !control) {
        work(call);
        (control ? then : call_free)(call);
        return;
    }
    call->work = work;
    call->after_work = then;
    DL_APPEND2(control->awaiting_worker, call, prev_waiting, next_waiting);
    if (!workers_are_busy(control))
        give_to_worker(control);
}

void workers_stop(struct control *control)
{
    while (control->awaiting_worker)
        give_to_worker(control);
}

json_t *fail_with(struct failure *failure, enum outcome outcome, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    text_vformat(failure->error.text, sizeof(failure->error.text), format, arguments);
    va_end(arguments);
    failure->outcome = outcome;
    return NULL;
}

static void write_text(struct call *call)
{
    json_t *shaped = call->reshape ? call->reshape(call->result) : json_incref(call->result);

    call->text = call->reshape && json_is_string(shaped)
                     ? xstrdup(json_string_value(shaped))
                     : json_dumps(shaped, JSON_COMPACT | JSON_ENCODE_ANY);
    call->size = call->text ? strlen(call->text) : 0;
    json_decref(shaped);
    json_decref(call->result);
    call->result = NULL;
}

static bool must_read_text(const struct call *call)
{
    return call->text && (call->wants_json || call->reshape);
}

static void prepare_answer(struct call *call)
{
    if (call->build)
        call->result = call->build(call->inputs, call->arguments, &call->failure);
    if (must_read_text(call)) {
        call->result = json_loads(call->text, JSON_DECODE_ANY, NULL);
        free(call->text);
        call->text = NULL;
    }
    if (call->result && call->wants_text)
        write_text(call);
    if (!call->result && !call->text && call->failure.outcome == OUTCOME_OK)
        fail_with(&call->failure, OUTCOME_FAILED, "the answer could not be written as JSON");
}

static void answer(struct call *call, bool is_small)
{
    timer_stop(&call->timer);
    call->check = NULL;
    call_work(call, is_small, prepare_answer, call_conclude);
}

void call_succeed(struct call *call, json_t *result)
{
    call->result = result;
    call_audit_result(call, result);
    answer(call, call->wants_json || json_is_small(result));
}

void call_succeed_with_text(struct call *call, const char *text)
{
    call->text = xstrdup(text);
    call->size = strlen(text);
    answer(call, !must_read_text(call) || call->size <= SMALL_JSON);
}

void call_answer_on_worker(struct call *call, answer_builder *build, void *inputs)
{
    call->build = build;
    call->inputs = inputs;
    answer(call, false);
}

static void vet(struct call *call)
{
    call->vet(call->inputs, call->arguments, &call->failure);
}

static void on_vetted(struct call *call)
{
    if (call->failure.outcome == OUTCOME_OK)
        call->if_good(call->command_context, call, call->arguments);
    else
        call_conclude(call);
}

void call_vet_on_worker(struct call *call, call_vetter *vetter, void *inputs,
                        command_handler *if_good)
{
    call->vet = vetter;
    call->inputs = inputs;
    call->if_good = if_good;
    call_work(call, false, vet, on_vetted);
}
