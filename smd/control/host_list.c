#include "smd/control/host_list.h"

#include "base/scan.h"
#include "fabric/hosts.h"
#include "fabric/lookup.h"

/* lookup() goes through every node, so it gets only so many names. */
enum { LONGEST_NAME = 128, MOST_SLOW_LOOKUPS = 256 };

struct resolver {
    const struct subnet *subnet;
    text_list names;
    size_t slow_lookups;
    struct error *error;
};

static bool add_name(struct resolver *resolver, const char *name)
{
    if (resolver->names.count >= MOST_HOSTS_NAMED)
        return fail(resolver->error, "a command may name %d hosts", MOST_HOSTS_NAMED);
    if (strlen(name) > LONGEST_NAME)
        return fail(resolver->error, "'%.32s...' is too long to name a host", name);
    PUSH(resolver->names, xstrdup(name));
    return true;
}

static bool read_decimal(struct span digits, unsigned long *number)
{
    *number = strtoul(digits.at, NULL, 10);
    return digits.length && digits.length < 10 && strspn(digits.at, "0123456789") >= digits.length;
}

static bool expand(struct resolver *resolver, const char *pattern);

static bool expand_range(struct resolver *resolver, struct span head, struct span range,
                         const char *tail)
{
    struct span whole = range, from = span_take(&range, "-");
    unsigned long first, last;

    if (!read_decimal(from, &first) ||
        !read_decimal(from.length < whole.length ? span_trim(range) : from, &last) || last < first)
        return fail(resolver->error, "'%.*s' is not a range such as 01-64", SPAN(whole));
    for (bool good = true; first <= last; first++) {
        char *name =
            xasprintf("%.*s%0*lu%s", (int)head.length, head.at, (int)from.length, first, tail);

        good = expand(resolver, name);
        free(name);
        if (!good)
            return false;
    }
    return true;
}

/* "node7[2]" is a port if there is a node7, and otherwise the host node72. */
static bool names_port(struct resolver *resolver, const char *pattern, const char *open)
{
    char *head = span_copy((struct span){pattern, (size_t)(open - pattern)});
    bool is_port = strcmp(open + 1 + strspn(open + 1, "0123456789"), "]") == 0 &&
                   resolver->slow_lookups++ < MOST_SLOW_LOOKUPS &&
                   lookup(resolver->subnet, head, &(struct found){0}, &(struct error){0});

    free(head);
    return is_port;
}

static bool expand(struct resolver *resolver, const char *pattern)
{
    const char *open = strchr(pattern, '['), *close = open ? strchr(open, ']') : NULL;

    if (!close || names_port(resolver, pattern, open))
        return add_name(resolver, pattern);
    if (open - pattern > LONGEST_NAME)
        return fail(resolver->error, "'%.32s...' is too long to name a host", pattern);
    struct span list = {open + 1, (size_t)(close - open - 1)};
    do
        if (!expand_range(resolver, (struct span){pattern, (size_t)(open - pattern)},
                          span_take(&list, ","), close + 1))
            return false;
    while (list.length);
    return true;
}

static bool expand_list(struct resolver *resolver, const char *text)
{
    const char *start = text;

    for (bool in_brackets = false;; text++) {
        in_brackets = *text == '[' || (in_brackets && *text != ']');
        if (*text && (*text != ',' || in_brackets))
            continue;
        char *pattern = span_copy(span_trim((struct span){start, (size_t)(text - start)}));
        bool good = expand(resolver, pattern);
        free(pattern);
        if (!good || !*text)
            return good;
        start = text + 1;
    }
}

bool host_list_expand(const struct subnet *subnet, const char *const *texts, size_t count,
                      text_list *names, struct error *error)
{
    struct resolver resolver = {subnet, .error = error};
    bool good = true;

    for (size_t i = 0; good && i < count; i++)
        good = expand_list(&resolver, texts[i]);
    *names = resolver.names;
    return good;
}

bool host_list_look_up(const struct subnet *subnet, const char *name, size_t *slow_lookups,
                       uint64_t *guid, struct error *error)
{
    if ((text_is_host_name(name) || strpbrk(name, " [")) && ++*slow_lookups > MOST_SLOW_LOOKUPS)
        return fail(error, "name more than %d ports by host or by GUID", MOST_SLOW_LOOKUPS);
    return lookup_port_guid(subnet, name, guid, error);
}

static bool add_members(struct resolver *resolver, const host_index *hosts, const char *name,
                        member_list *members)
{
    struct host_ports ports;
    uint64_t guid;

    if (members->count >= MOST_HOSTS_NAMED)
        return fail(resolver->error, "a command may name %d ports", MOST_HOSTS_NAMED);
    for (unsigned set = ALL_PORTS; set <= MASTER_PORT; set++)
        if (strcmp(name, port_set_names[set]) == 0) {
            PUSH(*members, (struct partition_member){.set = (uint8_t)set});
            return true;
        }
    if (hosts_find(hosts, name, &ports, resolver->error) != HOST_UNKNOWN) {
        EACH(port, ports)
            PUSH(*members, (struct partition_member){port->guid});
        return ports.count;
    }
    if (!host_list_look_up(resolver->subnet, name, &resolver->slow_lookups, &guid, resolver->error))
        return false;
    PUSH(*members, (struct partition_member){guid});
    return true;
}

bool host_list_resolve(const struct subnet *subnet, const char *const *texts, size_t count,
                       member_list *members, struct error *error)
{
    struct resolver resolver = {subnet, .error = error};
    host_index hosts = subnet && count ? hosts_index(subnet->topology) : (host_index){0};
    bool good = host_list_expand(subnet, texts, count, &resolver.names, error);

    EACH(name, resolver.names)
        good = good && add_members(&resolver, &hosts, *name, members);
    text_list_clear(&resolver.names);
    free(hosts.items);
    return good;
}
