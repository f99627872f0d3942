#include "smd/sweep/attempts.h"

#include <sys/param.h>

#include "base/digest.h"
#include "base/text.h"

enum { REFUSALS_NAMED = 32 };

/* In pass->attempts. */
enum { STILL_WANTED, JUST_REFUSED };

struct refusal attempt_as_refusal(struct attempt attempt)
{
    struct refusal refusal = {.wanted = attempt.wanted ? attempt.wanted : 1,
                              .modifier = attempt.modifier,
                              .port = attempt.port->number,
                              .is_get = attempt.is_get,
                              .is_critical = attempt.is_critical};

    text_copy(refusal.what, sizeof(refusal.what), attempt.what);
    return refusal;
}

bool refusal_is_final(const struct node *node, const struct refusal *asked)
{
    const struct refusal *old = node_refusal(node, asked);

    return old && old->count >= REFUSALS_TO_GIVE_UP && old->wanted == asked->wanted;
}

unsigned refusal_count(struct node *node, struct refusal refusal, uint16_t status)
{
    const struct refusal *old = node_refusal(node, &refusal);

    refusal.status = status;
    refusal.count = (uint8_t)MIN(old ? old->count + 1 : 1, REFUSALS_TO_GIVE_UP);
    refusal.is_named = old && old->is_named;
    node_put_refusal(node, &refusal);
    return refusal.count;
}

static uint64_t name_of(const struct node *node, const struct refusal *refusal)
{
    uint64_t digest = digest_mix(digest_bytes(refusal->what, strlen(refusal->what)), node->guid);

    return digest_mix(digest,
                      (uint64_t)refusal->modifier << 16 | refusal->port << 1 | refusal->is_get) |
           1;
}

static bool is_another(void *ended, struct refusal *refusal)
{
    return memcmp(ended, refusal, sizeof(*refusal)) != 0;
}

void refusal_end(struct node *node, struct refusal refusal)
{
    const struct refusal *old = node_refusal(node, &refusal);

    if (old)
        node_filter_refusals(node, is_another, (void *)old);
}

bool attempt_is_left(struct pass *pass, struct attempt attempt)
{
    const struct node *node = port_node(pass->topology, attempt.port);

    if (!node->refusals)
        return false;
    struct refusal asked = attempt_as_refusal(attempt);
    if (guid_map_get(&pass->attempts, name_of(node, &asked)) == JUST_REFUSED)
        return true;
    guid_map_put(&pass->attempts, name_of(node, &asked), STILL_WANTED);
    return refusal_is_final(node, &asked);
}

void attempt_refused(struct pass *pass, struct attempt attempt, uint16_t status)
{
    struct node *node = port_node(pass->topology, attempt.port);
    struct refusal refusal = attempt_as_refusal(attempt);
    const struct refusal *old = node_refusal(node, &refusal);
    bool had_given_up = old && old->count >= REFUSALS_TO_GIVE_UP;

    if (guid_map_get(&pass->attempts, name_of(node, &refusal)) == JUST_REFUSED)
        return;
    guid_map_put(&pass->attempts, name_of(node, &refusal), JUST_REFUSED);
    unsigned count = refusal_count(node, refusal, status);
    struct error text = refusal_text(pass->topology, node, node_refusal(node, &refusal));
    log_debug("%s, %u times in a row", text.text, count);
    if (count < REFUSALS_TO_GIVE_UP)
        pass->pending_refusal = text;
    /* The next pass works round it: with other routes, or by taking a link out of service. */
    pass->plan_again |= !had_given_up || attempt.is_critical;
}

void attempt_ended(struct pass *pass, struct attempt attempt)
{
    struct node *node = port_node(pass->topology, attempt.port);

    if (!node->refusals)
        return;
    struct refusal refusal = attempt_as_refusal(attempt);
    pass->plan_again |= node_refusal(node, &refusal) != NULL;
    refusal_end(node, refusal);
}

struct review {
    const struct pass *pass;
    const struct node *node;
    const char *what;
};

static bool is_still_wanted(void *context, struct refusal *refusal)
{
    const struct review *review = context;

    return strcmp(refusal->what, review->what) != 0 ||
           guid_map_get(&review->pass->attempts, name_of(review->node, refusal)) != NONE;
}

void attempts_end_unwanted(struct pass *pass, const char *what)
{
    EACH_NODE(node, pass->topology)
        if (!pass->silent[node_index(pass->topology, node)])
            node_filter_refusals(node, is_still_wanted, &(struct review){pass, node, what});
}

static bool try_once_more(void *context, struct refusal *refusal)
{
    refusal->wanted = 0;
    return true;
}

void attempts_renew(struct topology *topology, struct sweep_memory *memory)
{
    EACH_NODE(node, topology) {
        if (!node->refusals)
            continue;
        node_filter_refusals(node, try_once_more, NULL);
        memory->planned_policy = memory->multicast_revision = 0;
        memory->routes_unsettled = true;
    }
}

static bool name_if_given_up(void *context, struct refusal *refusal)
{
    refusal->is_named |= refusal->count >= REFUSALS_TO_GIVE_UP;
    return true;
}

static void name_new_refusals(struct pass *pass, struct node *node, size_t *count)
{
    struct node before = {.refusals = blob_ref(node->refusals)};

    node_filter_refusals(node, name_if_given_up, NULL);
    EACH_REFUSAL(refusal, node)
    if (refusal_speaks_for_its_kind(node, refusal) && !node_refuses(&before, refusal->what) &&
        (*count)++ < REFUSALS_NAMED)
        events_add(pass->parts->events, refusal->is_critical ? LEVEL_ERROR : LEVEL_WARNING,
                   "device", "%s; smd leaves it so until the device resets or `smctl sweep`",
                   refusal_text(pass->topology, node, refusal).text);
    blob_unref(before.refusals);
}

void attempts_report(struct pass *pass)
{
    size_t count = 0;

    EACH_NODE(node, pass->topology)
        if (node->refusals)
            name_new_refusals(pass, node, &count);
    if (count > REFUSALS_NAMED)
        events_add(pass->parts->events, LEVEL_WARNING, "device",
                   "devices refuse %zu more requests; `smctl health` lists them",
                   count - REFUSALS_NAMED);
}
