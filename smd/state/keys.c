#include "smd/state/keys.h"

struct pruning {
    struct replica *replica;
    const struct topology *topology;
};

static void drop_if_absent(void *context, const char *key, const struct blob *value)
{
    const struct pruning *pruning = context;

    if (!topology_find_node(pruning->topology, record_key_guid(key)))
        replica_delete(pruning->replica, key);
}

void records_of_absent_nodes_drop(struct replica *replica, const char *prefix,
                                  const struct topology *topology)
{
    replica_each(replica, prefix, drop_if_absent, &(struct pruning){replica, topology});
}
