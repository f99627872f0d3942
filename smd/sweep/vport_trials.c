/* Trusting adapters with virtual ports step by step. One port of each model is enabled first, and
 * one has its functions activated first. A port that surprises smd is named, switched off and left.
 * That is kept as a refusal, so it is mirrored, shows in the health report, and ends as those do.
 */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "smd/sweep/vports.h"

#define WHAT "virtual ports"

enum { FAILED_TRIALS_TO_STOP = 3, SURPRISES_NAMED = 8 };

static struct refusal refusal_at(const struct port *physical, unsigned index)
{
    return attempt_as_refusal((struct attempt){physical, WHAT, .modifier = index});
}

bool vport_is_left(const struct pass *pass, const struct port *physical, unsigned index)
{
    const struct node *node = port_node(pass->topology, physical);

    if (!node->refusals)
        return false;
    struct refusal refusal = refusal_at(physical, index);
    return refusal_is_final(node, &refusal);
}

bool vport_surprise_is_pending(const struct pass *pass, const struct port *physical)
{
    EACH_REFUSAL(refusal, port_node(pass->topology, physical))
    if (refusal->port == physical->number && refusal->count < REFUSALS_TO_GIVE_UP &&
        strcmp(refusal->what, WHAT) == 0)
        return true;
    return false;
}

static void give_up(struct pass *pass, const struct vport_host *host, unsigned index,
                    const char *surprise)
{
    struct refusal refusal = refusal_at(host->port, index);
    struct port subject = *host->port;

    refusal.count = REFUSALS_TO_GIVE_UP;
    refusal.is_named = true;
    node_put_refusal(port_node(pass->topology, host->port), &refusal);
    subject.vport = (uint16_t)index;
    if (pass->vports->surprises_named++ < SURPRISES_NAMED)
        events_add(pass->parts->events, LEVEL_WARNING, "vport", "%s %s until `smctl sweep`: %s",
                   port_label(pass->topology, &subject).text,
                   index             ? "is left alone"
                   : host->is_proven ? "gets no more virtual ports activated"
                                     : "has its virtual ports off",
                   surprise);
}

void vport_surprise(struct pass *pass, struct vport_host *host, unsigned index,
                    enum surprise_kind kind, const char *format, ...)
{
    struct error surprise;
    va_list arguments;

    index = host->is_proven ? index : 0;
    if (host->is_surprising && !host->is_proven && kind != IS_CERTAIN)
        return;
    va_start(arguments, format);
    vsnprintf(surprise.text, sizeof(surprise.text), format, arguments);
    va_end(arguments);
    log_debug("%s: %s", port_label(pass->topology, host->port).text, surprise.text);
    if (!vport_is_left(pass, host->port, index) &&
        (refusal_count(port_node(pass->topology, host->port), refusal_at(host->port, index), 0) >=
             REFUSALS_TO_GIVE_UP ||
         kind == IS_CERTAIN))
        give_up(pass, host, index, surprise.text);
    if (index || !host->is_proven)
        vport_forget(pass, host->port, index);
    host->is_surprising = pass->plan_again = true;
    host->is_being_read &= index != 0;
    host->may_activate &= index != 0;
}

static bool is_another_kind(void *context, struct refusal *refusal)
{
    return strcmp(refusal->what, WHAT) != 0;
}

void vport_surprises_forget(struct node *node)
{
    node_filter_refusals(node, is_another_kind, NULL);
}

bool vport_is_served(const struct pass *pass, const struct port *vport)
{
    const struct vport_host *host = vport_host_of(pass, vport);

    return host && vport_block(pass->topology, vport, ATTR_VPORT_INFO, vport->vport) &&
           (vport->state == PORT_ACTIVE || (host->may_activate && vport->lid));
}

/* What the ports of one model of adapter have shown so far. */
struct model {
    uint64_t id;
    unsigned failed;
    bool one_is_enabled, one_is_active;
    bool tries_enabling, tries_activating; /* in this pass */
};

typedef VECTOR(struct model) model_list;

static struct model *model_of(const struct pass *pass, model_list *models,
                              const struct vport_host *host)
{
    const uint8_t *info = port_node(pass->topology, host->port)->info;
    uint64_t id = (uint64_t)field(info, IB_NODE_VENDORID_F) << 16 | field(info, IB_NODE_DEVID_F);

    EACH(model, *models)
        if (model->id == id)
            return model;
    PUSH(*models, (struct model){id});
    return &models->items[models->count - 1];
}

static bool has_vport(const struct pass *pass, const struct vport_host *host, bool active)
{
    struct vport_span own = vports_of(pass_vports(pass), host->port);

    EACH(vport, own)
        if (vport->lid && (vport->state == PORT_ACTIVE) == active)
            return true;
    return false;
}

static bool is_stopped(const struct model *model)
{
    return !model->one_is_active && model->failed >= FAILED_TRIALS_TO_STOP;
}

static bool takes_turn(struct pass *pass, bool has_worked, bool *is_being_tried)
{
    if (has_worked)
        return true;
    pass->plan_again |= *is_being_tried;
    return !*is_being_tried && (*is_being_tried = true);
}

static void admit_host(struct pass *pass, struct vport_host *host, struct model *model)
{
    const uint8_t *info = vport_block(pass->topology, host->port, ATTR_VIRTUALIZATION_INFO, 0);

    if (!info || !vport_field16(info, VIRTUALIZATION_CAP_AT) || is_stopped(model) ||
        vport_is_left(pass, host->port, 0) || (host->is_surprising && !host->is_proven))
        return;
    if (!host->was_enabled)
        host->may_enable = takes_turn(pass, model->one_is_enabled, &model->tries_enabling);
    else if (has_vport(pass, host, false) && !pass->vports->may_miss_lids)
        host->may_activate = takes_turn(pass, model->one_is_active, &model->tries_activating);
}

/* Multicast trees end at physical ports, so they must follow a member that has moved. */
static void note_moves(struct pass *pass, const struct vports *has, const struct topology *where,
                       const struct vports *others, const struct topology *elsewhere)
{
    EACH(vport, has->list) {
        const struct port *other = vports_find(others, vport->guid);

        if (other && other->lid == vport->lid &&
            port_physical(elsewhere, other)->guid == port_physical(where, vport)->guid)
            continue;
        pass->vports->have_moved = true;
        if (registry_holder(pass->parts->registry, vport->guid)->groups)
            pass->parts->memory->multicast_revision = 0;
    }
}

static void warn(struct pass *pass, const model_list *models)
{
    const struct vport_work *work = pass->vports;
    const struct vports *vports = &work->vports;
    struct error warning = {""};

    if (vports->duplicates)
        fail(&warning,
             "%zu virtual port%s a GUID that is in use, and must wait: %s has 0x%016" PRIx64,
             vports->duplicates, vports->duplicates == 1 ? " has" : "s have",
             port_label(pass->topology, &vports->first_duplicate).text,
             vports->first_duplicate.guid);
    EACH(model, *models)
        if (is_stopped(model))
            fail(&warning,
                 "virtual ports are off on every adapter with device ID 0x%04x, since they failed "
                 "on "
                 "%u such ports and work on none; `smctl events` says why",
                 (uint16_t)model->id, model->failed);
    if (work->unaddressed)
        fail(&warning,
             "LIDs have run out: %zu of %zu virtual ports stay down, since the switches forward "
             "only "
             "LIDs up to %u. Stop some functions%s",
             work->unaddressed, vports->list.count, work->lid_limit,
             pass->settings.lmc ? ", or lower lmc" : "");
    if (policy_set_warning(pass->parts->policy, WARNING_VIRTUAL_PORTS, warning.text))
        events_add(pass->parts->events, LEVEL_WARNING, "vport", "%s", warning.text);
}

void vports_admit(struct pass *pass)
{
    struct vport_work *work = pass->vports;
    const struct subnet *before = pass->before;
    model_list models = {0};

    if (!work) {
        policy_set_warning(pass->parts->policy, WARNING_VIRTUAL_PORTS, "");
        return;
    }
    EACH(host, work->hosts) {
        struct model *model = model_of(pass, &models, host);
        bool is_left = vport_is_left(pass, host->port, 0);

        host->was_enabled = port_has_vports_enabled(pass->topology, host->port);
        model->failed += is_left;
        model->one_is_enabled |= host->was_enabled && !is_left && !host->is_surprising;
        model->one_is_active = model->one_is_active || has_vport(pass, host, true);
    }
    EACH(host, work->hosts)
        admit_host(pass, host, model_of(pass, &models, host));
    if (before) {
        note_moves(pass, &work->vports, pass->topology, &before->vports, before->topology);
        note_moves(pass, &before->vports, before->topology, &work->vports, pass->topology);
    }
    warn(pass, &models);
    free(models.items);
}

struct review {
    const struct pass *pass;
    const struct vport_host *host;
};

/* A surprise that did not repeat was a race; and a function that has stopped starts afresh. */
static bool still_counts(void *context, struct refusal *refusal)
{
    const struct review *review = context;
    const struct port *port = review->host->port;
    unsigned index = refusal->modifier;

    if (refusal->port != port->number || is_another_kind(NULL, refusal))
        return true;
    const uint8_t *states =
        node_block(port_node(review->pass->topology, port),
                   vport_key(port, ATTR_VPORT_STATE, 0, index / VPORT_STATES_PER_BLOCK));
    return vport_is_left(review->pass, port, index) &&
           (!index || !states || vport_state_in(states, index) > PORT_DOWN);
}

static void conclude_enabling(struct pass *pass, struct vport_host *host)
{
    if (!port_has_vports_enabled(pass->topology, host->port)) {
        vport_surprise(pass, host, 0, MAY_BE_A_RACE,
                       "expected VirtualizationInfo to show that it is enabled after a Set, and "
                       "got %s",
                       pass->silent[host->port->node] ? "no answer"
                                                      : "a port that is still disabled");
        return;
    }
    node_forget_block(port_node(pass->topology, host->port),
                      vport_key(host->port, ATTR_VPORT_STATE, 0, 0));
    pass->plan_again = true;
}

void vports_conclude(struct pass *pass)
{
    struct vport_work *work = pass->vports;

    if (!work)
        return;
    EACH(host, work->hosts) {
        if (host->may_enable)
            conclude_enabling(pass, host);
        if (!host->is_surprising)
            node_filter_refusals(port_node(pass->topology, host->port), still_counts,
                                 &(struct review){pass, host});
    }
    EACH_PORT(port, pass->topology)
        pass->plan_again |= port->state == PORT_ACTIVE &&
                            port_offers_vports(pass->topology, port) && !vport_host_of(pass, port);
    if (work->surprises_named > SURPRISES_NAMED)
        events_add(pass->parts->events, LEVEL_WARNING, "vport",
                   "%zu more ports are like this; `smctl health` lists them",
                   work->surprises_named - SURPRISES_NAMED);
}
