#include "commands/openapi.h"

#include "smctl/command.h"

/* It asks no daemon, so that a client can be generated anywhere. */
int run_openapi(const struct invocation *invocation)
{
    json_t *description = openapi_describe();

    print_json(description);
    json_decref(description);
    return 0;
}
