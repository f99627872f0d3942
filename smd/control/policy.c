#include "smd/control/policy_internal.h"

json_t *json_version_id(const Smd__PolicyVersion *version)
{
    return json_string(policy_version_id(version).text);
}

enum outcome outcome_of(enum policy_outcome outcome)
{
    static const enum outcome outcomes[] = {[POLICY_DONE] = OUTCOME_OK,
                                            [POLICY_FAILED] = OUTCOME_FAILED,
                                            [POLICY_INVALID] = OUTCOME_INVALID,
                                            [POLICY_NOT_FOUND] = OUTCOME_NOT_FOUND,
                                            [POLICY_UNAVAILABLE] = OUTCOME_UNAVAILABLE,
                                            [POLICY_FORBIDDEN] = OUTCOME_FORBIDDEN};

    return outcomes[outcome];
}

static void on_answer(void *context, const struct policy_answer *answer)
{
    struct policy_call *waiting = context;

    if (answer->outcome == POLICY_DONE) {
        if (waiting->describe)
            waiting->describe(answer, waiting->result);
        json_object_update_new(
            waiting->result,
            json_pack("{so so sI sb sb sI}", "warnings", json_text_copies(answer->warnings),
                      "changes", json_text_copies(answer->changes), "ports",
                      (json_int_t)answer->ports, "dry_run", waiting->dry_run, "changed",
                      answer->changed, "version", (json_int_t)answer->version));
        call_succeed(waiting->call, json_incref(waiting->result));
    } else {
        call_fail(waiting->call, outcome_of(answer->outcome), "%s", answer->error.text);
    }
    json_decref(waiting->result);
    message_free(waiting->files);
    message_free(waiting->settings);
    message_free(waiting->edit.keys);
    free(waiting->edit.members.items);
    free(waiting);
}

struct policy_call *policy_call_new(struct call *call, json_t *arguments)
{
    struct policy_call waiting = {call, json_object(), .dry_run = flag_at(arguments, "dry_run")};

    return xmemdup(&waiting, sizeof(waiting));
}

struct policy_request policy_call_request(struct policy_call *waiting)
{
    return (struct policy_request){call_origin(waiting->call), waiting->dry_run, on_answer,
                                   waiting};
}
