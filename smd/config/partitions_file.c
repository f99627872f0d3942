#include "smd/config/partitions_file.h"

#include <arpa/inet.h>
#include <ctype.h>

/* These bound the work for each port, and for each line. */
enum { MOST_KEYLESS = 1024, MOST_GROUPS_EACH = 1024 };

struct field {
    struct span name, value;
    bool has_value;
};

struct group_flags {
    struct preset_group group;
    unsigned scopes; /* a bit for each */
    const char *sl_at;
};

struct parser {
    const struct scan *scan;
    struct partition_defaults defaults;
    struct partitions *partitions;
    const char *at;
    unsigned sets, keyless, groups, last_generated;
    struct guid_map generated;

    /* The definition being read. */
    struct partition *partition;
    struct group_flags flags;
    uint8_t usual_membership;
    bool index0, ipoib;
};

/* Returns the next character that is neither blank nor in a comment. */
static char peek(struct parser *parser)
{
    for (;;) {
        parser->at += strspn(parser->at, " \t\r\n\f\v");
        if (*parser->at != '#')
            return *parser->at;
        parser->at += strcspn(parser->at, "\r\n");
    }
}

static struct field take_field(struct parser *parser, const char *stops)
{
    struct span rest = {parser->at, strcspn(parser->at, stops)};
    struct field field = {.has_value = memchr(rest.at, '=', rest.length)};

    parser->at += rest.length;
    field.name = span_take(&rest, "=");
    field.value = span_trim(rest);
    return field;
}

static struct field next_field(struct parser *parser)
{
    return take_field(parser, ",:;#\r\n");
}

/* OpenSM takes any start of these words, and takes whatever else as limited. */
static bool read_membership(struct parser *parser, struct span word, uint8_t *membership)
{
    for (unsigned each = LIMITED_MEMBER; word.length && each <= BOTH_MEMBER; each++)
        if (strncmp(word.at, membership_names[each], word.length) == 0) {
            *membership = (uint8_t)each;
            return true;
        }
    return scan_fail(parser->scan, word.at, "'%.*s' is not full, limited or both%s", SPAN(word),
                     memchr(word.at, '=', word.length) ? "; is a comma missing?"
                                                       : " (in lower case)");
}

static bool read_group_flag(struct parser *parser, struct field field, struct group_flags *flags)
{
    enum { MTU, RATE, SL, SCOPE, QKEY, TRAFFIC_CLASS, FLOW_LABEL, FLAGS };
    static const struct {
        const char *name, *what;
        uint64_t least, most;
    } known[FLAGS] = {
        {"mtu", "an MTU code (4 is 2048 bytes)", 1, 5},
        {"rate", "a rate code (7 is 40 Gb/s)", 2, 26},
        {"sl", "an SL", 0, 15},
        {"scope", "a scope", 1, 15},
        {"Q_Key", "a Q_Key", 0, UINT32_MAX},
        {"TClass", "a traffic class", 0, 255},
        {"FlowLabel", "a flow label", 0, 0xfffff},
    };
    struct preset_group *group = &flags->group;
    unsigned flag = 0;
    uint64_t value;

    while (flag < FLAGS && !span_is(field.name, known[flag].name))
        flag++;
    if (flag == FLAGS)
        return scan_fail(
            parser->scan, field.name.at, "no flag is called '%.*s'%s", SPAN(field.name),
            memchr(field.name.at, ' ', field.name.length) ? "; is a comma missing?" : "");
    if (!scan_number(parser->scan, field.value, known[flag].what, known[flag].least,
                     known[flag].most, &value))
        return false;
    uint8_t *const bytes[FLAGS] = {[MTU] = &group->mtu,
                                   [RATE] = &group->rate,
                                   [SL] = &group->sl,
                                   [TRAFFIC_CLASS] = &group->traffic_class};
    if (bytes[flag])
        *bytes[flag] = (uint8_t)value;
    else if (flag == SCOPE)
        flags->scopes |= 1U << value;
    else
        *(flag == QKEY ? &group->qkey : &group->flow_label) = (uint32_t)value;
    if (flag == SL)
        flags->sl_at = field.name.at;
    return true;
}

static bool read_partition_flag(struct parser *parser, struct field field)
{
    bool *on = span_is(field.name, "ipoib")   ? &parser->ipoib
               : span_is(field.name, "indx0") ? &parser->index0
                                              : NULL;

    if (on && field.has_value)
        return scan_fail(parser->scan, field.value.at, "%.*s takes no value", SPAN(field.name));
    if (on)
        return *on = true;
    if (span_is(field.name, "defmember"))
        return read_membership(parser, field.value, &parser->usual_membership);
    return (!field.name.length && !field.has_value) ||
           read_group_flag(parser, field, &parser->flags);
}

/* A definition without a key continues the partition of its name, or takes the lowest free key. */
static bool choose_key(struct parser *parser, const char *at, const char *name, uint64_t *pkey)
{
    if (++parser->keyless > MOST_KEYLESS)
        return scan_fail(parser->scan, at, "more than %d definitions have no P_Key", MOST_KEYLESS);
    const struct partition *named = *name ? partitions_find_name(parser->partitions, name) : NULL;
    if (named) {
        *pkey = named->pkey;
        return true;
    }
    while (++parser->last_generated < PKEY_DEFAULT)
        if (!partitions_find(parser->partitions, parser->last_generated)) {
            *pkey = parser->last_generated;
            guid_map_put(&parser->generated, *pkey, 0);
            scan_warn(parser->scan, at,
                      "'%s' has no P_Key and gets 0x%04x, which changes if the file's order does",
                      name, parser->last_generated);
            return true;
        }
    return scan_fail(parser->scan, at, "no P_Key is free");
}

static bool open_partition(struct parser *parser, struct field head)
{
    char name[PARTITION_NAME_SIZE] = "";
    uint64_t pkey = 0;

    if (!head.has_value && head.name.length && isdigit((unsigned char)*head.name.at))
        head = (struct field){{head.name.at}, head.name, true};
    memcpy(name, head.name.at,
           head.name.length < sizeof(name) ? head.name.length : sizeof(name) - 1);
    if (head.has_value && !scan_number(parser->scan, head.value, "a P_Key", 0, 0xffff, &pkey))
        return false;
    pkey &= ~PKEY_FULL;
    if (pkey && guid_map_get(&parser->generated, pkey) != NONE)
        scan_warn(parser->scan, head.value.at, "this joins '%s', which was given the same P_Key",
                  partitions_find(parser->partitions, pkey)->name);
    if (!pkey && !choose_key(parser, head.name.at, name, &pkey))
        return false;
    parser->partition = partitions_ensure(parser->partitions, pkey, name);
    return true;
}

static bool add_groups(struct parser *parser, const char *at, struct group_flags flags,
                       void (*add)(struct partition *partition, struct preset_group group))
{
    unsigned scopes = flags.scopes ? flags.scopes : 1U << LINK_LOCAL_SCOPE;

    for (flags.group.scope = 0; scopes; scopes >>= 1, flags.group.scope++)
        if (scopes & 1) {
            add(parser->partition, flags.group);
            parser->groups++;
        }
    return (parser->partition->groups.count <= MOST_GROUPS_EACH &&
            parser->groups <= PARTITIONS_MOST_GROUPS) ||
           scan_fail(parser->scan, at, "the limit is %d multicast groups, and %d in one partition",
                     PARTITIONS_MOST_GROUPS, MOST_GROUPS_EACH);
}

static bool read_heading(struct parser *parser)
{
    const char *start = parser->at;
    struct field head = next_field(parser);
    struct group_flags *flags = &parser->flags;

    *flags = (struct group_flags){{.mtu = parser->defaults.mtu, .rate = parser->defaults.rate}};
    parser->usual_membership = LIMITED_MEMBER;
    parser->index0 = parser->ipoib = false;
    if (peek(parser) != ',' && *parser->at != ':')
        return scan_fail(parser->scan, start,
                         "a definition looks like 'name=0x10, ipoib : ALL=full ;', and a comment "
                         "starts with '#'");
    if (!open_partition(parser, head))
        return false;
    while (peek(parser) == ',') {
        parser->at++;
        peek(parser);
        if (!read_partition_flag(parser, next_field(parser)))
            return false;
    }
    if (*parser->at != ':')
        return scan_fail(parser->scan, parser->at, "expected ',' or the ':' before the members");
    parser->at++;
    if (flags->group.sl && !parser->defaults.qos) {
        scan_warn(parser->scan, flags->sl_at, "this SL is ignored, since qos is off");
        flags->group.sl = 0;
    }
    if (flags->sl_at)
        parser->partition->sl = flags->group.sl;
    return !parser->ipoib || add_groups(parser, start, *flags, partition_add_broadcast);
}

/* Hosts join an IP group with the key, MTU and rate of the broadcast group. */
static bool fit_ip_group(const struct partition *partition, struct preset_group *group)
{
    const struct preset_group *broadcast = partition_broadcast(partition);
    unsigned pkey = pkey_in_block(group->mgid, 2) & ~PKEY_FULL;

    pkey_put_in_block(group->mgid, 2, partition->pkey | PKEY_FULL);
    group->qkey = group->qkey ? group->qkey : IPOIB_QKEY;
    return (!pkey || pkey == partition->pkey) &&
           (!broadcast || (broadcast->mtu == group->mtu && broadcast->rate == group->rate));
}

static bool read_group(struct parser *parser)
{
    struct field field = take_field(parser, ",;#\r\n");
    struct group_flags flags = parser->flags;
    uint8_t *mgid = flags.group.mgid;
    char *text = span_copy(field.value);
    bool good = inet_pton(AF_INET6, text, mgid) == 1 && mgid[0] == 0xff;

    free(text);
    if (!good)
        return scan_fail(parser->scan, field.value.at,
                         "'%.*s' is not a multicast GID, such as ff12:401b::1", SPAN(field.value));
    while (*parser->at == ',') {
        parser->at++;
        struct field flag = next_field(parser);
        if ((flag.name.length || flag.has_value) && !read_group_flag(parser, flag, &flags))
            return false;
    }
    bool is_ip = (mgid[2] == 0x40 || mgid[2] == 0x60) && mgid[3] == 0x1b;
    if (!is_ip || fit_ip_group(parser->partition, &flags.group))
        return add_groups(parser, field.name.at, flags, partition_add_group);
    scan_warn(parser->scan, field.value.at,
              "this IP group is left out: its P_Key, MTU or rate is not the broadcast group's");
    return true;
}

static bool read_member(struct parser *parser, struct field field)
{
    struct partition_member member = {.membership = parser->usual_membership,
                                      .index0 = parser->index0};

    for (unsigned set = ALL_PORTS; set <= ALL_VPORTS; set++)
        if (span_is(field.name, port_set_names[set]))
            member.set = (uint8_t)set;
    if (member.set && ++parser->sets > PARTITIONS_MOST_SETS)
        return scan_fail(parser->scan, field.name.at, "ALL and its like may be used %d times",
                         PARTITIONS_MOST_SETS);
    if (!member.set && !isdigit((unsigned char)*field.name.at))
        return scan_fail(parser->scan, field.name.at,
                         "'%.*s' is not a port GUID, ALL, ALL_CAS, ALL_SWITCHES, ALL_ROUTERS or "
                         "SELF%s",
                         SPAN(field.name),
                         isdigit((unsigned char)*field.value.at) ? "; is a ';' missing before it?"
                                                                 : "");
    if (!member.set &&
        !scan_number(parser->scan, field.name, "a port GUID", 1, UINT64_MAX, &member.guid))
        return false;
    if (field.has_value && !read_membership(parser, field.value, &member.membership))
        return false;
    PUSH(parser->partition->members, member);
    return true;
}

static bool read_property(struct parser *parser)
{
    if (strncasecmp(parser->at, "mgid", 4) == 0 && strchr("= \t", parser->at[4]))
        return read_group(parser);
    struct field field = next_field(parser);
    if (span_is(field.name, "defmember")) {
        parser->at += *parser->at == ':';
        return read_membership(parser, field.value, &parser->usual_membership);
    }
    if (*parser->at == ':')
        return scan_fail(parser->scan, field.name.at,
                         "this ':' starts another definition; is a ';' missing before it?");
    return read_member(parser, field);
}

static bool read_definition(struct parser *parser)
{
    if (!read_heading(parser))
        return false;
    for (char next; (next = peek(parser)) != ';';) {
        if (!next) {
            scan_warn(parser->scan, parser->at, "the last definition has no ';'");
            break;
        }
        if (next == ',')
            parser->at++;
        else if (!read_property(parser))
            return false;
    }
    return true;
}

bool partitions_parse(const struct scan *scan, struct partition_defaults defaults,
                      struct partitions *partitions)
{
    struct parser parser = {scan, defaults, partitions, scan->text};
    bool good = true;

    while (good && peek(&parser))
        if (*parser.at == ';')
            parser.at++;
        else
            good = read_definition(&parser);
    if (good && !parser.partition)
        scan_warn(scan, parser.at, "no partition is defined, so hosts reach only the master");
    guid_map_clear(&parser.generated);
    return good;
}
