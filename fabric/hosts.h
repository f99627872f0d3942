/* Hosts, as the descriptions of their adapters give them. rdma-ndd writes "HOST DEVICE" there, so
 * a host is the adapters that share a first word and differ in the rest. */
#pragma once

#include "fabric/topology.h"

/* The first word of the node's name or description, less any domain. False for a switch, and for
 * a word that names no machine: a model, "localhost", or one with odd characters. */
bool node_host_name(const struct node *node, struct label *name);

/* Whether a text can only be a name: no number, GUID or address, and no adapter or port of a host.
 * So no host can pose as a GUID or a LID by taking it for its name. */
bool text_is_host_name(const char *text);

struct host_port {
    uint64_t guid;
    uint32_t node; /* its index */
    uint8_t number;
    uint8_t name_length, word_length; /* of `label`: without the domain, and with it */
    bool names_no_machine;
    bool has_twin; /* another adapter calls itself exactly the same */
    char label[DESCRIPTION_SIZE + 1];
};

/* The end ports of all adapters and routers, by host. It borrows nothing, and holds for any
 * topology for which hosts_are_same does. The caller frees `items`. */
typedef VECTOR(struct host_port) host_index;
host_index hosts_index(const struct topology *topology);
/* Enough of it to find that one name. */
host_index hosts_index_of(const struct topology *topology, const char *name);
bool hosts_are_same(const struct topology *a, const struct topology *b);

/* One host's ports, in the order of their adapters' names. They point into the index. */
struct host_ports {
    const struct host_port *items;
    size_t count;
};

enum host_search { HOST_FOUND, HOST_UNKNOWN, HOST_SHARED, HOST_NAMELESS };

/* In any case, and with or without its domain. Unless it is found, `ports` is empty and `error`
 * says why. */
enum host_search hosts_find(const host_index *index, const char *name, struct host_ports *ports,
                            struct error *error);

/* Whether they are the same port of adapters that their hosts call the same, such as mlx5_2. */
bool host_ports_are_alike(const struct host_port *a, const struct host_port *b);
