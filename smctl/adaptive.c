#include "smctl/adaptive.h"

#include "smctl/command.h"
#include "smctl/table.h"

void show_adaptive(json_t *answer)
{
    json_t *adaptive = json_object_get(answer, "adaptive");

    if (!json_is_object(adaptive))
        return;
    if (text_at(adaptive, "problem")[0]) {
        printf("Adaptive     off: %s\n", text_at(adaptive, "problem"));
    } else if (!number_at(adaptive, "switches")) {
        puts("Adaptive     in no switch: none has both the capability and a choice of ports");
    } else {
        printf("Adaptive     %lld groups in %lld switches; at most %lld in a switch, of up to %lld "
               "ports\n",
               number_at(adaptive, "groups"), number_at(adaptive, "switches"),
               number_at(adaptive, "most_groups"), number_at(adaptive, "most_ports"));
        printf(
            "             %.3f of a link for each flow if it spreads evenly, against %.3f static\n",
            real_at(adaptive, "bandwidth"), real_at(adaptive, "static_bandwidth"));
    }
}

/* Such as "1,3-18". The caller frees it. */
static char *port_ranges(json_t *ports)
{
    char *text = NULL;
    size_t size, index;
    FILE *out = open_memstream(&text, &size);
    json_t *port;

    json_array_foreach(ports, index, port) {
        json_int_t number = json_integer_value(port);

        if (!index || json_integer_value(json_array_get(ports, index - 1)) != number - 1)
            fprintf(out, "%s%lld", index ? "," : "", number);
        else if (json_integer_value(json_array_get(ports, index + 1)) != number + 1)
            fprintf(out, "-%lld", number);
    }
    fclose(out);
    return text;
}

void show_port_groups(json_t *answer)
{
    json_t *groups = json_object_get(answer, "groups"), *group;
    size_t index;

    if (!groups)
        return;
    if (!json_array_size(groups)) {
        puts("\nThat switch routes every LID statically.");
        return;
    }
    struct libscols_table *table =
        table_new((const char *const[]){">GROUP", ">LIDS", "PORTS", NULL});
    json_array_foreach(groups, index, group) {
        char *ports = port_ranges(json_object_get(group, "ports"));

        table_add(table, "%lld", number_at(group, "group"));
        table_add(table, "%lld", number_at(group, "lids"));
        table_add(table, "%s", ports);
        free(ports);
    }
    putchar('\n');
    table_print(table);
}
