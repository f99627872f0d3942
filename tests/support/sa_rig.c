#include "tests/support/sa_rig.h"

#include <assert.h>

#include "routing/routing.h"
#include "tests/support/fabrics.h"
#include "tests/support/virtual_loop.h"

enum { HEADER_SIZE = 56, PATIENCE_MS = 50 };

static bool keep_mad(struct mad_port *port, const ib_mad_addr_t *to, const void *bytes, size_t size,
                     unsigned timeout_ms, unsigned retries)
{
    PUSH(((struct sa_rig *)port)->sent, (struct sent_mad){*to, blob_copy(bytes, size), timeout_ms});
    return true;
}

static void count_replan(void *rig)
{
    ((struct sa_rig *)rig)->replans++;
}

static void list_self(void *rig, sa_managers *managers)
{
    PUSH(*managers, (struct sa_manager){((struct sa_rig *)rig)->port.guid, 7, 5, 3});
}

static void keep_quiet(enum log_level level, const char *line)
{
}

void sa_rig_set_pkeys(struct sa_rig *rig, const struct port *port, const uint16_t *pkeys)
{
    uint8_t block[BLOCK_SIZE] = {0};

    for (unsigned slot = 0; pkeys[slot]; slot++)
        pkey_put_in_block(block, slot, pkeys[slot]);
    node_store_block(port_node(rig->fabric, port), pkey_block_key(rig->fabric, port, 0), block);
}

static void bring_up(struct sa_rig *rig, const char *engine)
{
    struct routing_result result;
    struct error error;

    if (!routing_plan(&(struct routing_request){rig->fabric, engine}, &result, &error))
        abort();
    routing_memo_copy(&rig->routing, &result.memo);
    EACH_NODE(node, rig->fabric)
        blob_replace(&node->lft, blob_ref(result.tables[node_index(rig->fabric, node)]));
    routing_result_clear(&result);
    EACH_PORT(port, rig->fabric) {
        if (port->peer != NONE)
            port->state = PORT_ACTIVE;
        if (!port_is_end(port))
            continue;
        set_field(port->info, IB_PORT_GUID_CAP_F, 16);
        sa_rig_set_pkeys(rig, port, (uint16_t[]){0xffff, 0});
    }
}

void sa_rig_publish(struct sa_rig *rig)
{
    struct subnet *subnet = subnet_new(topology_copy(rig->fabric), &rig->routing);

    subnet->sm_guid = rig->port.guid;
    subnet->prefix = LINK_LOCAL_PREFIX;
    subnet->timeout = 18;
    /* Tests also change what records do not hold, such as a link's rate. */
    state_distrust(rig->parts.state, true);
    state_publish(rig->parts.state, subnet);
}

struct sa_rig *sa_rig_on(struct topology *fabric, const char *engine, struct loop *loop,
                         struct mad_port *port)
{
    static const struct mad_port_ops ops = {keep_mad};
    struct sa_rig *rig = NEW(struct sa_rig);
    struct sa_parts *parts = &rig->parts;
    struct error error;

    log_set_sink(keep_quiet);
    *rig = (struct sa_rig){{&ops, test_port(fabric, "h0", 1)->guid}, 1, .fabric = fabric};
    settings_init(&rig->settings);
    rig->store = store_open(":memory:", &error);
    *parts = (struct sa_parts){.loop = loop ? loop : virtual_loop_new(&rig->clock),
                               .port = port ? port : &rig->port,
                               .settings = &rig->settings,
                               .replan = count_replan,
                               .list_managers = list_self,
                               .context = rig};
    parts->replica = replica_new(parts->loop, rig->store,
                                 &(struct replica_options){rig->port.guid, "", 1000, 600}, &error);
    assert(parts->replica);
    replica_lead(parts->replica, 0);
    parts->state = state_new(parts->loop, parts->replica);
    parts->events = events_new(parts->loop, parts->replica);
    parts->policy = policy_state_new();
    parts->registry = registry_new(parts->loop, parts->replica);
    rig->sa = sa_new(parts);
    bring_up(rig, engine);
    sa_rig_publish(rig);
    sa_serve(rig->sa, true);
    return rig;
}

struct sa_rig *sa_rig_new(struct topology *fabric, const char *engine)
{
    return sa_rig_on(fabric, engine, NULL, NULL);
}

void sa_rig_free(struct sa_rig *rig)
{
    struct sa_parts *parts = &rig->parts;

    sa_free(rig->sa);
    replica_free(parts->replica);
    registry_free(parts->registry);
    policy_state_free(parts->policy);
    events_free(parts->events);
    state_free(parts->state);
    if (parts->port == &rig->port) {
        virtual_loop_free(parts->loop);
        store_close(rig->store);
    }
    sa_rig_forget_sent(rig);
    free(rig->sent.items);
    routing_memo_clear(&rig->routing);
    topology_free(rig->fabric);
    settings_clear(&rig->settings);
    free(rig);
}

struct port *sa_rig_host(const struct sa_rig *rig, unsigned number)
{
    char name[16];

    snprintf(name, sizeof(name), "h%u", number);
    return test_port(rig->fabric, name, 1);
}

void sa_rig_post(struct sa_rig *rig, const struct port *from, const void *mad, size_t size)
{
    mad_port_deliver(&rig->port,
                     &(struct mad){{htobe32(1), .lid = htobe16(from->lid)}, 0, size, mad});
}

void sa_rig_run(struct sa_rig *rig, millis duration)
{
    virtual_loop_run(rig->parts.loop, duration);
}

void sa_rig_forget_sent(struct sa_rig *rig)
{
    EACH(sent, rig->sent)
        blob_unref(sent->bytes);
    rig->sent.count = 0;
}

struct sa_answer sa_rig_answer(const struct sa_rig *rig, const sa_packet *request)
{
    EACH(sent, rig->sent) {
        const uint8_t *reply = sent->bytes->bytes;
        struct sa_answer answer = {(int)wire_get(reply + 4, 2), 0, wire_get(reply + 44, 2) * 8,
                                   reply + HEADER_SIZE};

        if (memcmp(reply + 8, &request->mad_hdr.tid, 8) != 0)
            continue;
        if (!answer.status)
            answer.count = reply[26] & 1 ? (sent->bytes->size - HEADER_SIZE) / answer.stride : 1;
        return answer;
    }
    return (struct sa_answer){-1};
}

struct sa_answer sa_rig_ask(struct sa_rig *rig, const struct port *from, sa_packet request)
{
    sa_rig_forget_sent(rig);
    sa_rig_post(rig, from, &request, sizeof(request));
    for (unsigned ms = 0; ms < PATIENCE_MS && sa_rig_answer(rig, &request).status < 0; ms++)
        sa_rig_run(rig, 1);
    return sa_rig_answer(rig, &request);
}

uint64_t sa_rig_count(const struct sa_rig *rig, enum sa_counter counter)
{
    struct sa_statistics statistics = sa_statistics(rig->sa);

    free(statistics.requesters.items);
    free(statistics.refusals.items);
    return statistics.counts[counter];
}

struct tally {
    const char *text;
    unsigned count;
};

static void count_event(void *context, const struct event *event)
{
    struct tally *tally = context;

    tally->count += strstr(event->text, tally->text) != NULL;
}

unsigned sa_rig_events(const struct sa_rig *rig, const char *text)
{
    struct tally tally = {text};

    events_each(rig->parts.events, 0, count_event, &tally);
    return tally.count;
}
