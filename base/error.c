#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

bool fail(struct error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->text, sizeof(error->text), format, arguments);
    va_end(arguments);
    return false;
}

bool fail_within(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    struct error context;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(context.text, sizeof(context.text), format, arguments);
    va_end(arguments);
    return fail(error, "%s: %s", context.text, cause.text);
}
