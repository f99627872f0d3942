#include "fabric/prefix_routes.h"

#include <endian.h>
#include <inttypes.h>

enum { FILE_LIMIT = 1 << 20, MOST_ROUTES = 1024, ANY = 0 };

/* Big-endian in the blob, which travels between members. */
struct route {
    uint64_t prefix, router;
};

static size_t count_of(const struct blob *routes)
{
    return routes ? routes->size / sizeof(struct route) : 0;
}

static struct route route_at(const struct blob *routes, size_t index)
{
    struct route route;

    memcpy(&route, routes->bytes + index * sizeof(route), sizeof(route));
    return (struct route){be64toh(route.prefix), be64toh(route.router)};
}

static bool take_word(const struct scan *scan, struct span *line, const char *what, uint64_t *value)
{
    *line = span_trim(*line);
    struct span word = span_take(line, " \t");
    char *text = span_copy(word);
    uint64_t number = ANY;
    /* An IPv6 address leaves zeros out, so its digits alone are another number. */
    bool is_abridged = strchr(text, ':') && word.length != strlen("fec0:0000:0000:0002");
    bool good = span_is(word, "*") || (!is_abridged && text_to_guid(text, &number));

    free(text);
    *value = htobe64(number);
    return good || scan_fail(scan, word.at, "expected %s in hex, or *", what);
}

static bool parse_line(const struct scan *scan, struct span line, struct route *route)
{
    return take_word(scan, &line, "a subnet prefix", &route->prefix) &&
           take_word(scan, &line, "a router's port GUID", &route->router) &&
           (!span_trim(line).length ||
            scan_fail(scan, span_trim(line).at, "expected only a prefix and a GUID"));
}

struct blob *prefix_routes_parse(const struct scan *scan)
{
    struct route routes[MOST_ROUTES];
    size_t count = 0;

    for (struct span rest = span_of(scan->text); rest.length;) {
        struct span line = span_take_line(&rest);

        if (line.length && count == MOST_ROUTES) {
            scan_fail(scan, line.at, "the limit is %d routes", MOST_ROUTES);
            return NULL;
        }
        if (line.length && !parse_line(scan, line, &routes[count++]))
            return NULL;
    }
    return blob_copy(routes, count * sizeof(*routes));
}

struct blob *prefix_routes_read(const char *path, struct error *error)
{
    char *text = text_read_file(path, FILE_LIMIT, error);
    struct blob *routes =
        text ? prefix_routes_parse(&(struct scan){path, text, NULL, error}) : NULL;

    free(text);
    return routes;
}

static void write_word(FILE *out, uint64_t value, char after)
{
    if (value == ANY)
        fprintf(out, "*%c", after);
    else
        fprintf(out, "0x%016" PRIx64 "%c", value, after);
}

void prefix_routes_write(FILE *out, const struct blob *routes)
{
    for (size_t i = 0; i < count_of(routes); i++) {
        write_word(out, route_at(routes, i).prefix, ' ');
        write_word(out, route_at(routes, i).router, '\n');
    }
}

static bool is_router(const struct topology *topology, const struct port *port)
{
    return port && port->lid && port_node(topology, port)->type == NODE_ROUTER;
}

const struct port *topology_first_router(const struct topology *topology)
{
    const struct port *first = NULL;

    EACH_PORT(port, topology)
        if (is_router(topology, port) && (!first || port->guid < first->guid))
            first = port;
    return first;
}

const struct port *prefix_routes_find(const struct blob *routes, const struct topology *topology,
                                      const struct port *any_router, uint64_t prefix)
{
    for (size_t i = 0; i < count_of(routes); i++) {
        struct route route = route_at(routes, i);

        if (route.prefix != ANY && route.prefix != prefix)
            continue;
        const struct port *port =
            route.router == ANY ? any_router : topology_find_port(topology, route.router);
        if (is_router(topology, port))
            return port;
    }
    return NULL;
}
