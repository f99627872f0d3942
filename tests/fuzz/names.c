/* Text as a node-name map, as a description, and as what an operator asks for. */
#include "fabric/dot.h"
#include "fabric/lookup.h"
#include "fabric/node_names.h"
#include "fabric/slurm.h"
#include "smd/control/host_list.h"
#include "tests/support/fabrics.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void look_up_as_a_host(const struct subnet *subnet, const char *text)
{
    member_list members = {0};
    struct error error;

    host_list_resolve(subnet, &text, 1, &members, &error);
    free(lookup_end_ports(subnet, text, &error).items);
    free(members.items);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct topology *fabric = test_fat_tree(2, 1, 1);
    struct subnet *subnet = subnet_new(fabric, &(struct routing_memo){0});
    char *text = memcpy(xcalloc(1, size + 1), bytes, size), *written;
    struct error error;
    struct blob *names = node_names_parse(text, &error);
    FILE *out = open_memstream(&written, &size);

    lookup_port_guid(subnet, text, &(uint64_t){0}, &error);
    node_names_apply(names, fabric);
    EACH_NODE(node, fabric)
        snprintf(node->description, sizeof(node->description), "%s", text);
    dot_write(out, fabric);
    for (enum slurm_format format = SLURM_TREE; format <= SLURM_YAML; format++)
        slurm_write(out, fabric, &(struct slurm_request){format});
    look_up_as_a_host(subnet, text);
    fclose(out);
    if (strchr(written, '\033'))
        abort();
    free(written);
    blob_unref(names);
    subnet_unref(subnet);
    free(text);
    return 0;
}
