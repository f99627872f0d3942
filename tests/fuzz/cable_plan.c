/* Text as a plan of the cables, checked against a small fabric. */
#include "fabric/cable_check.h"
#include "tests/support/fabrics.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct topology *fabric;
    char *text = memcpy(xcalloc(1, size + 1), bytes, size);
    struct cable_plan *plan = cable_plan_parse(text, &(struct error){0});

    fabric = fabric ? fabric : test_fat_tree(3, 2, 2);
    if (plan) {
        struct cable_check check = cable_check(plan, fabric);

        json_decref(cable_check_json(&check));
        cable_check_clear(&check);
        free(cable_plan_format(plan));
    }
    cable_plan_free(plan);
    free(text);
    return 0;
}
