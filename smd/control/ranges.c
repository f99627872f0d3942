/* The P_Keys and hosts that a tenant is given, from text. */
#include <sys/param.h>

#include "base/framing.h"
#include "smd/control/host_list.h"
#include "smd/control/users.h"

enum { MOST_TEXTS = 4096, MOST_TEXT_BYTES = 256 << 10 };

struct interval {
    uint64_t first, last;
};

typedef VECTOR(struct interval) interval_list;

static int by_first(const void *a, const void *b)
{
    const struct interval *left = a, *right = b;

    return (left->first > right->first) - (left->first < right->first);
}

static bool check_texts(json_t *texts, struct error *error)
{
    size_t index, bytes = 0;
    json_t *text;

    json_array_foreach(texts, index, text) {
        if (!json_is_string(text))
            return fail(error, "keys and hosts must be lists of texts");
        bytes += json_string_length(text);
    }
    return (json_array_size(texts) <= MOST_TEXTS && bytes <= MOST_TEXT_BYTES) ||
           fail(error, "give at most %d texts, of %d KiB in all", MOST_TEXTS,
                MOST_TEXT_BYTES >> 10);
}

/* It uses up the list, and joins the ranges that touch. */
static Smd__Ranges *pack(interval_list list, json_t *texts)
{
    Smd__Ranges ranges = SMD__RANGES__INIT;
    size_t count = 0;

    ranges.firsts = NEW_ARRAY(uint64_t, list.count);
    ranges.lasts = NEW_ARRAY(uint64_t, list.count);
    if (list.count)
        qsort(list.items, list.count, sizeof(*list.items), by_first);
    EACH(range, list) {
        if (!count || range->first - 1 > ranges.lasts[count - 1])
            ranges.firsts[count++] = range->first;
        ranges.lasts[count - 1] = MAX(ranges.lasts[count - 1], range->last);
    }
    ranges.n_firsts = ranges.n_lasts = count;
    ranges.texts = NEW_ARRAY(char *, json_array_size(texts));
    for (; ranges.n_texts < json_array_size(texts); ranges.n_texts++)
        ranges.texts[ranges.n_texts] =
            (char *)json_string_value(json_array_get(texts, ranges.n_texts));
    Smd__Ranges *copy = message_copy(&ranges.base);
    free(ranges.firsts);
    free(ranges.lasts);
    free(ranges.texts);
    free(list.items);
    return copy;
}

/* "FIRST-LAST", or one number. */
static bool read_range(const char *text, struct interval *range)
{
    char first[32], last[32];
    int end = 0;

    if (sscanf(text, " %31[0-9a-fA-FxX] %n- %31[0-9a-fA-FxX] %n", first, &end, last, &end) == 1)
        memcpy(last, first, sizeof(last));
    return end && !text[end] && text_to_number(first, &range->first) &&
           text_to_number(last, &range->last) && range->first && range->first <= range->last;
}

static bool add_keys(interval_list *list, const char *text, struct error *error)
{
    char *copy = xstrdup(text), *rest = copy;
    bool good = true;

    while (good && rest) {
        struct interval range;

        good = read_range(strsep(&rest, ","), &range) && range.last < PKEY_DEFAULT;
        if (good)
            PUSH(*list, range);
    }
    free(copy);
    return good ||
           fail(error, "'%.64s' is not P_Keys from 0x1 to 0x7ffe, as in 0x1000-0x10ff", text);
}

Smd__Ranges *ranges_read_keys(json_t *texts, struct error *error)
{
    interval_list list = {0};
    bool good = check_texts(texts, error);

    for (size_t i = 0; good && i < json_array_size(texts); i++)
        good = add_keys(&list, json_string_value(json_array_get(texts, i)), error);
    if (good)
        return pack(list, texts);
    free(list.items);
    return NULL;
}

static bool add_hosts(interval_list *list, member_list members, struct error *error)
{
    EACH(member, members) {
        if (member->set > ALL_PORTS)
            return fail(error, "a tenant can be given ALL, but not %s",
                        port_set_names[member->set]);
        PUSH(*list, member->set ? (struct interval){1, UINT64_MAX}
                                : (struct interval){member->guid, member->guid});
    }
    return true;
}

Smd__Ranges *ranges_read_hosts(const struct subnet *subnet, json_t *texts, struct error *error)
{
    VECTOR(const char *) names = {0};
    member_list members = {0};
    interval_list list = {0};
    bool good = check_texts(texts, error);

    for (size_t i = 0; good && i < json_array_size(texts); i++) {
        const char *text = json_string_value(json_array_get(texts, i));
        struct interval range;

        if (strncasecmp(text, "0x", 2) == 0 && strchr(text, '-') && read_range(text, &range))
            PUSH(list, range);
        else
            PUSH(names, text);
    }
    good = good && host_list_resolve(subnet, names.items, names.count, &members, error) &&
           add_hosts(&list, members, error);
    free(names.items);
    free(members.items);
    if (good)
        return pack(list, texts);
    free(list.items);
    return NULL;
}
