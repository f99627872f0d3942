/* What a command takes. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/json.h"

/* `takes` lists names, with spaces between. A bare name is text, for which a whole number will do,
 * and is turned into text. "name?" is true or false, "name#" a whole number that is not negative,
 * "name." any number, "name[" an array and "name{" an object. Nulls are removed. Other names are
 * refused if `is_strict`, since a change must not go ahead without a part of its request. */
bool arguments_check(json_t *arguments, const char *takes, bool is_strict, struct error *error);

/* A P_Key in decimal or hex, less bit 15. */
bool pkey_from_text(const char *text, uint16_t *pkey, struct error *error);
