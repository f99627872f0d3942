#include "fabric/lfts_file.h"

#include <ctype.h>

#include "base/framing.h"
#include "base/text.h"
#include "fabric/topology.h"
#include "proto/settings.pb-c.h"

enum { LARGEST_FILE = 1 << 30, MOST_ENTRIES = 1 << 27 };

struct table {
    uint64_t switch_guid;
    VECTOR(uint32_t) ports;
};

struct parser {
    VECTOR(uint32_t) lids;
    guid_list port_guids;
    struct guid_map destinations;
    VECTOR(struct table) tables;
    size_t entries; /* gaps included */
};

static uint64_t guid_after(const char *line, const char *word)
{
    const char *at = strcasestr(line, word);

    return at ? strtoull(at + strlen(word), NULL, 16) : 0;
}

static uint32_t destination_of(struct parser *parser, uint32_t lid, uint64_t guid)
{
    for (uint64_t key = (guid << 17 | lid << 1) + 1;; key += 1U << 17) {
        uint32_t index = guid_map_get(&parser->destinations, key);

        if (index < parser->port_guids.count && parser->port_guids.items[index] == guid)
            return index;
        if (index != NONE)
            continue;
        guid_map_put(&parser->destinations, key, (uint32_t)parser->lids.count);
        PUSH(parser->lids, lid);
        PUSH(parser->port_guids, guid);
        return (uint32_t)parser->lids.count - 1;
    }
}

static bool parse_entry(struct parser *parser, const char *line, struct error *error)
{
    char *rest;
    unsigned long lid = strtoul(line, &rest, 16);
    const char *number = rest + strspn(rest, " \t:");
    unsigned long port = strtoul(number, &rest, 10);

    if (!parser->tables.count)
        return fail(error, "an entry comes before any \"Unicast lids\" heading");
    if (strncasecmp(number, "UNREACHABLE", strlen("UNREACHABLE")) == 0)
        return true;
    if (!isdigit((unsigned char)*number) || port > NO_ROUTE || lid > MAX_UNICAST_LID ||
        (*rest && !strchr(" \t\r:#", *rest)))
        return fail(error, "expected a LID and a port, such as 0x0001 012");
    struct table *table = &parser->tables.items[parser->tables.count - 1];
    uint32_t destination = destination_of(parser, (uint32_t)lid, guid_after(rest, "portguid"));
    for (; table->ports.count <= destination; parser->entries++)
        PUSH(table->ports, 0);
    table->ports.items[destination] = (uint32_t)port + 1;
    return parser->entries <= MOST_ENTRIES ||
           fail(error, "the tables have more than %d entries", MOST_ENTRIES);
}

static bool parse_line(struct parser *parser, const char *line, struct error *error)
{
    line += strspn(line, " \t");
    if (strncasecmp(line, "0x", 2) == 0)
        return parse_entry(parser, line, error);
    if (strncasecmp(line, "Multicast", strlen("Multicast")) == 0)
        return fail(error, "these are multicast tables");
    if (strncasecmp(line, "Unicast", strlen("Unicast")) != 0)
        return true;
    uint64_t guid = guid_after(line, "guid");
    PUSH(parser->tables, (struct table){guid});
    return guid || fail(error, "the heading names no switch GUID");
}

static struct blob *pack(const struct parser *parser)
{
    Smd__LftsFile file = SMD__LFTS_FILE__INIT;
    Smd__LftsFile__Table *tables = NEW_ARRAY(Smd__LftsFile__Table, parser->tables.count);

    file.lids = parser->lids.items;
    file.port_guids = parser->port_guids.items;
    file.n_lids = file.n_port_guids = parser->lids.count;
    file.tables = NEW_ARRAY(Smd__LftsFile__Table *, parser->tables.count);
    EACH(table, parser->tables) {
        Smd__LftsFile__Table *packed = file.tables[file.n_tables] = &tables[file.n_tables];

        smd__lfts_file__table__init(packed);
        packed->switch_guid = table->switch_guid;
        packed->ports = table->ports.items;
        packed->n_ports = table->ports.count;
        file.n_tables++;
    }
    struct blob *blob = message_pack(&file.base);
    free(file.tables);
    free(tables);
    return blob;
}

/* Cuts up the text, and frees it. */
static struct blob *consume(char *text, struct error *error)
{
    struct parser parser = {0};
    char *rest = text;
    bool good = true;

    for (unsigned number = 1; good && rest; number++)
        good = parse_line(&parser, strsep(&rest, "\n"), error) ||
               fail_within(error, "line %u", number);
    good = good && (parser.entries || fail(error, "it holds no forwarding table"));
    struct blob *packed = good ? pack(&parser) : NULL;
    EACH(table, parser.tables)
        free(table->ports.items);
    free(parser.tables.items);
    free(parser.lids.items);
    free(parser.port_guids.items);
    guid_map_clear(&parser.destinations);
    free(text);
    return packed;
}

struct blob *lfts_file_parse(const char *text, struct error *error)
{
    return consume(xstrdup(text), error);
}

struct blob *lfts_file_read(const char *path, struct error *error)
{
    char *text = text_read_file(path, LARGEST_FILE, error);

    if (!text)
        return NULL;
    struct blob *packed = consume(text, error);
    if (!packed)
        fail_within(error, "%s", path);
    return packed;
}
