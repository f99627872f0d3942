/* Reading the arguments that several commands take. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

/* A P_Key in decimal or hex, less bit 15. */
bool pkey_from_text(const char *text, uint16_t *pkey, struct error *error);
