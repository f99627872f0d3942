/* Reading. Records come in any order, so cables are joined once every node is known. */
#include "fabric/ibnetdiscover.h"

#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>

#include "base/text.h"
#include "fabric/speeds.h"

enum { LARGEST_FILE = 256 << 20, MOST_PORTS = 1 << 21, MTU_4096 = 5, VLS_8 = 4 };

/* Strings point into the parser's copy of the text. */
struct name {
    const char *id;
    uint32_t node;
    unsigned line;
};

struct cable {
    const char *peer_id;
    uint32_t port;
    unsigned peer_port, line;
    uint64_t peer_guid;
};

struct parser {
    struct topology *topology;
    VECTOR(struct name) names;
    VECTOR(struct cable) cables;
    unsigned line;
    uint64_t next_guid[NODE_ROUTER + 1], port_zero_guid, system_guid, vendor, device;
    struct error *error;
};

static char *skip_space(char *at)
{
    for (;; at++) {
        if (strncmp(at, "\xc2\xa0", 2) == 0) /* a no-break space, from a web page or a mail */
            at++;
        else if (!isspace((unsigned char)*at))
            return at;
    }
}

static bool take_word(char **at, const char *word)
{
    char *start = skip_space(*at);

    if (strncasecmp(start, word, strlen(word)) != 0)
        return false;
    *at = start + strlen(word);
    return true;
}

static bool take_number(char **at, int base, uint64_t *number)
{
    char *start = skip_space(*at);

    if (!(base == 16 ? isxdigit((unsigned char)*start) : isdigit((unsigned char)*start)))
        return false;
    *number = strtoull(start, at, base);
    return true;
}

/* A description may itself hold quotes, so it runs to the line's last. */
static char *take_quoted(char **at, bool to_last)
{
    if (!take_word(at, "\""))
        return NULL;
    char *start = *at, *end = to_last ? strrchr(start, '"') : strchr(start, '"');
    if (!end)
        return NULL;
    *end = '\0';
    *at = end + 1;
    return start;
}

/* "[3]", then perhaps a chassis' own number "[ext 3]", then perhaps "(GUID)". */
static bool take_port(char **at, uint64_t *number, uint64_t *guid)
{
    uint64_t external;

    if (!take_word(at, "[") || !take_number(at, 10, number) || !take_word(at, "]"))
        return false;
    if (take_word(at, "[ext") && !(take_number(at, 10, &external) && take_word(at, "]")))
        return false;
    return !take_word(at, "(") || (take_number(at, 16, guid) && take_word(at, ")"));
}

static void take_address(char **at, struct port *port)
{
    uint64_t lid, lmc = 0;

    if (!take_word(at, "lid") || !take_number(at, 10, &lid))
        return;
    if (take_word(at, "lmc"))
        take_number(at, 10, &lmc);
    if (lmc > 7 || lid > MAX_UNICAST_LID + 1U - (1U << lmc))
        return;
    port->lid = (uint16_t)lid;
    port->lmc = (uint8_t)lmc;
    set_field(port->info, IB_PORT_LID_F, port->lid);
    set_field(port->info, IB_PORT_LMC_F, port->lmc);
}

static void power_up(struct port *port, enum port_state state)
{
    if (!port_lanes(port))
        link_from_name("4xSDR", port->info);
    link_vouch_for_speeds(port->info);
    set_field(port->info, IB_PORT_STATE_F, state);
    set_field(port->info, IB_PORT_PHYS_STATE_F,
              state == PORT_ACTIVE ? PHYSICAL_LINK_UP : PHYSICAL_POLLING);
    set_field(port->info, IB_PORT_MTU_CAP_F, MTU_4096);
    set_field(port->info, IB_PORT_NEIGHBOR_MTU_F, MTU_4096);
    set_field(port->info, IB_PORT_VL_CAP_F, VLS_8);
    set_field(port->info, IB_PORT_OPER_VLS_F, VLS_8);
    port_set_info(port, port->info);
}

static bool name_port(struct parser *parser, struct port *port, uint64_t guid)
{
    const struct port *other = topology_find_port(parser->topology, guid);

    if (!guid || (other && other != port))
        return fail(parser->error, "the port GUID 0x%016" PRIx64 " is zero, or is used twice",
                    guid);
    topology_name_port(parser->topology, port, guid);
    return true;
}

static void describe_node(struct parser *parser, struct node *node, const char *description)
{
    snprintf(node->description, sizeof(node->description), "%s", description);
    set_field64(node->info, IB_NODE_GUID_F, node->guid);
    set_field64(node->info, IB_NODE_SYSTEM_GUID_F,
                parser->system_guid ? parser->system_guid : node->guid);
    set_field(node->info, IB_NODE_TYPE_F, node->type);
    set_field(node->info, IB_NODE_NPORTS_F, node->last_port);
    set_field(node->info, IB_NODE_VENDORID_F, (uint32_t)parser->vendor);
    set_field(node->info, IB_NODE_DEVID_F, (uint32_t)parser->device);
    set_field(node->info, IB_NODE_PARTITION_CAP_F, node_is_switch(node) ? 8 : 64);
    parser->system_guid = 0;
}

static bool set_up_switch(struct parser *parser, struct node *node, char *rest)
{
    struct port *zero = node_port(parser->topology, node, 0);
    uint64_t guid = parser->port_zero_guid ? parser->port_zero_guid : node->guid;

    set_field(node->switch_info, IB_SW_LINEAR_FDB_CAP_F, MAX_UNICAST_LID + 1);
    set_field(node->switch_info, IB_SW_MCAST_FDB_CAP_F, 1024);
    if (take_word(&rest, "enhanced"))
        set_field(node->switch_info, IB_SW_ENHANCED_PORT0_F, 1);
    take_word(&rest, "base");
    if (take_word(&rest, "port") && take_word(&rest, "0"))
        take_address(&rest, zero);
    EACH_PORT_OF(port, parser->topology, node)
        power_up(port, port == zero ? PORT_ACTIVE : PORT_DOWN);
    parser->port_zero_guid = 0;
    return name_port(parser, zero, guid);
}

static bool parse_node(struct parser *parser, enum node_type type, uint64_t ports, char *at)
{
    char *id = take_quoted(&at, false);
    char *description = take_word(&at, "#") ? take_quoted(&at, true) : NULL;
    uint64_t guid = parser->next_guid[type];

    if (!id)
        return fail(parser->error, "expected the node's name in double quotes");
    if (!ports || ports >= NO_ROUTE)
        return fail(parser->error, "a node has from 1 to 254 ports, not %" PRIu64, ports);
    if (parser->topology->ports.count > MOST_PORTS)
        return fail(parser->error, "there are more than %d ports", MOST_PORTS);
    if (strlen(id) == 18 && id[1] == '-' && strspn(id + 2, "0123456789abcdefABCDEF") == 16)
        text_to_guid(id + 2, &guid);
    if (!guid || topology_find_node(parser->topology, guid))
        return fail(parser->error, "the GUID 0x%016" PRIx64 " is zero, or is used twice", guid);
    parser->next_guid[type] = guid + (type == NODE_SWITCH ? 1 : ports + 1);

    uint32_t index = topology_add_node(parser->topology, guid, type, (unsigned)ports);
    struct node *node = &parser->topology->nodes.items[index];
    PUSH(parser->names, (struct name){id, index, parser->line});
    describe_node(parser, node, description ? description : id);
    return type != NODE_SWITCH || set_up_switch(parser, node, at);
}

/* ibsim's short form may say w=1, w=4 or w=12. */
static void take_rate(char *at, struct port *port)
{
    char *after_description = strrchr(at, '"'), *rest = NULL;

    for (char *word = strtok_r(after_description ? after_description : at, " \t", &rest); word;
         word = strtok_r(NULL, " \t", &rest)) {
        char name[16];

        if (link_from_name(word, port->info))
            return;
        if (strncmp(word, "w=", 2) == 0 && snprintf(name, sizeof(name), "%sxSDR", word + 2) > 0)
            link_from_name(name, port->info);
    }
}

static bool parse_cable(struct parser *parser, char *at)
{
    struct topology *topology = parser->topology;
    const struct node *node = &topology->nodes.items[topology->nodes.count - 1];
    struct cable cable = {.line = parser->line};
    uint64_t number, peer_port, guid = 0;

    if (!take_port(&at, &number, &guid) || !(cable.peer_id = take_quoted(&at, false)) ||
        !take_port(&at, &peer_port, &cable.peer_guid))
        return fail(parser->error, "expected a cable, such as [1] \"NODE\"[2]");
    if (!number || number > node->last_port)
        return fail(parser->error, "%s has no port %" PRIu64, node_label(node).text, number);

    struct port *port = node_port(topology, node, (unsigned)number);
    if (take_word(&at, "#") && !node_is_switch(node))
        take_address(&at, port);
    take_rate(at, port);
    power_up(port, PORT_ACTIVE);
    cable.port = port_index(topology, port);
    cable.peer_port = (unsigned)MIN(peer_port, UINT32_MAX);
    PUSH(parser->cables, cable);
    return node_is_switch(node) || name_port(parser, port, guid ? guid : node->guid + number);
}

static bool parse_assignment(struct parser *parser, char *line)
{
    const struct {
        const char *name;
        uint64_t *value;
    } keys[] = {
        {"vendid", &parser->vendor},
        {"devid", &parser->device},
        {"sysimgguid", &parser->system_guid},
        {"switchguid", &parser->next_guid[NODE_SWITCH]},
        {"caguid", &parser->next_guid[NODE_ADAPTER]},
        {"hcaguid", &parser->next_guid[NODE_ADAPTER]},
        {"rtguid", &parser->next_guid[NODE_ROUTER]},
    };

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        char *at = line;

        if (!take_word(&at, keys[i].name) || !take_word(&at, "="))
            continue;
        if (!take_number(&at, 16, keys[i].value))
            return fail(parser->error, "%s needs a number in hex", keys[i].name);
        if (take_word(&at, "("))
            take_number(&at, 16, &parser->port_zero_guid);
    }
    return true;
}

static bool parse_line(struct parser *parser, char *line)
{
    static const struct {
        const char *word;
        enum node_type type;
    } kinds[] = {
        {"Switch", NODE_SWITCH}, {"Ca", NODE_ADAPTER}, {"Hca", NODE_ADAPTER}, {"Rt", NODE_ROUTER}};
    char *at = line;
    uint64_t number;

    /* A prompt may start with a bracket too: "[root@sm1 ~]#", or "[12:30:01]". */
    if (take_word(&at, "[") && take_number(&at, 10, &number) && (!*at || *at == ']'))
        return parser->names.count
                   ? parse_cable(parser, line)
                   : !strchr(at, '"') || fail(parser->error, "a cable comes before any node");
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        at = line;
        if (!take_word(&at, kinds[i].word) || skip_space(at) == at)
            continue;
        if (take_number(&at, 10, &number) && (parser->names.count || strchr(at, '"')))
            return parse_node(parser, kinds[i].type, number, at);
        if (*skip_space(at) == '"')
            return fail(parser->error, "expected the number of ports after %s", kinds[i].word);
    }
    return parse_assignment(parser, line);
}

static int by_id(const void *a, const void *b)
{
    return strcmp(((const struct name *)a)->id, ((const struct name *)b)->id);
}

static bool sort_names(struct parser *parser)
{
    SORT(parser->names, by_id);
    EACH(name, parser->names)
        if (name > parser->names.items && by_id(name - 1, name) == 0) {
            parser->line = MAX(name->line, name[-1].line);
            return fail(parser->error, "a second node is called \"%.80s\"", name->id);
        }
    return true;
}

static bool join(struct parser *parser, const struct cable *cable)
{
    struct topology *topology = parser->topology;
    const struct name *name = bsearch(&(struct name){cable->peer_id}, parser->names.items,
                                      parser->names.count, sizeof(*name), by_id);

    parser->line = cable->line;
    if (!name)
        return fail(parser->error, "there is no node \"%.80s\"; is the file cut short?",
                    cable->peer_id);
    const struct node *node = &topology->nodes.items[name->node];
    if (!cable->peer_port || cable->peer_port > node->last_port)
        return fail(parser->error, "%s has no port %u", node_label(node).text, cable->peer_port);

    struct port *near = &topology->ports.items[cable->port];
    struct port *far = node_port(topology, node, cable->peer_port);
    if (near->peer == port_index(topology, far))
        return true;
    if (near == far || near->peer != NONE || far->peer != NONE)
        return fail(parser->error, "%s already has another cable",
                    port_label(topology, near->peer != NONE ? near : far).text);
    topology_connect(topology, near, far);
    if (far->state == PORT_ACTIVE)
        return true;
    link_from_name(link_name(topology, near, XDR).text, far->info);
    power_up(far, PORT_ACTIVE);
    return node_is_switch(node) ||
           name_port(parser, far, cable->peer_guid ? cable->peer_guid : node->guid + far->number);
}

/* A terminal's log holds them, around the prompt at least. */
static char *drop_colours(char *text)
{
    char *to = text;

    for (const char *from = text; *from;) {
        size_t length = strncmp(from, "\033[", 2) == 0 ? 2 + strspn(from + 2, "0123456789;?") : 0;

        if (length && isalpha((unsigned char)from[length]))
            from += length + 1;
        else
            *to++ = *from++;
    }
    *to = '\0';
    return text;
}

static bool parse_lines(struct parser *parser, char *text)
{
    take_word(&text, "\xef\xbb\xbf");
    for (char *line; (line = strsep(&text, "\n"));) {
        parser->line++;
        if (!parse_line(parser, strchr(line, '\033') ? drop_colours(line) : line))
            return false;
    }
    if (!sort_names(parser))
        return false;
    EACH(cable, parser->cables)
        if (!join(parser, cable))
            return false;
    return true;
}

struct topology *ibnetdiscover_parse(const char *text, struct error *error)
{
    struct parser parser = {
        topology_new(), .error = error,
        .next_guid = {
            [NODE_ADAPTER] = 0x100000, [NODE_SWITCH] = 0x200000, [NODE_ROUTER] = 0x300000}};
    char *copy = xstrdup(text);
    bool good = parse_lines(&parser, copy) || fail_within(error, "line %u", parser.line);

    if (good && !parser.names.count)
        good = fail(error, "no Switch or Ca record; give the output of ibnetdiscover, without -p");
    free(parser.names.items);
    free(parser.cables.items);
    free(copy);
    if (!good) {
        topology_free(parser.topology);
        return NULL;
    }
    topology_finish(parser.topology, 0);
    return parser.topology;
}

struct topology *ibnetdiscover_read(const char *path, struct error *error)
{
    char *text = text_read_file(path, LARGEST_FILE, error);
    struct topology *topology = text ? ibnetdiscover_parse(text, error) : NULL;

    if (text && !topology)
        fail_within(error, "%s", path);
    free(text);
    return topology;
}
