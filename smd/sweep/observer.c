#include "smd/sweep/observer.h"

#include "fabric/adaptive.h"
#include "fabric/nvidia.h"
#include "fabric/pkey_table.h"
#include "routing/host_routes.h"
#include "smd/sweep/tables.h"

enum { RETRY_MS = 5000 };

struct waiter {
    observation_ready *done;
    void *context;
};

struct verification {
    struct observer *observer; /* NULL once that is gone */
    const struct subnet *subnet;
    bool good, host_routes_loop;
    struct error fault;
};

struct observer {
    struct sweep_parts parts; /* with a state of its own, which only rehearsals publish to */
    struct state *published;
    struct sweep_memory memory;
    struct timer start;
    VECTOR(struct waiter) waiters;

    /* One of these is under way, in this order. */
    struct survey *survey;
    struct topology *reading;
    struct verification *verification;
    struct pass *pass;

    struct survey_plan plan;
    struct dr_tree *routes;
    size_t outstanding;
    struct guid_map written[WRITE_KINDS];
    struct observation result;
};

static void finish(struct observer *observer)
{
    for (unsigned kind = 0; kind < WRITE_KINDS; kind++) {
        observer->result.nodes[kind] = observer->written[kind].count;
        guid_map_clear(&observer->written[kind]);
    }
    EACH(waiter, observer->waiters)
        waiter->done(waiter->context, &observer->result);
    observer->waiters.count = 0;
    subnet_unref(observer->result.found);
    observer->result = (struct observation){0};
}

static enum write_kind kind_of(uint16_t attribute)
{
    switch (attribute) {
    case UMAD_SM_ATTR_PORT_INFO:
        return WRITE_PORT_INFO;
    case UMAD_SM_ATTR_SWITCH_INFO:
        return WRITE_SWITCH_INFO;
    case UMAD_SM_ATTR_LINEAR_FT:
        return WRITE_UNICAST;
    case UMAD_SM_ATTR_MCAST_FT:
        return WRITE_MULTICAST;
    case UMAD_SM_ATTR_PKEY_TABLE:
        return WRITE_PKEYS;
    case UMAD_SM_ATTR_SLVL_TABLE:
    case UMAD_SM_ATTR_VL_ARB_TABLE:
        return WRITE_QOS;
    case ATTR_AR_INFO:
    case ATTR_AR_GROUPS:
    case ATTR_AR_LFT:
        return WRITE_ADAPTIVE;
    default:
        return WRITE_OTHER;
    }
}

static void on_write(void *context, const struct smp_query *query)
{
    struct observer *observer = context;

    observer->result.writes[kind_of(query->attribute)]++;
    if (query->node)
        guid_map_put(&observer->written[kind_of(query->attribute)], query->node, 0);
}

static void on_rehearsed(void *context, struct pass *pass)
{
    struct observer *observer = context;

    if (pass->failures)
        observer->result.problem = pass->first_failure;
    observer->result.planned = state_subnet(observer->parts.state);
    observer->pass = NULL;
    pass_free(pass);
    finish(observer);
}

/* A new master reads the forwarding tables for itself, and knows them to be another's. */
static void rehearse(struct observer *observer)
{
    struct topology *topology = topology_copy(observer->result.found->topology);

    EACH_NODE(node, topology)
        blob_replace(&node->lft, NULL);
    sweep_memory_clear(&observer->memory);
    state_distrust(observer->parts.state, false);
    observer->pass = pass_start(&observer->parts, topology, on_rehearsed, observer);
}

static bool host_routes_loop(const struct topology *topology)
{
    struct graph *graph = graph_new(topology);
    struct blob **tables = tables_installed(graph);
    bool good = host_routes_check(graph, tables, &(struct error){0});

    tables_free(graph, tables);
    graph_free(graph);
    return !good;
}

static void verify(void *context)
{
    struct verification *job = context;
    const struct topology *topology = job->subnet->topology;

    EACH_PORT(port, topology)
        if (port_is_end(port) && subnet_port_by_lid(job->subnet, port->lid) != port) {
            fail(&job->fault, "%s has no LID of its own", port_label(topology, port).text);
            return;
        }
    job->good = routing_verify_installed(topology, &job->fault);
    job->host_routes_loop = !job->good && host_routes_loop(topology);
}

static void on_verified(void *context)
{
    struct verification *job = context;
    struct observer *observer = job->observer;

    if (observer) {
        observer->verification = NULL;
        observer->result.routes_verify = job->good;
        observer->result.host_routes_loop = job->host_routes_loop;
        observer->result.routes_fault = job->fault;
        log_info("observed %zu nodes; the installed routes %s%s",
                 job->subnet->topology->nodes.count,
                 job->good ? "verify" : "do not verify: ", job->good ? "" : job->fault.text);
        if (observer->waiters.count)
            rehearse(observer);
        else
            finish(observer);
    }
    subnet_unref(job->subnet);
    free(job);
}

static void publish(struct observer *observer)
{
    const struct port *own = topology_find_port(observer->reading, observer->parts.own_guid);
    struct subnet *subnet = subnet_new(observer->reading, &(struct routing_memo){0});
    const struct port *master = subnet_port_by_lid(subnet, field(own->info, IB_PORT_SMLID_F));

    dr_tree_free(observer->routes);
    observer->routes = NULL;
    observer->reading = NULL;
    subnet->sm_guid = master ? master->guid : 0;
    subnet->prefix = field64(own->info, IB_PORT_GID_PREFIX_F);
    subnet->timeout = (uint8_t)field(own->info, IB_PORT_SUBN_TIMEOUT_F);
    observer->result.found = subnet_ref(subnet);
    observer->verification = NEW(struct verification);
    *observer->verification = (struct verification){observer, subnet_ref(subnet)};
    state_publish(observer->published, subnet);
    loop_offload(observer->parts.loop, verify, on_verified, observer->verification);
}

static void finish_read(struct observer *observer)
{
    if (--observer->outstanding)
        return;
    EACH_NODE(each, observer->reading) {
        size_t end = field(each->switch_info, IB_SW_LINEAR_FDB_TOP_F) + 1;

        if (each->lft)
            memset(each->lft->bytes + end, NO_ROUTE, each->lft->size - end);
    }
    publish(observer);
}

static void send_get(struct observer *observer, const struct port *port, struct smp_query query)
{
    query.method = UMAD_METHOD_GET;
    query.node = port_node(observer->reading, port)->guid;
    query.context = observer;
    query.item = port_index(observer->reading, port);
    if (!dr_tree_path(observer->routes, port, &query.path))
        return;
    observer->outstanding++;
    smp_send(observer->parts.smps, &query);
}

static void on_block(void *context, const struct smp_reply *reply);

static void read_block(struct observer *observer, const struct port *port, uint16_t attribute,
                       uint32_t block)
{
    const struct topology *topology = observer->reading;
    const struct node *node = port_node(topology, port);
    bool is_lft = attribute == UMAD_SM_ATTR_LINEAR_FT;

    if (is_lft ? block * BLOCK_SIZE < node->lft->size
               : block * PKEYS_PER_BLOCK < pkey_table_capacity(topology, port))
        send_get(observer, port,
                 (struct smp_query){.flags = SMP_PATIENT, attribute, block, .done = on_block});
}

static void on_block(void *context, const struct smp_reply *reply)
{
    struct observer *observer = context;
    const struct smp_query *query = reply->query;
    const struct port *port = &observer->reading->ports.items[query->item];
    struct node *node = port_node(observer->reading, port);

    if (reply->outcome != SMP_OK)
        fail(&observer->result.problem, "cannot read a table of %s", node_label(node).text);
    else if (query->attribute == UMAD_SM_ATTR_LINEAR_FT)
        memcpy(node->lft->bytes + (size_t)query->modifier * BLOCK_SIZE, reply->data, BLOCK_SIZE);
    else
        node_store_block(node, pkey_block_key(observer->reading, port, query->modifier),
                         reply->data);
    if (reply->outcome == SMP_OK)
        read_block(observer, port, query->attribute, query->modifier + 1);
    finish_read(observer);
}

static void on_inquired(void *context, const struct smp_reply *reply);

static void inquire(struct observer *observer, const struct port *port, uint16_t attribute,
                    uint32_t modifier)
{
    send_get(observer, port,
             (struct smp_query){.attribute = attribute, .modifier = modifier, .done = on_inquired});
}

/* Whether another SM has left adaptive routing on. A switch may well lack these attributes. */
static void on_inquired(void *context, const struct smp_reply *reply)
{
    struct observer *observer = context;
    const struct smp_query *query = reply->query;
    const struct port *port = &observer->reading->ports.items[query->item];

    if (reply->outcome == SMP_OK)
        table_take_block(port_node(observer->reading, port),
                         (struct block_key){query->attribute, 0, query->modifier}, reply->data);
    if (query->attribute == ATTR_GENERAL_INFO && offers_adaptive_routing(observer->reading, port))
        inquire(observer, port, ATTR_AR_INFO, 0);
    finish_read(observer);
}

static void read_tables(struct observer *observer, struct port *port)
{
    struct node *node = port_node(observer->reading, port);
    unsigned lid = field(port->info, IB_PORT_LID_F);
    size_t top = field(node->switch_info, IB_SW_LINEAR_FDB_TOP_F);

    port->lid = lid <= MAX_UNICAST_LID ? (uint16_t)lid : 0;
    port->lmc = (uint8_t)field(port->info, IB_PORT_LMC_F);
    read_block(observer, port, UMAD_SM_ATTR_PKEY_TABLE, 0);
    if (!node_is_switch(node))
        return;
    blob_replace(&node->lft, blob_filled((top / BLOCK_SIZE + 1) * BLOCK_SIZE, NO_ROUTE));
    read_block(observer, port, UMAD_SM_ATTR_LINEAR_FT, 0);
    if (node_is_nvidia(node))
        inquire(observer, port, ATTR_GENERAL_INFO, GENERAL_INFO_CAPABILITIES);
}

static void on_surveyed(void *context, struct survey_result result)
{
    struct observer *observer = context;

    observer->survey = NULL;
    guid_map_clear(&result.again.nodes);
    if (!result.topology) {
        fail(&observer->result.problem, "cannot read the fabric from this port. If it has an "
                                        "M_Key, set m_key");
        log_warning("%s", observer->result.problem.text);
        timer_start(&observer->start, RETRY_MS);
        finish(observer);
        return;
    }
    observer->reading = result.topology;
    observer->routes =
        dr_tree_new(result.topology, topology_find_port(result.topology, observer->parts.own_guid));
    EACH_PORT(port, result.topology)
        if (port_is_end(port))
            read_tables(observer, port);
    if (!observer->outstanding)
        publish(observer);
}

static void start(void *context)
{
    struct observer *observer = context;
    const struct sweep_parts *parts = &observer->parts;

    if (observer->survey || observer->reading || observer->verification || observer->pass)
        return;
    observer->survey = survey_start(&(struct survey_request){.loop = parts->loop,
                                                             .smps = parts->smps,
                                                             .plan = &observer->plan,
                                                             .own_guid = parts->own_guid,
                                                             .done = on_surveyed,
                                                             .context = observer});
}

struct observer *observer_new(const struct sweep_parts *parts)
{
    struct observer *observer = NEW(struct observer);

    observer->parts = *parts;
    observer->published = parts->state;
    observer->parts.state = state_new(parts->loop, parts->replica);
    observer->parts.memory = &observer->memory;
    smps_rehearse(parts->smps, on_write, observer);
    timer_init(&observer->start, parts->loop, start, observer);
    timer_start(&observer->start, 0);
    return observer;
}

void observer_free(struct observer *observer)
{
    if (!observer)
        return;
    timer_stop(&observer->start);
    smps_cancel(observer->parts.smps, observer);
    if (observer->survey)
        survey_cancel(observer->survey);
    if (observer->verification)
        observer->verification->observer = NULL;
    if (observer->pass)
        pass_free(observer->pass);
    dr_tree_free(observer->routes);
    topology_free(observer->reading);
    fail(&observer->result.problem, "smd is stopping");
    finish(observer);
    sweep_memory_clear(&observer->memory);
    state_free(observer->parts.state);
    free(observer->waiters.items);
    free(observer);
}

void observer_rehearse(struct observer *observer, observation_ready *done, void *context)
{
    PUSH(observer->waiters, (struct waiter){done, context});
    timer_start(&observer->start, 0);
}

const struct subnet *observer_subnet(const struct observer *observer)
{
    return state_subnet(observer->published);
}

const struct settings *observer_settings(const struct observer *observer)
{
    return observer->parts.settings;
}
