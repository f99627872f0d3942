#include "smd/state/registry.h"

struct registry {
    struct replica *replica;
};

struct registry *registry_new(struct loop *loop, struct replica *replica, struct state *state,
                              struct events *events)
{
    return xmemdup(&(struct registry){replica}, sizeof(struct registry));
}

void registry_free(struct registry *registry)
{
    free(registry);
}
