#include "smctl/routing.h"

#include <string.h>

#include "base/alloc.h"
#include "smctl/plan.h"

static void show_marks(json_t *marks, const char *heading)
{
    size_t index;
    json_t *mark;

    json_array_foreach(marks, index, mark)
        printf("%-13s%s%s%s\n", index ? "" : heading, text_at(mark, "name"),
               text_at(mark, "peer")[0] ? " - " : "", text_at(mark, "peer"));
}

static void show_routing(json_t *routing)
{
    printf("Engine       %s, on %lld VL%s\n",
           text_at(routing, "engine")[0] ? text_at(routing, "engine") : "none yet",
           number_at(routing, "vls"), number_at(routing, "vls") == 1 ? "" : "s");
    if (text_at(routing, "declined")[0])
        printf("Declined     %s\n", text_at(routing, "declined"));
    printf("Hold         %s\n", flag_at(routing, "hold") ? "on: tables are only repaired" : "off");
    if (json_is_integer(json_object_get(routing, "rebalance_in_ms")))
        printf("Rebalance    in %lld s\n", (number_at(routing, "rebalance_in_ms") + 999) / 1000);
    else
        printf("Rebalance    %s\n", flag_at(routing, "rebalance_due") ? "waits" : "none is due");
    show_marks(json_object_get(routing, "drained"), "Drained");
    show_marks(json_object_get(routing, "quarantined"), "Quarantined");
}

static int run_routing(const struct invocation *invocation)
{
    if (!invocation->word_count)
        return ask_and_show(invocation, "routing", NULL, show_routing);
    const char *verb = invocation->words[0];
    const char *value = invocation->word_count > 1 ? invocation->words[1] : "on";
    bool is_hold = strcasecmp(verb, "hold") == 0, on = strcasecmp(value, "on") == 0;

    if (is_hold ? !on && strcasecmp(value, "off") != 0
                : strcasecmp(verb, "resume") != 0 || invocation->word_count > 1)
        return misused(invocation, "say hold or resume");
    json_object_set_new(invocation->options, "on", json_boolean(is_hold && on));
    return ask_and_show(invocation, "routing-hold", invocation->options, show_routing);
}

static int run_reroute(const struct invocation *invocation)
{
    return ask_and_show(invocation, "reroute", invocation->options, show_routing);
}

static void show_sweep(json_t *result)
{
    printf("Swept %lld nodes in %lld ms.\n", number_at(result, "nodes"), number_at(result, "ms"));
}

static int run_sweep(const struct invocation *invocation)
{
    return ask_and_show(invocation, "sweep", NULL, show_sweep);
}

static int ask_about_target(const struct invocation *invocation, const char *command,
                            void (*show)(json_t *result))
{
    if (!take_word(invocation, invocation->word_count - 1, "target"))
        return EXIT_USAGE;
    return ask_and_show(invocation, command, invocation->options, show);
}

static void show_drained(json_t *result)
{
    printf("%s is drained, and safe to unplug.\n", text_at(result, "name"));
}

static int run_drain(const struct invocation *invocation)
{
    return ask_about_target(invocation, "drain", show_drained);
}

static void show_restored(json_t *result)
{
    printf("%s is back in service. Routes return to it %s.\n", text_at(result, "name"),
           flag_at(result, "hold") ? "once routing is no longer on hold"
                                   : "after the hold-down, or with `smctl reroute`");
}

static int run_undrain(const struct invocation *invocation)
{
    return ask_about_target(invocation, "undrain", show_restored);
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

static int run_port(const struct invocation *invocation)
{
    static const struct {
        const char *name;
        void (*show)(json_t *result);
    } actions[] = {{"enable", show_enabled},
                   {"disable", show_disabled},
                   {"reset", show_reset},
                   {"release", show_restored}};

    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (strcasecmp(invocation->words[0], actions[i].name) == 0) {
            json_object_set_new(invocation->options, "action", json_string(actions[i].name));
            return ask_about_target(invocation, "port", actions[i].show);
        }
    return misused(invocation, "say enable, disable, reset or release");
}

const struct smctl_command routing_commands[] = {
    {"plan",
     "[--topology FILE] [--engine NAME[,NAME...]] [--without LINK|SWITCH]... [--rebalance]\n"
     "    [--allow-credit-loops] [--lmc N] [--root-guid-file FILE] [--lfts-file FILE]",
     "Route an ibnetdiscover file, or the live fabric, and write nothing.", run_plan,
     .options = {{"topology", OPTION_TEXT},
                 {"engine", OPTION_TEXT},
                 {"without", OPTION_LIST},
                 {"rebalance", OPTION_FLAG},
                 {"allow-credit-loops", OPTION_FLAG},
                 {"lmc", OPTION_NUMBER},
                 {"root-guid-file", OPTION_TEXT},
                 {"lfts-file", OPTION_TEXT}}},
    {"verify", "", "Read the forwarding tables back from the switches, and check them.",
     run_verify},
    {"sweep", "", "Read every port and follow every cable again.", run_sweep},
    {"routing", "[hold | resume]", "Show how the fabric is routed, or limit routing to repairs.",
     run_routing, 0, 2},
    {"reroute", "[--force]", "Rebalance the routes now.", run_reroute,
     .options = {{"force", OPTION_FLAG}}},
    {"drain",
     "LINK|SWITCH [--force]",
     "Take it out of the routes, and return when it is safe to unplug.",
     run_drain,
     1,
     1,
     {{"force", OPTION_FLAG}}},
    {"undrain", "LINK|SWITCH", "Let routes use it again.", run_undrain, 1, 1},
    {"port",
     "enable|disable|reset|release PORT [--force]",
     "Change a port's link. release ends its quarantine for flapping.",
     run_port,
     2,
     2,
     {{"force", OPTION_FLAG}}},
    {0},
};
