/* The JSON forms that commands share. The caller owns each result. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/text.h"

/* A GUID as JSON has it: "0x" and 16 hex digits. */
json_t *json_guid(uint64_t guid);
/* A P_Key, Q_Key or MLID: "0x" and at least 4. */
json_t *json_hex(unsigned value);
/* Any bytes, made printable. */
json_t *json_printable(const char *text);
/* An array of the texts, made printable. */
json_t *json_text_copies(text_list texts);
/* The same, and it takes the texts over. */
json_t *json_texts(text_list texts);
/* An array of the printable lines of a text. */
json_t *json_lines(const char *text);
