#include "fabric/refusals.h"

#include <stdio.h>

const struct refusal *node_refusal(const struct node *node, const struct refusal *like)
{
    EACH_REFUSAL(refusal, node)
    if (refusal->modifier == like->modifier && refusal->port == like->port &&
        refusal->is_get == like->is_get && strcmp(refusal->what, like->what) == 0)
        return refusal;
    return NULL;
}

void node_put_refusal(struct node *node, const struct refusal *refusal)
{
    const struct refusal *old = node_refusal(node, refusal);
    size_t size = node->refusals ? node->refusals->size : 0;
    size_t at = old ? (size_t)((const uint8_t *)old - node->refusals->bytes) : size;

    memcpy(blob_edit(&node->refusals, old ? size : size + sizeof(*refusal), 0) + at, refusal,
           sizeof(*refusal));
}

void node_filter_refusals(struct node *node, bool (*keep)(void *context, struct refusal *refusal),
                          void *context)
{
    if (!node->refusals)
        return;
    struct blob *kept = blob_copy(node->refusals->bytes, node->refusals->size);
    struct refusal *all = (struct refusal *)kept->bytes;
    size_t count = 0;

    for (size_t i = 0; i < kept->size / sizeof(*all); i++)
        if (keep(context, &all[i]))
            memmove(&all[count++], &all[i], sizeof(*all));
    kept->size = count * sizeof(*all);
    if (!blob_equal(kept, node->refusals))
        blob_replace(&node->refusals, count ? blob_ref(kept) : NULL);
    blob_unref(kept);
}

static bool restart(void *context, struct refusal *refusal)
{
    const unsigned *port = context;

    if (!*port || refusal->port == *port)
        refusal->count = 0;
    return true;
}

void node_restart_refusals(struct node *node, unsigned port)
{
    node_filter_refusals(node, restart, &port);
}

const struct refusal *node_refuses(const struct node *node, const char *what)
{
    EACH_REFUSAL(refusal, node)
    if (refusal->is_named && strcmp(refusal->what, what) == 0)
        return refusal;
    return NULL;
}

bool port_has_refused(const struct topology *topology, const struct port *port, const char *what)
{
    const struct node *node = port_node(topology, port);

    EACH_REFUSAL(refusal, node)
    if (refusal->port == port->number &&
        (what ? strcmp(refusal->what, what) == 0 : refusal->is_critical))
        return true;
    return false;
}

bool refusal_speaks_for_its_kind(const struct node *node, const struct refusal *refusal)
{
    return refusal->is_named && node_refuses(node, refusal->what) == refusal;
}

static unsigned count_other_ports(const struct node *node, const struct refusal *first)
{
    bool seen[UINT8_MAX + 1] = {0};
    unsigned count = 0;

    EACH_REFUSAL(refusal, node)
    if (refusal->port != first->port && strcmp(refusal->what, first->what) == 0) {
        count += !seen[refusal->port];
        seen[refusal->port] = true;
    }
    return count;
}

struct error refusal_text(const struct topology *topology, const struct node *node,
                          const struct refusal *refusal)
{
    unsigned others = count_other_ports(node, refusal);
    char cause[32] = "it agrees, and does not do it", more[48] = "";
    struct error text;

    if (refusal->status == STATUS_NO_ANSWER)
        snprintf(cause, sizeof(cause), "no answer; is cc_key right?");
    else if (refusal->status)
        snprintf(cause, sizeof(cause), "status 0x%04x", refusal->status);
    if (others)
        snprintf(more, sizeof(more), ", and so do %u more of its ports", others);
    fail(&text, "%s refuses a %s of %s (%s)%s",
         refusal->port ? port_label(topology, node_port(topology, node, refusal->port)).text
                       : node_label(node).text,
         refusal->is_get ? "Get" : "Set", refusal->what, cause, more);
    return text;
}
