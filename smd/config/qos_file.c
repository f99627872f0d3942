#include "smd/config/qos_file.h"

/* SA goes through the rules for each path. */
enum { MOST_ENTRIES = 1024, MOST_REFERENCES = 8192 };

enum { SDP_SERVICES = 0x10000, TCP_SERVICES = 0x1060000, RDS_PORT = 0x48ca, ISER_PORT = 0x0cbc };

/* A name that a rule uses, which may be defined further down. */
struct reference {
    enum { SOURCE, DESTINATION, LEVEL } role;
    size_t rule;
    struct span name;
};

struct parser {
    const struct scan *scan;
    const struct partitions *partitions;
    struct qos_rules *rules;
    struct span rest;
    VECTOR(struct reference) references;
    VECTOR(struct span) ulps; /* their rules come after the others */
    uint32_t ulp_default;
};

typedef bool line_reader(struct parser *parser, struct span line);

#define LAST(vector) (&(vector).items[(vector).count - 1])

/* Reads the lines up to "end-NAME". */
static bool read_section(struct parser *parser, struct span name, line_reader *read)
{
    char end[32];

    snprintf(end, sizeof(end), "end-%.*s", SPAN(name));
    while (parser->rest.length) {
        struct span line = span_take_line(&parser->rest);

        if (span_is(line, end))
            return true;
        if (line.length && !read(parser, line))
            return false;
    }
    return scan_fail(parser->scan, name.at, "this section has no %s", end);
}

static struct span unquote(struct span text)
{
    text = span_trim(text);
    if (text.length >= 2 && text.at[0] == '"' && text.at[text.length - 1] == '"')
        return (struct span){text.at + 1, text.length - 2};
    return text;
}

static bool read_ranges(struct parser *parser, struct span list, const char *what, uint64_t most,
                        ranges *into)
{
    do {
        struct span item = span_take(&list, ",");
        bool is_range = memchr(item.at, '-', item.length);
        struct span first = span_take(&item, "-");
        struct range range;

        if (!scan_number(parser->scan, first, what, 0, most, &range.first) ||
            !scan_number(parser->scan, is_range ? span_trim(item) : first, what, range.first, most,
                         &range.last))
            return false;
        PUSH(*into, range);
    } while (span_trim(list).length);
    return true;
}

static bool read_guids(struct parser *parser, struct span list, ranges *into)
{
    return read_ranges(parser, list, "a port GUID", UINT64_MAX, into);
}

static bool read_services(struct parser *parser, struct span list, ranges *into)
{
    return read_ranges(parser, list, "a service ID", UINT64_MAX, into);
}

static bool read_pkeys(struct parser *parser, struct span list, ranges *into)
{
    ranges given = {0};
    bool good = read_ranges(parser, list, "a P_Key", 0xffff, &given);

    EACH(range, given) {
        bool wraps = range->first < PKEY_FULL && range->last >= PKEY_FULL;

        if (wraps)
            PUSH(*into, (struct range){range->first, PKEY_DEFAULT});
        PUSH(*into,
             (struct range){wraps ? 0 : range->first & ~PKEY_FULL, range->last & ~PKEY_FULL});
    }
    free(given.items);
    return good;
}

static bool refuse(struct parser *parser, struct span word, const char *expected)
{
    return scan_fail(parser->scan, word.at, "expected %s, not '%.*s'", expected, SPAN(word));
}

static bool has_room(struct parser *parser, size_t count, struct span line)
{
    return count < MOST_ENTRIES ||
           scan_fail(parser->scan, line.at, "the limit is %d each of port groups, levels and rules",
                     MOST_ENTRIES);
}

static void set_name(char **name, struct span value)
{
    free(*name);
    *name = span_copy(unquote(value));
}

static bool read_group_item(struct parser *parser, struct span key, struct span item)
{
    static const char *const types[] = {"", "ALL", "CA", "SWITCH", "ROUTER", "SELF"};
    struct port_group *group = LAST(parser->rules->groups);

    if (span_is(key, "port-name")) {
        PUSH(group->port_names, span_copy(item));
        return true;
    }
    if (span_is(key, "partition")) {
        char *name = span_copy(item);
        const struct partition *partition = partitions_find_name(parser->partitions, name);

        free(name);
        if (!partition)
            return scan_fail(parser->scan, item.at, "no partition is called '%.*s'", SPAN(item));
        PUSH(group->pkeys, (struct range){partition->pkey, partition->pkey});
        return true;
    }
    for (unsigned set = ALL_PORTS; set <= MASTER_PORT; set++)
        if (span_is(item, types[set]))
            return group->sets |= 1U << set;
    return refuse(parser, item, "CA, ROUTER, SWITCH, ALL or SELF");
}

static bool read_group_line(struct parser *parser, struct span value)
{
    struct port_group *group = LAST(parser->rules->groups);
    struct span key = span_take(&value, ":");

    if (span_is(key, "port-guid"))
        return read_guids(parser, value, &group->guids);
    if (span_is(key, "pkey"))
        return read_pkeys(parser, value, &group->pkeys);
    if (span_is(key, "name"))
        set_name(&group->name, value);
    if (span_is(key, "name") || span_is(key, "use"))
        return true;
    if (!span_is(key, "port-name") && !span_is(key, "partition") && !span_is(key, "node-type"))
        return refuse(parser, key,
                      "name, use, port-guid, port-name, partition, pkey, node-type or "
                      "end-port-group");
    while (span_trim(value).length)
        if (!has_room(parser, group->port_names.count + group->pkeys.count, key) ||
            !read_group_item(parser, key, unquote(span_take(&value, ","))))
            return false;
    return true;
}

static bool read_group(struct parser *parser, struct span line)
{
    if (!span_is(line, "port-group"))
        return refuse(parser, line, "port-group or end-port-groups");
    PUSH(parser->rules->groups, (struct port_group){0});
    return has_room(parser, parser->rules->groups.count - 1, line) &&
           read_section(parser, line, read_group_line) &&
           (LAST(parser->rules->groups)->name ||
            scan_fail(parser->scan, line.at, "this port group has no name"));
}

static bool read_limit(struct parser *parser, struct span value, const char *what, unsigned least,
                       unsigned most, int *into)
{
    uint64_t number = 0;
    bool good = scan_number(parser->scan, span_trim(value), what, least, most, &number);

    *into = (int)number;
    return good;
}

static bool read_level_line(struct parser *parser, struct span value)
{
    struct qos_level *level = LAST(parser->rules->levels);
    struct span key = span_take(&value, ":");

    if (span_is(key, "sl"))
        return read_limit(parser, value, "an SL", 0, 15, &level->sl);
    if (span_is(key, "mtu-limit"))
        return read_limit(parser, value, "an MTU code (4 is 2048 bytes)", 1, 5, &level->mtu);
    if (span_is(key, "rate-limit"))
        return read_limit(parser, value, "a rate code (7 is 40 Gb/s)", 2, 26, &level->rate);
    if (span_is(key, "packet-life"))
        return read_limit(parser, value, "a packet lifetime", 0, 63, &level->life);
    if (span_is(key, "pkey"))
        return read_pkeys(parser, value, &level->pkeys);
    if (span_is(key, "name"))
        set_name(&level->name, value);
    else if (span_is(key, "path-bits"))
        scan_warn(parser->scan, key.at, "path-bits is ignored");
    else if (!span_is(key, "use"))
        return refuse(parser, key,
                      "name, use, sl, mtu-limit, rate-limit, packet-life, pkey or end-qos-level");
    return true;
}

static uint32_t add_level(struct qos_rules *rules, int sl)
{
    PUSH(rules->levels, (struct qos_level){.sl = sl, .mtu = -1, .rate = -1, .life = -1});
    return (uint32_t)rules->levels.count - 1;
}

static bool read_level(struct parser *parser, struct span line)
{
    if (!span_is(line, "qos-level"))
        return refuse(parser, line, "qos-level or end-qos-levels");
    return has_room(parser, add_level(parser->rules, -1), line) &&
           read_section(parser, line, read_level_line) &&
           (LAST(parser->rules->levels)->name ||
            scan_fail(parser->scan, line.at, "this level has no name"));
}

static bool read_rule_line(struct parser *parser, struct span value)
{
    static const char *const roles[] = {"source", "destination", "qos-level-name"};
    struct qos_rule *rule = LAST(parser->rules->rules);
    struct span key = span_take(&value, ":");

    if (span_is(key, "qos-class"))
        return read_ranges(parser, value, "a QoS class", 0xfff, &rule->classes);
    if (span_is(key, "service-id"))
        return read_services(parser, value, &rule->services);
    if (span_is(key, "pkey"))
        return read_pkeys(parser, value, &rule->pkeys);
    for (unsigned role = SOURCE; role <= LEVEL; role++) {
        if (!span_is(key, roles[role]))
            continue;
        do
            PUSH(parser->references,
                 (struct reference){role, parser->rules->rules.count - 1,
                                    unquote(span_take(&value, role == LEVEL ? "" : ","))});
        while (span_trim(value).length);
        rule->level = role == LEVEL ? 0 : rule->level;
        return parser->references.count <= MOST_REFERENCES ||
               scan_fail(parser->scan, key.at, "rules may use %d names in all", MOST_REFERENCES);
    }
    return span_is(key, "use") ||
           refuse(parser, key,
                  "use, source, destination, qos-class, service-id, pkey, qos-level-name or "
                  "end-qos-match-rule");
}

static bool read_rule(struct parser *parser, struct span line)
{
    if (!span_is(line, "qos-match-rule"))
        return refuse(parser, line, "qos-match-rule or end-qos-match-rules");
    PUSH(parser->rules->rules, (struct qos_rule){.level = NONE});
    return has_room(parser, parser->rules->rules.count - 1, line) &&
           read_section(parser, line, read_rule_line) &&
           (LAST(parser->rules->rules)->level != NONE ||
            scan_fail(parser->scan, line.at, "this rule has no qos-level-name"));
}

static bool note_ulp(struct parser *parser, struct span line)
{
    PUSH(parser->ulps, line);
    return has_room(parser, parser->ulps.count - 1, line);
}

static bool read_ulp_ports(struct parser *parser, struct span criterion, struct span values)
{
    struct qos_rule *rule = LAST(parser->rules->rules);
    uint32_t group = (uint32_t)parser->rules->groups.count;

    rule->either_end = span_is(criterion, "source-target-port-guid");
    if (rule->either_end || span_is(criterion, "source-port-guid"))
        PUSH(rule->sources, group);
    if (rule->either_end || span_is(criterion, "target-port-guid"))
        PUSH(rule->destinations, group);
    if (!rule->sources.count && !rule->destinations.count)
        return refuse(parser, criterion,
                      "service-id, pkey, target-port-guid, source-port-guid or "
                      "source-target-port-guid");
    PUSH(parser->rules->groups, (struct port_group){0});
    return read_guids(parser, values, &LAST(parser->rules->groups)->guids);
}

/* These protocols put a TCP port in the low bits of their service ID. */
static bool read_ulp_services(struct parser *parser, struct span criterion, struct span values,
                              uint64_t base, struct range usual)
{
    ranges *services = &LAST(parser->rules->rules)->services;

    if (!criterion.length)
        PUSH(*services, usual);
    else if (!span_is(criterion, "port-num"))
        return refuse(parser, criterion, "port-num");
    else if (!read_ranges(parser, values, "a TCP port", 0xffff, services))
        return false;
    EACH(range, *services)
        *range = (struct range){base + range->first, base + range->last};
    return true;
}

static bool read_ulp_match(struct parser *parser, struct span ulp, struct span values)
{
    struct qos_rule *rule = LAST(parser->rules->rules);
    struct span criterion = span_take(&values, " \t");
    uint64_t port = span_is(ulp, "rds") ? RDS_PORT : ISER_PORT;

    if (span_is(ulp, "sdp"))
        return read_ulp_services(parser, criterion, values, SDP_SERVICES,
                                 (struct range){0, 0xffff});
    if (span_is(ulp, "rds") || span_is(ulp, "iser"))
        return read_ulp_services(parser, criterion, values, TCP_SERVICES,
                                 (struct range){port, port});
    if (!span_is(ulp, "ipoib") && !span_is(ulp, "srp") && !span_is(ulp, "any"))
        return refuse(parser, ulp, "default, sdp, rds, iser, ipoib, srp, any or end-qos-ulps");
    if (span_is(ulp, "ipoib") && !criterion.length)
        return read_pkeys(parser, span_of("0x7fff"), &rule->pkeys);
    if (span_is(criterion, "pkey"))
        return read_pkeys(parser, values, &rule->pkeys);
    if (span_is(criterion, "service-id"))
        return read_services(parser, values, &rule->services);
    return read_ulp_ports(parser, criterion, values);
}

static bool read_ulp(struct parser *parser, struct span line)
{
    bool has_sl = memchr(line.at, ':', line.length);
    struct span match = span_take(&line, ":");
    struct span ulp = span_take(&match, ",");
    int sl;

    if (!has_sl)
        return refuse(parser, ulp, "'protocol : SL' or end-qos-ulps");
    if (!read_limit(parser, line, "an SL", 0, 15, &sl))
        return false;
    uint32_t level = add_level(parser->rules, sl);
    if (span_is(ulp, "default")) {
        parser->ulp_default = level;
        return !match.length || refuse(parser, match, "':'");
    }
    PUSH(parser->rules->rules, (struct qos_rule){.level = level});
    return read_ulp_match(parser, ulp, span_trim(match));
}

static bool skip_line(struct parser *parser, struct span line)
{
    return true;
}

static bool read_top(struct parser *parser, struct span line)
{
    static const struct {
        const char *name;
        line_reader *read;
    } sections[] = {{"port-groups", read_group},
                    {"qos-levels", read_level},
                    {"qos-match-rules", read_rule},
                    {"qos-ulps", note_ulp},
                    {"qos-setup", skip_line}};

    if (span_is(line, "qos-setup"))
        scan_warn(parser->scan, line.at, "qos-setup is ignored; the qos_ settings give the tables");
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (span_is(line, sections[i].name))
            return read_section(parser, line, sections[i].read);
    return refuse(parser, line, "port-groups, qos-levels, qos-match-rules or qos-ulps");
}

static uint32_t find_level(const struct qos_rules *rules, struct span name)
{
    EACH(level, rules->levels)
        if (level->name && span_is(name, level->name))
            return (uint32_t)(level - rules->levels.items);
    return NONE;
}

static bool resolve(struct parser *parser, const struct reference *reference)
{
    struct qos_rules *rules = parser->rules;
    struct qos_rule *rule = &rules->rules.items[reference->rule];
    index_list *groups = reference->role == SOURCE ? &rule->sources : &rule->destinations;

    if (reference->role == LEVEL && (rule->level = find_level(rules, reference->name)) != NONE)
        return true;
    EACH(group, rules->groups)
        if (reference->role != LEVEL && span_is(reference->name, group->name)) {
            PUSH(*groups, (uint32_t)(group - rules->groups.items));
            return true;
        }
    return scan_fail(parser->scan, reference->name.at, "no %s is called '%.*s'",
                     reference->role == LEVEL ? "level" : "port group", SPAN(reference->name));
}

static bool read_all(struct parser *parser)
{
    struct qos_rules *rules = parser->rules;

    while (parser->rest.length) {
        struct span line = span_take_line(&parser->rest);

        if (line.length && !read_top(parser, line))
            return false;
    }
    EACH(reference, parser->references)
        if (!resolve(parser, reference))
            return false;
    EACH(line, parser->ulps)
        if (!read_ulp(parser, *line))
            return false;
    rules->default_level = find_level(rules, span_of("DEFAULT"));
    if (rules->default_level == NONE)
        rules->default_level = parser->ulp_default;
    return rules->default_level != NONE || !rules->levels.count ||
           scan_fail(parser->scan, parser->rest.at,
                     "there is no level called DEFAULT, and no default in qos-ulps");
}

bool qos_rules_parse(const struct scan *scan, const struct partitions *partitions,
                     struct qos_rules *rules)
{
    struct parser parser = {scan, partitions, rules, span_of(scan->text), .ulp_default = NONE};
    bool good = read_all(&parser);

    free(parser.references.items);
    free(parser.ulps.items);
    return good;
}
