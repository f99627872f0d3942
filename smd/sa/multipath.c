/* MultiPathRecord: paths between several sources and several destinations. */
#include <sys/param.h>

#include "fabric/trace.h"
#include "smd/sa/path.h"

/* The source GIDs follow it, and then the destination GIDs. */
struct multipath_record {
    uint32_t flow_and_hop_limit;
    uint8_t traffic_class, reversible_and_count;
    uint16_t pkey, qos_class_and_sl;
    uint8_t mtu, rate, lifetime, service_id_top, independence, sources, destinations;
    uint8_t service_id_rest[7];
};

/* From RawTraffic to the lifetime, its components are PathRecord's, six places lower. */
enum {
    MULTIPATH_COMMON = 0xffff,
    MULTIPATH_SHIFT = 6,
    MULTIPATH_SERVICE_ID = 1 << 16 | 1 << 21,
    MULTIPATH_INDEPENDENCE = 1 << 17,
    MULTIPATH_ENDS = 1 << 19 | 1 << 20,
};

/* IndependenceSelector is the top two bits of its byte, and 1 asks for paths that are as
 * fault-independent as possible. They are chosen from the first MOST_CANDIDATES. */
enum { INDEPENDENCE_SHIFT = 6, FAULT_INDEPENDENT = 1, MOST_CANDIDATES = 512 };

/* What can fail on a path, there and back: its cables and its switches. */
typedef VECTOR(uint32_t) part_list;

struct candidate {
    struct path_record path;
    part_list parts;
};

static struct path_search start_multipath_search(struct sa_query *query,
                                                 const struct multipath_record *asked)
{
    enum { MOST_TRIES = 1 << 16 };
    struct path_search search = {
        query,
        query->view,
        {.flow_and_hop_limit = asked->flow_and_hop_limit,
         .traffic_class = asked->traffic_class,
         .reversible_and_count = asked->reversible_and_count,
         .pkey = asked->pkey,
         .qos_class_and_sl = asked->qos_class_and_sl,
         .mtu = asked->mtu,
         .rate = asked->rate,
         .lifetime = asked->lifetime},
        (query->mask & MULTIPATH_COMMON) << MULTIPATH_SHIFT |
            (query->mask & MULTIPATH_SERVICE_ID ? PATH_SERVICE_ID : 0),
        .each_pair = 1,
        .tries_left = MOST_TRIES,
    };
    uint8_t *service_id = (uint8_t *)&search.asked.service_id;

    service_id[0] = asked->service_id_top;
    memcpy(service_id + 1, asked->service_id_rest, sizeof(asked->service_id_rest));
    return search;
}

/* Each round gives every pair one more path, and the first pairs of a round share no port. */
static void add_rounds(struct path_search *search, const struct path_end *from, size_t sources,
                       const struct path_end *to, size_t destinations, size_t wanted)
{
    for (unsigned round = 0, more = true; more; round++) {
        more = false;
        for (size_t pair = 0; pair < sources * destinations; pair++) {
            const struct path_end *source = &from[pair % sources];
            const struct path_end *destination =
                &to[(pair % sources + pair / sources) % destinations];

            if (search->query->count >= wanted || search->tries_left < 2)
                return;
            search->tries_left--;
            if (round < source->lids * destination->lids) {
                path_offer(search, source, destination, round, round + 1);
                more = true;
            }
        }
    }
}

/* A cable is numbered as the lower of its ports, and a switch as its port 0. */
static void list_parts(const struct subnet *subnet, uint16_t slid, uint16_t dlid, part_list *parts)
{
    const struct topology *topology = subnet->topology;
    const struct port *from = port_physical(topology, subnet_end_by_lid(subnet, be16toh(slid)));
    struct trace trace;

    trace_route(topology, from, be16toh(dlid), &trace);
    for (unsigned hop = 0; hop < trace.hops; hop++) {
        const struct port *exit = trace.exits[hop];
        const struct node *node = port_node(topology, exit);

        PUSH(*parts, MIN(port_index(topology, exit), exit->peer));
        if (node_is_switch(node))
            PUSH(*parts, port_index(topology, node_port(topology, node, 0)));
    }
}

/* `uses` is by part. The earliest wins a tie. */
static size_t least_shared(const struct candidate *candidates, size_t count, const uint16_t *uses)
{
    size_t best = 0, least = SIZE_MAX;

    for (size_t i = 0; i < count && least; i++) {
        size_t shared = 0;

        EACH(part, candidates[i].parts)
            shared += uses[*part];
        best = shared < least ? i : best;
        least = MIN(shared, least);
    }
    return best;
}

/* Replaces the reply's paths by `wanted` of them, each sharing the least with those before it. */
static void keep_independent(struct sa_query *query, size_t wanted)
{
    const struct subnet *subnet = query->view->subnet;
    size_t count = query->count;
    struct candidate *candidates = NEW_ARRAY(struct candidate, count);
    uint16_t *uses = NEW_ARRAY(uint16_t, subnet->topology->ports.count);

    for (size_t i = 0; i < count; i++) {
        struct path_record *path = &candidates[i].path;

        memcpy(path, query->reply + SA_HEADER_SIZE + i * sizeof(*path), sizeof(*path));
        list_parts(subnet, path->slid, path->dlid, &candidates[i].parts);
        list_parts(subnet, path->dlid, path->slid, &candidates[i].parts);
    }
    for (query->count = 0; count && query->count < wanted;) {
        size_t best = least_shared(candidates, count, uses);

        query_add(query, &candidates[best].path);
        EACH(part, candidates[best].parts)
            uses[*part]++;
        free(candidates[best].parts.items);
        memmove(candidates + best, candidates + best + 1, (--count - best) * sizeof(*candidates));
    }
    while (count)
        free(candidates[--count].parts.items);
    free(candidates);
    free(uses);
}

static unsigned find_multipaths(struct sa_query *query)
{
    struct multipath_record asked;

    memcpy(&asked, query->asked, sizeof(asked));
    size_t count = (size_t)asked.sources + asked.destinations;
    if (!query_has(query, MULTIPATH_ENDS))
        return UMAD_SA_STATUS_INSUF_COMPS;
    if (!asked.sources || !asked.destinations ||
        query->asked_size < sizeof(asked) + count * GID_SIZE)
        return UMAD_SA_STATUS_REQ_INVALID;
    struct path_search search = start_multipath_search(query, &asked);
    size_t wanted = search.mask & PATH_COUNT ? asked.reversible_and_count & COUNT_BITS : 0;
    struct path_end ends[2 * UINT8_MAX] = {0};
    for (size_t i = 0; i < count; i++)
        if (!path_find_end(query, query->asked + sizeof(asked) + i * GID_SIZE, NULL, &ends[i]))
            return UMAD_SA_STATUS_INVALID_GID;
    bool independent = query_has(query, MULTIPATH_INDEPENDENCE) &&
                       asked.independence >> INDEPENDENCE_SHIFT == FAULT_INDEPENDENT;
    wanted = wanted ?: COUNT_BITS;
    add_rounds(&search, ends, asked.sources, ends + asked.sources, asked.destinations,
               independent ? MOST_CANDIDATES : wanted);
    if (independent)
        keep_independent(query, wanted);
    return UMAD_SA_STATUS_SUCCESS;
}

/* Its replies are PathRecords. */
const struct sa_attribute sa_multipath_record = {
    UMAD_SA_ATTR_MULTI_PATH_REC, sizeof(struct path_record), .find_many = find_multipaths};
