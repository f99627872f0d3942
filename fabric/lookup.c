#include "fabric/lookup.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>

#include "base/text.h"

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

static bool find_whole(const struct subnet *subnet, const char *name, struct found *found,
                       struct error *error)
{
    const struct topology *topology = subnet->topology;
    const struct node *fitting[2];
    uint64_t number = 0;

    if (read_guid(name, &number))
        return find_guid(topology, number, found) ||
               fail(error, "no port or node on the fabric has the GUID 0x%016llx",
                    (unsigned long long)number);
    bool is_lid = text_to_number(name, &number) && number <= MAX_UNICAST_LID;
    if (is_lid && (found->port = subnet_port_by_lid(subnet, (unsigned)number))) {
        found->node = port_node(topology, found->port);
        return true;
    }
    size_t count = find_name(topology, name, fitting);
    if (count > 1)
        return fail(error,
                    "'%s' fits %zu nodes, such as '%s' (0x%016llx) and '%s' (0x%016llx); give the "
                    "whole name, a LID or a GUID",
                    name, count, node_label(fitting[0]).text, (unsigned long long)fitting[0]->guid,
                    node_label(fitting[1]).text, (unsigned long long)fitting[1]->guid);
    if (count == 0)
        return is_lid ? fail(error, "no port has LID %s", name) : suggest(topology, name, error);
    *found = (struct found){fitting[0]};
    return true;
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

bool lookup(const struct subnet *subnet, const char *text, struct found *found, struct error *error)
{
    const struct node *fitting[2];
    struct request request;
    uint64_t number = 0;

    *found = (struct found){0};
    if (!trim(text, &request, error))
        return false;
    if (!subnet) {
        fail(error, "this member does not know the fabric yet");
        return false;
    }
    /* A description may itself end in brackets. */
    bool has_port = strchr(request.name, '[') &&
                    !find_name(subnet->topology, request.name, fitting) &&
                    split_port(request.name, &number);
    return find_whole(subnet, request.name, found, error) && found->node &&
           (!has_port || find_port(subnet->topology, number, found, error));
}

const struct port *lookup_end_port(const struct subnet *subnet, const char *text,
                                   struct error *error)
{
    struct found found;

    if (!lookup(subnet, text, &found, error))
        return NULL;
    if (found.port && port_is_end(port_end(subnet->topology, found.port)))
        return port_end(subnet->topology, found.port);
    if (found.port) {
        fail(error, "%s has no link to this fabric", port_label(subnet->topology, found.port).text);
        return NULL;
    }
    EACH_PORT_OF(port, subnet->topology, found.node)
        if (port_is_end(port))
            return port;
    fail(error, "%s has no link to this fabric", node_label(found.node).text);
    return NULL;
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
