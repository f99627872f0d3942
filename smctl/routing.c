/* Commands that check and steer the routes, and the ports under them. */
#include <string.h>

#include "base/alloc.h"
#include "smctl/adaptive.h"
#include "smctl/command.h"

static void show_marks(json_t *marks, const char *heading)
{
    size_t index;
    json_t *mark;

    json_array_foreach(marks, index, mark)
        printf("%-13s%s%s%s\n", index ? "" : heading, text_at(mark, "name"),
               text_at(mark, "peer")[0] ? " - " : "", text_at(mark, "peer"));
}

void show_routing(json_t *routing)
{
    printf("Engine       %s, on %lld VL%s\n",
           text_at(routing, "engine")[0] ? text_at(routing, "engine") : "none yet",
           number_at(routing, "vls"), number_at(routing, "vls") == 1 ? "" : "s");
    if (text_at(routing, "declined")[0])
        printf("Declined     %s\n", text_at(routing, "declined"));
    show_adaptive(routing);
    printf("Hold         %s\n", flag_at(routing, "hold") ? "on: tables are only repaired" : "off");
    if (json_is_integer(json_object_get(routing, "rebalance_in_ms")))
        printf("Rebalance    in %lld s\n", (number_at(routing, "rebalance_in_ms") + 999) / 1000);
    else
        printf("Rebalance    %s\n", flag_at(routing, "rebalance_due") ? "waits" : "none is due");
    show_marks(json_object_get(routing, "drained"), "Drained");
    show_marks(json_object_get(routing, "quarantined"), "Quarantined");
    show_port_groups(routing);
}

int run_routing(const struct invocation *invocation)
{
    if (!invocation->word_count)
        return ask_and_show(invocation, show_routing);
    bool holds = strcmp(text_at(invocation->options, "action"), "hold") == 0;
    if (!holds && invocation->word_count > 1)
        return misused(invocation, "unexpected argument '%s'", invocation->words[1]);
    json_t *arguments = json_pack(
        "{sb}", "on", holds && !json_is_false(json_object_get(invocation->options, "on")));
    int status = ask_another_and_show(invocation, "routing-hold", arguments, show_routing);
    json_decref(arguments);
    return status;
}

void show_sweep(json_t *result)
{
    printf("Swept %lld nodes in %lld ms.\n", number_at(result, "nodes"), number_at(result, "ms"));
}

void show_restored(json_t *result)
{
    if (json_is_false(json_object_get(result, "changed"))) {
        printf("%s was in service already.\n", text_at(result, "name"));
        return;
    }
    printf("%s is back in service. Routes return to it %s.\n", text_at(result, "name"),
           flag_at(result, "hold") ? "once routing is no longer on hold"
                                   : "after the hold-down, or with `smctl reroute`");
}

static void show_enabled(json_t *result)
{
    printf("%s is enabled.\n", text_at(result, "name"));
}

static void show_disabled(json_t *result)
{
    printf("%s is disabled. Give that name to `smctl port enable`.\n", text_at(result, "name"));
}

static void show_reset(json_t *result)
{
    printf("%s has been reset.\n", text_at(result, "name"));
}

int run_port(const struct invocation *invocation)
{
    const char *action = text_at(invocation->options, "action");

    return ask_and_show(invocation, strcmp(action, "enable") == 0    ? show_enabled
                                    : strcmp(action, "disable") == 0 ? show_disabled
                                    : strcmp(action, "reset") == 0   ? show_reset
                                                                     : show_restored);
}
