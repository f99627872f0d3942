/* The HTTP routes of the table of commands, described in OpenAPI 3.0. */
#pragma once

#include <jansson.h>

/* The caller owns the result. */
json_t *openapi_describe(void);
