/* Any text, to each reader of OpenSM's files. Partitions that are accepted must also read back the
 * same from what smd writes of them, since that is how commands' changes are stored. */
#include <assert.h>

#include "fabric/guid_files.h"
#include "fabric/policy.h"
#include "fabric/prefix_routes.h"
#include "smd/config/congestion_settings.h"
#include "smd/config/opensm_differences.h"
#include "smd/config/partitions_file.h"
#include "smd/config/qos_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);

static const struct partition_defaults defaults = {4, 3, true};

static void check_round_trip(const struct partitions *partitions)
{
    struct partitions again = {0};
    struct error error;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    partitions_write(out, partitions);
    fclose(out);
    bool good = partitions_parse(&(struct scan){"written", text, NULL, &error}, defaults, &again);
    assert(good && again.list.count == partitions->list.count);
    EACH(partition, partitions->list) {
        const struct partition *twin = partitions_find(&again, partition->pkey);

        assert(twin->sl == partition->sl && twin->members.count == partition->members.count);
        for (size_t i = 0; i < twin->members.count; i++) {
            const struct partition_member *a = &twin->members.items[i],
                                          *b = &partition->members.items[i];

            assert(member_identity(a) == member_identity(b) && a->membership == b->membership &&
                   a->index0 == b->index0);
        }
    }
    partitions_clear(&again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size)
{
    char *text = span_copy((struct span){(const char *)input, size});
    struct policy *policy = policy_new();
    struct error error;
    struct scan scan = {"input", text, &policy->warnings, &error};
    opensm_options options = {0};
    lid_book book = {0};

    if (partitions_parse(&scan, defaults, &policy->partitions))
        check_round_trip(&policy->partitions);
    qos_rules_parse(&scan, &policy->partitions, &policy->qos_rules);
    roots_parse(&scan, &policy->roots);
    guid2lid_parse(&scan, &book);
    blob_unref(prefix_routes_parse(&scan));
    check_port_mask(text, &error);
    check_cct(text, &error);
    check_sl_words(text, &error);
    if (opensm_conf_parse(&scan, &options))
        free(opensm_losses(&options).items);
    EACH(option, options)
        opensm_difference(&options, option);
    opensm_options_clear(&options);
    free(book.items);
    policy_unref(policy);
    free(text);
    return 0;
}
