/* Addresses beyond loopback, on which no test listens. */
#include "smd/web/access.h"
#include "tests/support/unit.h"

static bool is_open(const char *http, const char *host)
{
    struct access *access =
        access_new(&(struct settings){.http = (char *)http}, &(struct error){0});

    assert_non_null(access);
    bool open = access_is_open(access, host);
    access_free(access);
    return open;
}

static void only_loopback_is_open_to_read(void **state)
{
    assert_true(is_open("127.0.0.2:1", "127.0.0.2:1"));
    assert_true(is_open("[::1]:1", "[::1]"));
    assert_true(is_open("127.0.0.1:1", NULL));
    assert_false(is_open("127.0.0.1:1", "127.0.0.1.example.org"));
    assert_false(is_open("0.0.0.0:1", "127.0.0.1:1"));
    assert_false(is_open("[::]:1", "localhost"));
    assert_false(is_open("192.0.2.1:1", NULL));
}

static void origins_are_compared_by_scheme_host_and_port(void **state)
{
    assert_true(same_origin("https://SM1:443", "https://sm1"));
    assert_true(same_origin("http://localhost:8", "http://127.0.0.1:8"));
    assert_false(same_origin("http://sm1:8", "https://sm1:8"));
    assert_false(same_origin("http://sm1:8", "http://sm1:80"));
    assert_false(same_origin("http://sm1", "http://sm1.example.org"));
    assert_false(same_origin("null", "null"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_loopback_is_open_to_read),
        cmocka_unit_test(origins_are_compared_by_scheme_host_and_port),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
