#include "smd/control/host_list.h"

#include <ctype.h>

#include "base/scan.h"
#include "base/text.h"
#include "fabric/lookup.h"

/* lookup() goes through every node, so it gets only so many names. */
enum { LONGEST_NAME = 128, MOST_SLOW_LOOKUPS = 256, GUID_DIGITS = 16 };

struct named_node {
    char word[DESCRIPTION_SIZE + 1];
    const struct node *node;
};

struct resolver {
    const struct subnet *subnet;
    VECTOR(struct named_node) hosts; /* by word, then by description */
    member_list *members;
    size_t slow_lookups;
    struct error *error;
};

static int compare_hosts(const void *left, const void *right)
{
    const struct named_node *a = left, *b = right;
    int order = strcasecmp(a->word, b->word);

    return order ? order : strcmp(a->node->description, b->node->description);
}

static void index_hosts(struct resolver *resolver)
{
    EACH_NODE(node, resolver->subnet->topology) {
        struct named_node host = {.node = node};
        const char *name = node->name[0] ? node->name : node->description;

        memcpy(host.word, name, strcspn(name, " "));
        if (!node_is_switch(node))
            PUSH(resolver->hosts, host);
    }
    SORT(resolver->hosts, compare_hosts);
}

static size_t first_host(const struct resolver *resolver, const char *word)
{
    return FIRST_NOT(host, resolver->hosts, strcasecmp(host->word, word) < 0);
}

static bool is_host(const struct resolver *resolver, size_t at, const char *word)
{
    return at < resolver->hosts.count && strcasecmp(resolver->hosts.items[at].word, word) == 0;
}

/* A host's adapters differ in the rest of their descriptions. Two that do not are two hosts. */
static bool add_host(struct resolver *resolver, const char *word)
{
    for (size_t at = first_host(resolver, word); is_host(resolver, at, word); at++) {
        const struct node *node = resolver->hosts.items[at].node;

        if (is_host(resolver, at + 1, word) &&
            strcmp(node->description, resolver->hosts.items[at + 1].node->description) == 0)
            return fail(resolver->error, "two nodes call themselves '%s'; give a GUID",
                        node_label(node).text);
        EACH_PORT_OF(port, resolver->subnet->topology, node)
            if (port_is_end(port))
                PUSH(*resolver->members, (struct partition_member){port->guid});
    }
    return true;
}

static bool add_name(struct resolver *resolver, const char *name)
{
    uint64_t guid;

    if (resolver->members->count >= MOST_HOSTS_NAMED)
        return fail(resolver->error, "a command may name %d ports", MOST_HOSTS_NAMED);
    for (unsigned set = ALL_PORTS; set <= MASTER_PORT; set++)
        if (strcmp(name, port_set_names[set]) == 0) {
            PUSH(*resolver->members, (struct partition_member){.set = (uint8_t)set});
            return true;
        }
    /* No host can pose as a GUID or a LID by taking it for its name. */
    bool is_number = text_to_number(name, &guid) || strchr(name, ':') ||
                     (strlen(name) >= GUID_DIGITS && text_to_guid(name, &guid));
    if (!is_number && is_host(resolver, first_host(resolver, name), name))
        return add_host(resolver, name);
    if (!is_number && ++resolver->slow_lookups > MOST_SLOW_LOOKUPS)
        return fail(resolver->error, "name more than %d ports by host or by GUID",
                    MOST_SLOW_LOOKUPS);
    if (!lookup_port_guid(resolver->subnet, name, &guid, resolver->error))
        return false;
    PUSH(*resolver->members, (struct partition_member){guid});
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

bool host_list_resolve(const struct subnet *subnet, const char *const *texts, size_t count,
                       member_list *members, struct error *error)
{
    struct resolver resolver = {subnet, .members = members, .error = error};
    bool good = true;

    if (subnet && count)
        index_hosts(&resolver);
    for (size_t i = 0; good && i < count; i++)
        good = expand_list(&resolver, texts[i]);
    free(resolver.hosts.items);
    return good;
}
