/* Every setting of the process, from its flags and its file. */
#pragma once

#include "smd/config/command_line.h"
#include "smd/config/daemon.h"
#include "smd/member.h"
#include "smd/web/web.h"

struct configuration {
    struct invocation invocation;
    struct daemon_settings daemon;
    struct member_settings member;
    struct web_settings web;
    setting_groups groups;
    int argument_count;
    char **arguments;   /* borrowed */
    char *own_settings; /* as they were read, less those of the policy */
};

/* `into` is zeroed. Returns 0, or the status to exit with. Clear it in any case. */
int configuration_read(struct configuration *into, int argument_count, char **arguments,
                       struct error *error);
void configuration_clear(struct configuration *config);
/* Fills in what follows from the settings, and checks them against each other. A reload reads the
 * same flags and file again, so `config` must stay where it is. */
bool configuration_finish(struct configuration *config, struct error *error);
/* For --check. A daemon checks them later, when it knows whether a stored policy can stand in. */
bool configuration_check_policy(const struct configuration *config, struct error *error);
