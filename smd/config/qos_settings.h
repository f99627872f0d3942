/* The qos_ settings, which hold tables in OpenSM's syntax. */
#pragma once

#include "fabric/qos.h"
#include "smd/config/settings.h"

bool check_max_vls(const char *text, struct error *error);
bool check_high_limit(const char *text, struct error *error);
bool check_arbitration(const char *text, struct error *error);
bool check_sl2vl(const char *text, struct error *error);

/* What the checked settings mean for one type of port. */
struct qos_tables qos_settings_tables(const struct settings *settings, enum qos_port_type type);
