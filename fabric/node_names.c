#include "fabric/node_names.h"

#include <ctype.h>
#include <endian.h>

#include "base/text.h"

enum { FILE_LIMIT = 16 << 20 };

struct entry {
    uint64_t guid; /* big-endian */
    char name[DESCRIPTION_SIZE];
};

struct node_names {
    struct guid_map by_guid;
    VECTOR(struct entry) entries;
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
    struct entry entry = {htobe64(guid)};
    memcpy(entry.name, label.text, strlen(label.text));
    uint32_t earlier = guid_map_get(&names->by_guid, guid);
    if (earlier < names->entries.count)
        return memcmp(&names->entries.items[earlier], &entry, sizeof(entry)) == 0 ||
               fail(error, "%s is already called '%.64s'", word,
                    names->entries.items[earlier].name);
    guid_map_put(&names->by_guid, guid, (uint32_t)names->entries.count);
    PUSH(names->entries, entry);
    return true;
}

static int by_guid(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(uint64_t));
}

struct blob *node_names_parse(const char *text, struct error *error)
{
    struct node_names names = {0};
    char *copy = xstrdup(text), *rest = copy;
    bool good = true;

    for (unsigned number = 1; good && rest; number++)
        good =
            parse_line(&names, strsep(&rest, "\n"), error) || fail_within(error, "line %u", number);
    SORT(names.entries, by_guid);
    struct blob *blob =
        good ? blob_copy(names.entries.items, names.entries.count * sizeof(struct entry)) : NULL;
    guid_map_clear(&names.by_guid);
    free(names.entries.items);
    free(copy);
    return blob;
}

struct blob *node_names_read(const char *path, struct error *error)
{
    char *text = text_read_file(path, FILE_LIMIT, error);
    struct blob *names = text ? node_names_parse(text, error) : NULL;

    if (text && !names)
        fail_within(error, "%s", path);
    free(text);
    return names;
}

void node_names_apply(const struct blob *names, struct topology *topology)
{
    EACH_NODE(node, topology) {
        const struct entry *entry =
            names ? bsearch(&(uint64_t){htobe64(node->guid)}, names->bytes,
                            names->size / sizeof(*entry), sizeof(*entry), by_guid)
                  : NULL;

        snprintf(node->name, sizeof(node->name), "%.*s", DESCRIPTION_SIZE,
                 entry ? entry->name : "");
    }
}
