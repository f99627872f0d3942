#include "fabric/dot.h"

#include <inttypes.h>

#include "fabric/levels.h"

/* Graphviz reads backslashes and HTML entities in a label. */
static void write_label(FILE *out, const char *text)
{
    for (; *text; text++)
        if (*text == '&')
            fputs("&amp;", out);
        else
            fprintf(out, "%s%c", strchr("\"\\", *text) ? "\\" : "", *text);
}

void dot_write(FILE *out, const struct topology *topology)
{
    uint8_t *levels = levels_find(topology);

    fputs("graph fabric {\n", out);
    EACH_NODE(node, topology) {
        fprintf(out, "  n%016" PRIx64 " [shape=%s, label=\"", node->guid,
                node_is_switch(node) ? "box" : "ellipse");
        write_label(out, node_label(node).text);
        fputs("\"];\n", out);
    }
    /* dot puts an edge's first node above its second. */
    EACH_PORT(port, topology) {
        const struct port *peer = port_peer(topology, port);
        int order = peer ? COMPARE(levels[port->node], levels[peer->node]) : -1;

        if (order > 0 || (order == 0 && port < peer))
            fprintf(out, "  n%016" PRIx64 " -- n%016" PRIx64 " [taillabel=%u, headlabel=%u];\n",
                    port_node(topology, port)->guid, port_node(topology, peer)->guid, port->number,
                    peer->number);
    }
    fputs("}\n", out);
    free(levels);
}
