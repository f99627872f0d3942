/* Linked into a unit test, this makes it run only the case that SMD_TEST_CASE names. */
#include "tests/support/unit.h"

#include <stdlib.h>

__attribute__((constructor)) static void choose_case(void)
{
    cmocka_set_test_filter(getenv("SMD_TEST_CASE"));
}
