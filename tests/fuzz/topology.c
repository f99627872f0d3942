/* Any text is either refused or gives a topology that can be written, read again and routed. */
#include <assert.h>

#include "fabric/ibnetdiscover.h"
#include "fabric/lfts_file.h"
#include "fabric/lids.h"
#include "routing/report.h"

enum { MOST_PORTS_ROUTED = 400 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_back(const struct topology *topology)
{
    char *text = NULL;
    size_t size;
    FILE *file = open_memstream(&text, &size);

    ibnetdiscover_write(file, topology, 0);
    fclose(file);
    struct topology *again = ibnetdiscover_parse(text, &(struct error){0});
    assert(again && topology_same_cabling(topology, again));
    topology_free(again);
    free(text);
}

/* The same text also serves as the tables for `file`. */
static void route(struct topology *topology, const char *text)
{
    static const char *const chains[] = {"file,ftree", "torus-2QoS,dfp", "dor,dfsssp", "updn",
                                         "ar_updn"};

    struct blob *lfts = lfts_file_parse(text, &(struct error){0});
    free(lids_assign(topology, &(lid_book){0}, 0).moves.items);
    const struct subnet *subnet = subnet_new(topology, &(struct routing_memo){0});
    for (size_t i = 0; subnet->top_lid < 1024 && i < COUNT_OF(chains); i++) {
        struct routing_request request = {
            .chain = chains[i], .lfts_file = lfts, .adaptive = {.assume_capable = true}};
        json_t *report = report_plan(subnet, request, NULL, NULL, &(struct error){0});

        assert(report);
        json_decref(report);
    }
    blob_unref(lfts);
    subnet_unref(subnet);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memcpy(xcalloc(size + 1, 1), data, size);
    struct topology *topology = ibnetdiscover_parse(text, &(struct error){0});

    if (topology)
        read_back(topology);
    if (topology && topology->ports.count < MOST_PORTS_ROUTED)
        route(topology, text);
    else
        topology_free(topology);
    free(text);
    return 0;
}
