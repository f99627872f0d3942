/* The settings whose names start with cc_. */
#pragma once

#include "fabric/congestion.h"
#include "smd/config/settings.h"

bool check_port_mask(const char *text, struct error *error);
bool check_cct_entry(const char *text, struct error *error);
bool check_cct(const char *text, struct error *error);
bool check_sl_words(const char *text, struct error *error);
bool check_sl_bytes(const char *text, struct error *error);

/* From settings that have passed those checks. */
struct congestion congestion_from_settings(const struct settings *settings);
