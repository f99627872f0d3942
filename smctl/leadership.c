/* Commands that decide who leads, and waiting for the outcome. */
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "smctl/command.h"

enum { USUAL_WAIT_S = 60, WAIT_POLL_US = 50000 };

void show_master(json_t *result)
{
    if (text_at(result, "master")[0])
        printf("%s is master.\n", text_at(result, "master"));
    else
        puts("There is no master.");
}

/* A master of release 0.1 does not say `changed`. */
void show_retired(json_t *result)
{
    puts(json_is_false(json_object_get(result, "changed")) ? "No change."
                                                           : "That member is forgotten.");
}

int run_handover(const struct invocation *invocation)
{
    if (json_object_get(invocation->options, "to") && flag_at(invocation->options, "auto"))
        return misused(invocation, "give --to or --auto, not both");
    return ask_and_show(invocation, show_master);
}

static bool is_ready(json_t *status, json_t *wanted, struct error *why)
{
    const char *master = text_at(status, "master");
    json_int_t standbys = 0;
    size_t index;
    json_t *sm;

    json_array_foreach(json_object_get(status, "members"), index, sm)
        standbys += flag_at(sm, "in_sync") && strcmp(text_at(sm, "state"), "standby") == 0;
    if (!master[0])
        return fail(why, "there is no master");
    if (text_at(wanted, "master")[0] && strcasecmp(text_at(wanted, "master"), master) != 0)
        return fail(why, "the master is %s", master);
    if (!flag_at(status, "converged"))
        return fail(why, "the fabric has not converged");
    return standbys >= number_at(wanted, "standbys") ||
           fail(why, "%lld standbys are in sync", standbys);
}

/* It also waits for a daemon that has yet to start. */
int run_wait(const struct invocation *invocation)
{
    json_t *timeout = json_object_get(invocation->options, "timeout");
    time_t started = time(NULL);
    struct error why;

    for (;; usleep(WAIT_POLL_US)) {
        json_t *status = ask_daemon(invocation->socket, "status", NULL, &why);
        bool ready = status && is_ready(status, invocation->options, &why);

        if (ready && invocation->json)
            print_json(status);
        json_decref(status);
        if (ready)
            return 0;
        if (time(NULL) - started >= (timeout ? json_integer_value(timeout) : USUAL_WAIT_S))
            return complain("gave up waiting: %s", why.text);
    }
}
