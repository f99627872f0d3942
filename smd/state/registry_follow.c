/* A standby indexes groups and their members as they arrive, a few in each turn of the loop, so
 * that a takeover finds the index ready. */
#include "smd/state/registry_index.h"

enum { RECORDS_IN_A_TURN = 512 };

static bool has_any(const struct key_queue *queue)
{
    return queue->next < queue->count;
}

/* The caller frees the key. */
static char *take(struct key_queue *queue)
{
    char *key = queue->items[queue->next++];

    if (!has_any(queue)) {
        free(queue->items);
        *queue = (struct key_queue){0};
    }
    return key;
}

static void enqueue(struct registry *registry, struct key_queue *queue, char *key)
{
    PUSH(*queue, key);
    if (!timer_running(&registry->follow))
        timer_start(&registry->follow, 0);
}

void registry_recheck_member(struct registry *registry, const char *key)
{
    enqueue(registry, &registry->changed_members, xstrdup(key));
}

void registry_recheck_orphans(struct registry *registry)
{
    while (has_any(&registry->orphans))
        enqueue(registry, &registry->changed_members, take(&registry->orphans));
}

static void on_member(void *registry, const char *key, const struct blob *value)
{
    registry_recheck_member(registry, key);
}

static void on_group(void *context, const char *key, const struct blob *value)
{
    struct registry *registry = context;

    enqueue(registry, &registry->changed_groups, xstrdup(key));
    registry_recheck_orphans(registry);
}

static bool trails(const struct registry *registry)
{
    return has_any(&registry->changed_groups) || has_any(&registry->changed_members);
}

/* Groups go first, so that each member finds its own. */
void registry_follow(struct registry *registry, size_t most)
{
    for (; most && trails(registry); most--) {
        bool is_group = has_any(&registry->changed_groups);
        char *key = take(is_group ? &registry->changed_groups : &registry->changed_members);

        registry->index.revision++;
        if (is_group)
            registry_load_group(registry, key);
        if (is_group || registry_load_member(registry, key))
            free(key);
        else
            PUSH(registry->orphans, key);
    }
}

static void take_turn(void *context)
{
    struct registry *registry = context;

    registry_follow(registry, RECORDS_IN_A_TURN);
    if (trails(registry))
        timer_start(&registry->follow, 0);
}

void registry_start_following(struct registry *registry)
{
    timer_init(&registry->follow, registry->loop, take_turn, registry);
    record_watch(registry->replica, RECORD_GROUP, on_group, registry);
    record_watch(registry->replica, RECORD_GROUP_MEMBER, on_member, registry);
    record_each_packed(registry->replica, RECORD_GROUP, on_group, registry);
    record_each_packed(registry->replica, RECORD_GROUP_MEMBER, on_member, registry);
}

static void empty(struct key_queue *queue)
{
    while (has_any(queue))
        free(take(queue));
}

void registry_stop_following(struct registry *registry)
{
    timer_stop(&registry->follow);
    empty(&registry->changed_groups);
    empty(&registry->changed_members);
    empty(&registry->orphans);
}
