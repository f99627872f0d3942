#include "fabric/node_names.h"

#include <ctype.h>

#include "base/text.h"

enum { FILE_LIMIT = 16 << 20 };

struct node_names {
    struct guid_map by_guid;
    VECTOR(struct label) names;
};

/* Cuts the name out of the rest of a line. NULL if something else follows it. */
static char *cut_name(char *text)
{
    bool quoted = *text == '"';
    char *name = text + quoted, *end = name + strcspn(name, quoted ? "\"" : "#");

    if (quoted && (*end != '"' || !strchr("#", end[1 + strspn(end + 1, " \t\r")])))
        return NULL;
    while (end > name && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return name;
}

static bool parse_line(struct node_names *names, char *line, struct error *error)
{
    char *word = line + strspn(line, " \t\r"), *rest = word + strcspn(word, " \t\r");
    struct label label;
    uint64_t guid;

    if (!*word || *word == '#')
        return true;
    if (*rest)
        *rest++ = '\0';
    if (!text_to_guid(word, &guid) || !guid)
        return fail(error, "'%.40s' is not a GUID; a line is like 0x0002c90300001234 \"leaf7\"",
                    word);
    const char *name = cut_name(rest + strspn(rest, " \t\r"));
    if (!name || !*name)
        return fail(error, "the GUID needs one name after it, in double quotes");
    if (strlen(name) > DESCRIPTION_SIZE)
        return fail(error, "a name can be at most %d bytes long", DESCRIPTION_SIZE);
    text_copy(label.text, sizeof(label.text), name);
    uint32_t earlier = guid_map_get(&names->by_guid, guid);
    if (earlier < names->names.count)
        return strcmp(names->names.items[earlier].text, label.text) == 0 ||
               fail(error, "%s is already called '%s'", word, names->names.items[earlier].text);
    guid_map_put(&names->by_guid, guid, (uint32_t)names->names.count);
    PUSH(names->names, label);
    return true;
}

struct node_names *node_names_parse(const char *text, struct error *error)
{
    struct node_names *names = NEW(struct node_names);
    char *copy = xstrdup(text), *rest = copy;

    for (unsigned number = 1; names && rest; number++)
        if (!parse_line(names, strsep(&rest, "\n"), error)) {
            fail_within(error, "line %u", number);
            node_names_free(names);
            names = NULL;
        }
    free(copy);
    return names;
}

struct node_names *node_names_read(const char *path, struct error *error)
{
    char *text = text_read_file(path, FILE_LIMIT, error);
    struct node_names *names = text ? node_names_parse(text, error) : NULL;

    if (text && !names)
        fail_within(error, "%s", path);
    free(text);
    return names;
}

void node_names_free(struct node_names *names)
{
    if (!names)
        return;
    guid_map_clear(&names->by_guid);
    free(names->names.items);
    free(names);
}

void node_names_apply(const struct node_names *names, struct topology *topology)
{
    EACH_NODE(node, topology) {
        uint32_t index = names ? guid_map_get(&names->by_guid, node->guid) : NONE;

        text_copy(node->name, sizeof(node->name),
                  index == NONE ? "" : names->names.items[index].text);
    }
}
