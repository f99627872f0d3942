#include "fabric/lookup.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "fabric/hosts.h"

enum { LONGEST_TEXT = 128, HARDWARE_ADDRESS_BYTES = 20, GUID_DIGITS = 16 };

struct request {
    char name[LONGEST_TEXT + 1];
};

static bool trim(const char *text, struct request *request, struct error *error)
{
    text = text ? text + strspn(text, " \t\r\n") : "";
    size_t length = strlen(text);

    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    snprintf(request->name, sizeof(request->name), "%.*s", (int)length, text);
    if (length > LONGEST_TEXT)
        return fail(error, "'%.32s...' is too long to name a node", text);
    return length || fail(error, "give a name, a LID, a GUID or an IPoIB hardware address");
}

/* The GUID that a GID or a hardware address ends in. */
static bool read_address(const char *text, uint64_t *guid)
{
    size_t length = strlen(text);
    uint64_t gid[2];

    if (length == HARDWARE_ADDRESS_BYTES * 3 - 1 &&
        strspn(text, "0123456789abcdefABCDEF:") == length)
        return text_to_guid(text + length - (sizeof(*guid) * 3 - 1), guid);
    /* Eight bytes with colons between them are a GUID, although they would pass for a GID too. */
    if (length == sizeof(*guid) * 3 - 1 && text[2] == ':' && text[5] == ':')
        return false;
    if (inet_pton(AF_INET6, text, gid) != 1)
        return false;
    *guid = be64toh(gid[1]);
    return true;
}

/* Short hex without 0x is left alone, since "c1" and "db2" are names of hosts. */
static bool read_guid(const char *text, uint64_t *guid)
{
    bool has_prefix = strncasecmp(text, "0x", 2) == 0;

    if (read_address(text, guid))
        return *guid != 0;
    if (!text_to_guid(text, guid) || !*guid)
        return false;
    return strlen(text) >= GUID_DIGITS || (has_prefix && *guid > MAX_UNICAST_LID);
}

static bool find_guid(const struct topology *topology, uint64_t guid, struct found *found)
{
    found->port = topology_find_port(topology, guid);
    found->node =
        found->port ? port_node(topology, found->port) : topology_find_node(topology, guid);
    return found->node;
}

enum likeness { UNLIKE, SAME_FIRST_WORD, SAME_BUT_FOR_CASE, SAME };

static enum likeness compare(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);

    /* A managed switch calls itself "MF0;NAME:MODEL/U1". */
    if (strncmp(name, "MF0;", 4) == 0 && strncasecmp(name + 4, wanted, length) == 0 &&
        name[4 + length] == ':')
        return SAME_FIRST_WORD;
    if (strncasecmp(name, wanted, length) != 0)
        return UNLIKE;
    if (name[length])
        return name[length] == ' ' ? SAME_FIRST_WORD : UNLIKE;
    return strcmp(name, wanted) == 0 ? SAME : SAME_BUT_FOR_CASE;
}

static bool suggest(const struct topology *topology, const char *name, struct error *error)
{
    struct label nearest = {""};
    size_t least = strlen(name) / 2 + 2;

    EACH_NODE(node, topology) {
        struct label label = node_label(node);
        size_t distance = text_distance(name, label.text);

        if (distance < least) {
            least = distance;
            nearest = label;
        }
    }
    if (nearest.text[0])
        return fail(error, "no node is called '%s'; did you mean '%s'?", name, nearest.text);
    return fail(error, "no node is called '%s'; `smctl nodes` lists them", name);
}

/* Returns how many nodes fit equally well, and two of them. */
static size_t find_name(const struct topology *topology, const char *name,
                        const struct node *fitting[2])
{
    enum likeness best = SAME_FIRST_WORD;
    size_t count = 0;

    EACH_NODE(node, topology) {
        enum likeness likeness = compare(node_label(node).text, name);

        if (likeness == UNLIKE)
            likeness = compare(node->description, name);
        if (likeness < best)
            continue;
        count = likeness > best ? 0 : count;
        best = likeness;
        fitting[count++ > 0] = node;
    }
    return count;
}

static enum host_search find_adapters(const struct topology *topology, const char *name,
                                      found_list *found, struct error *error)
{
    host_index index = hosts_index_of(topology, name);
    struct host_ports ports;
    enum host_search result = hosts_find(&index, name, &ports, error);

    EACH(port, ports)
        if (port == ports.items || port->node != port[-1].node)
            PUSH(*found, (struct found){&topology->nodes.items[port->node]});
    free(index.items);
    return result;
}

static void find_whole(const struct subnet *subnet, const char *name, found_list *found,
                       struct error *error)
{
    const struct topology *topology = subnet->topology;
    const struct node *fitting[2];
    struct found one;
    uint64_t number = 0;

    if (read_guid(name, &number)) {
        if (find_guid(topology, number, &one))
            PUSH(*found, one);
        else
            fail(error, "no port or node on the fabric has the GUID 0x%016llx",
                 (unsigned long long)number);
        return;
    }
    bool is_lid = text_to_number(name, &number) && number <= MAX_UNICAST_LID;
    if (is_lid && (one.port = subnet_port_by_lid(subnet, (unsigned)number))) {
        PUSH(*found, (struct found){port_node(topology, one.port), one.port});
        return;
    }
    size_t count = find_name(topology, name, fitting);
    if (count == 1) {
        PUSH(*found, (struct found){fitting[0]});
        return;
    }
    bool fits_a_switch = count && (node_is_switch(fitting[0]) || node_is_switch(fitting[1]));
    enum host_search host =
        fits_a_switch ? HOST_UNKNOWN : find_adapters(topology, name, found, error);
    if (host == HOST_FOUND || (host != HOST_UNKNOWN && !count))
        return;
    if (count)
        fail(error,
             "'%s' fits %zu nodes, such as '%s' (0x%016llx) and '%s' (0x%016llx); give the "
             "whole name, a LID or a GUID",
             name, count, node_label(fitting[0]).text, (unsigned long long)fitting[0]->guid,
             node_label(fitting[1]).text, (unsigned long long)fitting[1]->guid);
    else if (is_lid)
        fail(error, "no port has LID %s", name);
    else
        suggest(topology, name, error);
}

/* Takes "[12]" off the end. */
static bool split_port(char *name, uint64_t *number)
{
    char *bracket = strrchr(name, '[');
    size_t digits = bracket ? strspn(bracket + 1, "0123456789") : 0;

    if (!digits || bracket == name || strcmp(bracket + 1 + digits, "]") != 0)
        return false;
    *number = strtoull(bracket + 1, NULL, 10);
    while (bracket > name + 1 && bracket[-1] == ' ')
        bracket--;
    *bracket = '\0';
    return true;
}

static bool find_port(const struct topology *topology, uint64_t number, struct found *found,
                      struct error *error)
{
    if (number > found->node->last_port || (!number && !node_is_switch(found->node)))
        return fail(error, "%s has no port %llu; its last is %u", node_label(found->node).text,
                    (unsigned long long)number, found->node->last_port);
    found->port = node_port(topology, found->node, (unsigned)number);
    return true;
}

found_list lookup_all(const struct subnet *subnet, const char *text, struct error *error)
{
    const struct node *fitting[2];
    struct request request;
    found_list found = {0};
    uint64_t number = 0;

    if (!trim(text, &request, error))
        return found;
    if (!subnet) {
        fail(error, "this member does not know the fabric yet");
        return found;
    }
    /* A description may itself end in brackets. */
    bool has_port = strchr(request.name, '[') &&
                    !find_name(subnet->topology, request.name, fitting) &&
                    split_port(request.name, &number);
    find_whole(subnet, request.name, &found, error);
    EACH(each, found)
        if (has_port && !find_port(subnet->topology, number, each, error))
            found.count = 0;
    return found;
}

bool lookup(const struct subnet *subnet, const char *text, struct found *found, struct error *error)
{
    found_list all = lookup_all(subnet, text, error);

    *found = all.count == 1 ? all.items[0] : (struct found){0};
    if (all.count > 1)
        fail(error, "'%s' fits %zu nodes, which are one host's adapters; name one, such as '%s'",
             text, all.count, node_label(all.items[0].node).text);
    free(all.items);
    return found->node;
}

static const struct port *end_port_of(const struct topology *topology, struct found found,
                                      struct error *error)
{
    if (found.port && port_is_end(port_end(topology, found.port)))
        return port_end(topology, found.port);
    if (found.port) {
        fail(error, "%s has no link to this fabric", port_label(topology, found.port).text);
        return NULL;
    }
    EACH_PORT_OF(port, topology, found.node)
        if (port_is_end(port))
            return port;
    fail(error, "%s has no link to this fabric", node_label(found.node).text);
    return NULL;
}

const struct port *lookup_end_port(const struct subnet *subnet, const char *text,
                                   struct error *error)
{
    struct found found;

    return lookup(subnet, text, &found, error) ? end_port_of(subnet->topology, found, error) : NULL;
}

found_list lookup_end_ports(const struct subnet *subnet, const char *text, struct error *error)
{
    found_list ends = lookup_all(subnet, text, error);
    size_t kept = 0;

    EACH(end, ends)
        if ((end->port = end_port_of(subnet->topology, *end, error)))
            ends.items[kept++] = *end;
    ends.count = kept;
    return ends;
}

const struct port *lookup_like_port(const found_list *among, const struct found *port, size_t place)
{
    struct label own = node_label(port->node);
    const char *adapter = strchr(own.text, ' ');

    EACH(other, *among) {
        struct label label = node_label(other->node);

        if (adapter && strcmp(label.text + strcspn(label.text, " "), adapter) == 0)
            return other->port;
    }
    return among->items[place % among->count].port;
}

bool lookup_port_guid(const struct subnet *subnet, const char *text, uint64_t *guid,
                      struct error *error)
{
    struct request request;
    struct found found;

    if (!trim(text, &request, error))
        return false;
    if (read_guid(request.name, guid) && !(subnet && find_guid(subnet->topology, *guid, &found)))
        return true;
    const struct port *port = lookup_end_port(subnet, text, error);
    *guid = port ? port->guid : 0;
    return port;
}
