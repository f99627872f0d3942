#include "smd/sweep/bystander.h"

#include <sys/param.h>

/* A port is read about once, so a large fabric sees about 100 SMPs a second on average. */
enum { LEAST_PAUSE_MS = 30000, PAUSE_FOR_EACH_PORT_MS = 10 };

struct bystander {
    struct sweep_parts parts;
    bool (*is_wanted)(void *context);
    void *context;
    struct timer timer;
    struct survey_plan plan;
    struct survey *survey;
    struct topology *last;
    size_t waiting;
    struct label example;
};

/* A master may need a moment, so a port counts once two readings have found it waiting. */
static void on_surveyed(void *context, struct survey_result result)
{
    struct bystander *bystander = context;
    struct topology *topology = result.topology;
    size_t ports = topology ? topology->ports.count : 0;

    guid_map_clear(&result.again.nodes);
    bystander->survey = NULL;
    bystander->waiting = 0;
    for (size_t i = 0; i < ports; i++) {
        const struct port *port = &topology->ports.items[i];
        const struct port *earlier = port_counterpart(topology, port, bystander->last);

        if (earlier && port_awaits_sm(port) && port_awaits_sm(earlier) &&
            (!bystander->waiting++ || port_is_end(port)))
            bystander->example = port_label(topology, port);
    }
    topology_free(bystander->last);
    bystander->last = topology;
    timer_start(&bystander->timer, MAX(LEAST_PAUSE_MS, ports * PAUSE_FOR_EACH_PORT_MS));
}

static void look(void *context)
{
    struct bystander *bystander = context;

    if (!bystander->is_wanted(bystander->context)) {
        on_surveyed(bystander, (struct survey_result){0});
        return;
    }
    bystander->survey = survey_start(&(struct survey_request){.loop = bystander->parts.loop,
                                                              .smps = bystander->parts.smps,
                                                              .plan = &bystander->plan,
                                                              .own_guid = bystander->parts.own_guid,
                                                              .done = on_surveyed,
                                                              .context = bystander});
}

struct bystander *bystander_new(const struct sweep_parts *parts, bool (*is_wanted)(void *context),
                                void *context)
{
    struct bystander *bystander = NEW(struct bystander);

    *bystander = (struct bystander){*parts, is_wanted, context};
    timer_init(&bystander->timer, parts->loop, look, bystander);
    timer_start(&bystander->timer, LEAST_PAUSE_MS);
    return bystander;
}

void bystander_free(struct bystander *bystander)
{
    if (!bystander)
        return;
    timer_stop(&bystander->timer);
    if (bystander->survey)
        survey_cancel(bystander->survey);
    topology_free(bystander->last);
    free(bystander);
}

void bystander_add_status(void *context, json_t *status)
{
    const struct bystander *bystander = context;

    if (bystander->waiting && bystander->is_wanted(bystander->context))
        json_object_set_new(status, "unconfigured",
                            json_pack("{sI ss}", "count", (json_int_t)bystander->waiting, "example",
                                      bystander->example.text));
}
