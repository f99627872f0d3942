#include "smd/control/forms.h"

#include <inttypes.h>

#include "base/text.h"

json_t *json_hex(unsigned value)
{
    return json_sprintf("0x%04x", value);
}

json_t *json_guid(uint64_t guid)
{
    return json_sprintf("0x%016" PRIx64, guid);
}

json_t *json_printable(const char *text)
{
    char *copy = xstrdup(text);

    text_make_printable(copy);
    json_t *string = json_string(copy);
    free(copy);
    return string;
}

json_t *json_text_copies(text_list texts)
{
    json_t *array = json_array();

    EACH(text, texts)
        json_array_append_new(array, json_printable(*text));
    return array;
}

json_t *json_texts(text_list texts)
{
    json_t *array = json_text_copies(texts);

    text_list_clear(&texts);
    return array;
}

json_t *json_lines(const char *text)
{
    text_list lines = {0};

    while (*text) {
        char *line = xasprintf("%.*s", (int)strcspn(text, "\n"), text);

        text += strlen(line) + (text[strlen(line)] != '\0');
        for (char *tab = line; (tab = strchr(tab, '\t'));)
            *tab = ' ';
        PUSH(lines, line);
    }
    return json_texts(lines);
}
