/* Members of a JSON object, borrowed. Each accepts a NULL object. */
#pragma once

#include <stdbool.h>

#include <jansson.h>

/* NULL where it is missing, or of another type. */
static inline const char *string_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* The rest give "", 0 and false instead. */
static inline const char *text_at(const json_t *object, const char *key)
{
    return string_at(object, key) ? string_at(object, key) : "";
}

static inline json_int_t number_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static inline double real_at(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static inline bool flag_at(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}
