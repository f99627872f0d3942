#include "smd/control/arguments.h"

#include "base/alloc.h"
#include "base/text.h"
#include "fabric/pkeys.h"

#define MARKS "?#.[{"

/* The character after the name in `takes`; NULL if it is not there. */
static const char *find_mark(const char *takes, const char *name)
{
    for (const char *word = takes; *word; word += strspn(word, MARKS " ")) {
        size_t length = strcspn(word, MARKS " ");

        if (length == strlen(name) && strncmp(word, name, length) == 0)
            return word + length;
        word += length;
    }
    return NULL;
}

/* What the value should have been; NULL if it is. */
static const char *misfit(const json_t *value, char mark)
{
    switch (mark) {
    case '?':
        return json_is_boolean(value) ? NULL : "true or false";
    case '#':
        return json_is_integer(value) && json_integer_value(value) >= 0 ? NULL : "a whole number";
    case '.':
        return json_is_number(value) ? NULL : "a number";
    case '[':
        return json_is_array(value) ? NULL : "an array";
    case '{':
        return json_is_object(value) ? NULL : "an object";
    default:
        return json_is_string(value) || json_is_integer(value) ? NULL : "text";
    }
}

bool arguments_check(json_t *arguments, const char *takes, bool is_strict, struct error *error)
{
    const char *name;
    json_t *value;
    void *next;

    json_object_foreach_safe(arguments, next, name, value) {
        const char *mark = find_mark(takes, name);

        if (json_is_null(value))
            json_object_del(arguments, name);
        else if (!mark && is_strict)
            return fail(error, "that command takes no '%.64s', so nothing was done", name);
        else if (mark && misfit(value, *mark))
            return fail(error, "'%s' must be %s", name, misfit(value, *mark));
        else if (mark && (!*mark || *mark == ' ') && json_is_integer(value))
            json_object_set_new(arguments, name, json_sprintf("%lld", json_integer_value(value)));
    }
    return true;
}

bool pkey_from_text(const char *text, uint16_t *pkey, struct error *error)
{
    uint64_t number = 0;
    bool good = text_to_number(text, &number) && number <= UINT16_MAX && number & PKEY_DEFAULT;

    *pkey = good ? number & PKEY_DEFAULT : 0;
    return good || fail(error, "'%.40s' is not a P_Key from 0x0001 to 0x7fff", text);
}
