#include "fabric/hosts.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/text.h"

enum { GUID_DIGITS = 16 };

static const char *own_label(const struct node *node)
{
    return node->name[0] ? node->name : node->description;
}

/* Until its host names it, an adapter gives its model and maker. A host that has no name yet gives
 * the kernel's default, or its distribution's. */
static bool names_no_machine(const char *label)
{
    static const char *const unset[] = {"", "localhost", "(none)"};
    size_t length = strcspn(label, ". ");

    for (size_t i = 0; i < COUNT_OF(unset); i++)
        if (strlen(unset[i]) == length && strncasecmp(label, unset[i], length) == 0)
            return true;
    return strstr(label, "Mellanox Technologies") ||
           (strncmp(label, "MT", 2) == 0 && strstr(label, " ConnectX"));
}

bool node_host_name(const struct node *node, struct label *name)
{
    *name = node_label(node);
    if (node_is_switch(node) || names_no_machine(own_label(node)) ||
        !isalnum((unsigned char)name->text[0]))
        return false;
    name->text[strcspn(name->text, " ")] = '\0';
    for (const char *at = name->text; *at; at++)
        if (!isalnum((unsigned char)*at) && !strchr("-_.", *at))
            return false;
    name->text[strcspn(name->text, ".")] = '\0';
    return true;
}

bool text_is_host_name(const char *text)
{
    uint64_t number;

    return *text && !strpbrk(text, ": [") && !text_to_number(text, &number) &&
           !(strlen(text) >= GUID_DIGITS && text_to_guid(text, &number));
}

static int compare_starts(const char *a, size_t a_length, const char *b, size_t b_length)
{
    int order = strncasecmp(a, b, MIN(a_length, b_length));

    return order ? order : COMPARE(a_length, b_length);
}

static int compare_words(const struct host_port *a, const struct host_port *b)
{
    return compare_starts(a->label, a->word_length, b->label, b->word_length);
}

static int compare_ports(const void *left, const void *right, void *context)
{
    const struct host_port *a = left, *b = right;
    const struct node *nodes = context;
    int order = compare_starts(a->label, a->name_length, b->label, b->name_length);

    order = order ? order : compare_words(a, b);
    order = order ? order : strverscmp(a->label + a->word_length, b->label + b->word_length);
    order = order ? order : strverscmp(nodes[a->node].description, nodes[b->node].description);
    order = order ? order : COMPARE(a->node, b->node);
    return order ? order : COMPARE(a->number, b->number);
}

static bool are_twins(const struct node *a, const struct node *b)
{
    return a != b && strcmp(a->name, b->name) == 0 && strcmp(a->description, b->description) == 0;
}

host_index hosts_index_of(const struct topology *topology, const char *name)
{
    struct node *nodes = topology->nodes.items;
    host_index index = {0};

    EACH_NODE(node, topology) {
        const char *label = own_label(node);

        if (node_is_switch(node) || strncasecmp(label, name, strcspn(name, ".")) != 0)
            continue;
        struct host_port entry = {.node = node_index(topology, node),
                                  .name_length = (uint8_t)strcspn(label, ". "),
                                  .word_length = (uint8_t)strcspn(label, " "),
                                  .names_no_machine = names_no_machine(label)};
        memcpy(entry.label, label, sizeof(entry.label));
        EACH_PORT_OF(port, topology, node) {
            entry.guid = port->guid;
            entry.number = port->number;
            if (port_is_end(port))
                PUSH(index, entry);
        }
    }
    if (index.count)
        qsort_r(index.items, index.count, sizeof(*index.items), compare_ports, nodes);
    for (size_t i = 1; i < index.count; i++)
        index.items[i].has_twin =
            are_twins(&nodes[index.items[i - 1].node], &nodes[index.items[i].node]);
    return index;
}

host_index hosts_index(const struct topology *topology)
{
    return hosts_index_of(topology, "");
}

static bool is_same_adapter(const struct topology *a, const struct node *in_a,
                            const struct topology *b, const struct node *in_b)
{
    if (in_a->last_port != in_b->last_port || !are_twins(in_a, in_b))
        return false;
    EACH_PORT_OF(port, a, in_a)
        if (port->guid != node_port(b, in_b, port->number)->guid)
            return false;
    return true;
}

bool hosts_are_same(const struct topology *a, const struct topology *b)
{
    if (a == b || a->nodes.count != b->nodes.count)
        return a == b;
    EACH_NODE(node, a) {
        const struct node *other = &b->nodes.items[node_index(a, node)];

        if (node->type != other->type ||
            (!node_is_switch(node) && !is_same_adapter(a, node, b, other)))
            return false;
    }
    return true;
}

/* Those of `among` whose first word is the start of `name`. They lie together. */
static struct host_ports with_word(struct host_ports among, const char *name, size_t length)
{
    struct host_ports found = {0};

    EACH(port, among)
        if (compare_starts(port->label, port->word_length, name, length) == 0 && !found.count++)
            found.items = port;
    return found;
}

static struct host_ports find_candidates(const host_index *index, const char *name)
{
    size_t length = strcspn(name, ".");
    size_t first =
        FIRST_NOT(port, *index, compare_starts(port->label, port->name_length, name, length) < 0);
    size_t end =
        FIRST_NOT(port, *index, compare_starts(port->label, port->name_length, name, length) <= 0);

    if (first == end)
        return (struct host_ports){0};
    struct host_ports all = {index->items + first, end - first};
    struct host_ports exact = with_word(all, name, strlen(name));
    return exact.count ? exact : name[length] ? with_word(all, name, length) : all;
}

enum host_search hosts_find(const host_index *index, const char *name, struct host_ports *ports,
                            struct error *error)
{
    struct host_ports found =
        text_is_host_name(name) ? find_candidates(index, name) : (struct host_ports){0};

    *ports = (struct host_ports){0};
    EACH(port, found) {
        if (port->names_no_machine) {
            fail(error, "'%.64s' names no machine; give a GUID, or have the host name its adapters",
                 name);
            return HOST_NAMELESS;
        }
        if (port->has_twin || compare_words(port, found.items) != 0) {
            fail(error, "several machines call themselves '%.64s'; give a GUID", name);
            return HOST_SHARED;
        }
    }
    *ports = found;
    return found.count || fail(error, "no host is called '%.64s'", name) ? HOST_FOUND
                                                                         : HOST_UNKNOWN;
}

bool host_ports_are_alike(const struct host_port *a, const struct host_port *b)
{
    return a->number == b->number &&
           strcmp(a->label + a->word_length, b->label + b->word_length) == 0;
}
