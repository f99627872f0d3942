/* A master and a standby on the model, with every feature in use, for the targets that need a whole
 * member to read their input. */
#pragma once

#include "tests/support/vport_rig.h"

#include "tests/support/adaptive_model.h"
#include "tests/support/congestion_model.h"

static inline void cluster_build(void)
{
    devices_build(test_fat_tree(2, 2, 2));
    adaptive_model_install(devices.hardware);
    congestion_model_install(devices.hardware);
    vport_model_install(devices.hardware);
    devices_set("routing_engine", "ar_updn");
    devices_set("congestion_control", "true");
    devices_set("virtual_ports", "true");
    devices_set("counter_interval_ms", "1000");
    devices_set("history_interval_ms", "1000");
    start_vm("h1", 1, VM(1));
}

static inline void cluster_start(void)
{
    cluster_build();
    devices_start();
    devices_run("partition-create", "{\"name\": \"five\", \"pkey\": 5, \"members\": [\"h1\"]}");
    devices_run("job-start", "{\"name\": \"one\", \"hosts\": [\"h1\", \"h3\"]}");
}

static inline void ignore_answer(void *context, enum outcome outcome, json_t *result,
                                 const char *error)
{
}

/* Runs each command that changes nothing, with the names of things that cluster_start makes. */
static inline void cluster_read_all(struct site *site)
{
    for (const struct command *command = commands; command < commands + command_count; command++)
        if (command->name && !(command->flags & COMMAND_CHANGES) && site->member) {
            json_t *names = json_pack("{ss ss ss ss ss ss ss}", "node", "h1", "from", "h1", "to",
                                      "h3", "of", "one", "name", "one", "port", "h1", "pkey", "5");
            json_t *arguments = json_object();

            EACH_ARGUMENT(argument, command)
                if (argument_is_required(argument))
                    json_object_set(arguments, argument->name,
                                    json_object_get(names, argument->name));
            json_decref(names);
            site_ask(site, command->name, arguments, ignore_answer, NULL);
            world_run(site->world, 2);
        }
}

static inline void cluster_end(void)
{
    vports_tear_down(NULL);
}
