#include "smd/state/policy_state.h"

struct policy_state {
    struct replica *replica;
};

struct policy_state *policy_state_new(struct loop *loop, struct replica *replica,
                                      struct state *state, struct events *events)
{
    return xmemdup(&(struct policy_state){replica}, sizeof(struct policy_state));
}

void policy_state_free(struct policy_state *policy)
{
    free(policy);
}
