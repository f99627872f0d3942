#include "commands/openapi.h"

#include "smd/control/control.h"

static json_t *build_description(void *unused, json_t *arguments, struct failure *failure)
{
    return openapi_describe();
}

void serve_openapi(void *unused, struct call *call, json_t *arguments)
{
    call_answer_on_worker(call, build_description, NULL);
}
