/* Commands about users and their tokens. */
#include "smctl/command.h"

void show_whoami(json_t *result)
{
    printf("You are %s, with the role %s.\n", text_at(result, "name"), text_at(result, "role"));
}
