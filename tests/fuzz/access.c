/* Text as a tenant's keys and hosts, as a password's hash, and as a DHCP client identifier. */
#include "base/framing.h"
#include "smd/config/passwords.h"
#include "smd/web/ufm.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* It frees the ranges. */
static void check_order(Smd__Ranges *ranges)
{
    for (size_t i = 0; ranges && i < ranges->n_firsts; i++)
        if (!ranges_cover(ranges, ranges->firsts[i], ranges->lasts[i]) ||
            ranges_cover(ranges, ranges->firsts[i] - 1, ranges->firsts[i]))
            abort();
    message_free(ranges);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *text = memcpy(xcalloc(1, size + 1), bytes, size);
    json_t *lines = json_lines(text);
    struct error error;

    check_order(ranges_read_keys(lines, &error));
    check_order(ranges_read_hosts(NULL, lines, &error));
    password_is_hash(text);
    ufm_read_client_id(text, &(uint64_t){0});
    json_decref(lines);
    free(text);
    return 0;
}
