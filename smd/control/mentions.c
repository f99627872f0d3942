#include "smd/control/mentions.h"

#include <ctype.h>

#include "fabric/hosts.h"
#include "fabric/lookup.h"

text_list names_of_node(const struct subnet *subnet, const char *typed)
{
    found_list nodes = lookup_all(subnet, typed, &(struct error){0});
    text_list names = {0};
    struct label host;
    uint64_t lid;

    if (!nodes.count || !text_to_number(typed, &lid) || lid > UINT16_MAX)
        PUSH(names, xstrdup(typed));
    EACH(found, nodes) {
        bool is_port = found->port && strchr(typed, '[');

        PUSH(names, xstrdup(is_port ? port_label(subnet->topology, found->port).text
                                    : node_label(found->node).text));
        if (!is_port && text_to_guid(typed, &(uint64_t){0}) && node_host_name(found->node, &host))
            PUSH(names, xstrdup(host.text));
    }
    free(nodes.items);
    return names;
}

static bool is_in_a_name(char letter)
{
    return isalnum((unsigned char)letter) || letter == '-' || letter == '_';
}

bool text_mentions(const char *text, const text_list *names)
{
    EACH(name, *names)
        for (const char *at = text; **name && (at = strcasestr(at, *name)); at++)
            if ((at == text || !is_in_a_name(at[-1])) && !is_in_a_name(at[strlen(*name)]))
                return true;
    return false;
}
