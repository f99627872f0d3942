#include "smd/state/policy_state.h"

struct policy_watch {
    policy_watcher *changed;
    void *context;
};

struct policy_state {
    const struct policy *current;
    VECTOR(struct policy_watch) watches;
    struct error warnings[POLICY_WARNINGS];
};

struct policy_state *policy_state_new(void)
{
    struct policy *policy = policy_new();

    partition_add_broadcast(policy->partitions.list.items,
                            (struct preset_group){.mtu = 4, .rate = 3});
    policy_finish(policy);
    return xmemdup(&(struct policy_state){policy}, sizeof(struct policy_state));
}

void policy_state_free(struct policy_state *state)
{
    if (!state)
        return;
    policy_unref(state->current);
    free(state->watches.items);
    free(state);
}

const struct policy *policy_current(const struct policy_state *state)
{
    return state->current;
}

void policy_watch(struct policy_state *state, policy_watcher *changed, void *context)
{
    PUSH(state->watches, (struct policy_watch){changed, context});
}

void policy_install(struct policy_state *state, struct policy *policy)
{
    const struct policy *before = state->current;

    policy->serial = before->serial + 1;
    state->current = policy;
    EACH(watch, state->watches)
        watch->changed(watch->context, before, policy);
    policy_unref(before);
}

bool policy_set_warning(struct policy_state *state, enum policy_warning kind, const char *text)
{
    bool is_news = *text && strcmp(text, state->warnings[kind].text) != 0;

    fail(&state->warnings[kind], "%s", text);
    return is_news;
}

const char *policy_warning(const struct policy_state *state, enum policy_warning kind)
{
    return state->warnings[kind].text;
}
