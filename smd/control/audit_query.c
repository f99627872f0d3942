/* The command "audit". */
#include <ctype.h>
#include <sys/param.h>

#include "smd/control/history.h"
#include "smd/control/host_list.h"
#include "smd/control/mentions.h"

enum { USUAL_LIMIT = 100, HIGHEST_LIMIT = 1000 };

#define DIGITS "0123456789"

static const char *const result_names[] = {"unfinished", "ok", "failed", "refused"};
static const char *const front_names[] = {
    [FRONT_SMD] = "smd", [FRONT_SOCKET] = "socket", [FRONT_HTTP] = "http"};

/* A text is NULL if it was not given. */
struct filter {
    struct audit_view *view;
    const struct subnet *subnet;
    const char *person, *result, *text, *node;
    char command[64];
    bool with_jobs;
    text_list names;
};

static const char *result_of(const Smd__AuditEntry *entry)
{
    return result_names[(unsigned)entry->result < COUNT_OF(result_names) ? entry->result : 0];
}

static bool list_has_node(const char *list, const text_list *names)
{
    text_list hosts = {0};
    bool found = false;

    if (list && strchr(list, '['))
        host_list_expand(NULL, &list, 1, &hosts, &(struct error){0});
    EACH(host, hosts)
        found = found || text_mentions(*host, names);
    text_list_clear(&hosts);
    return found;
}

static bool has_number_within(const char *name, unsigned long first, unsigned long last)
{
    for (char *at = (char *)name; (at = strpbrk(at, DIGITS));) {
        unsigned long number = strtoul(at, &at, 10);

        if (number >= first && number <= last)
            return true;
    }
    return false;
}

/* Whether a range in the text may give one of the name's numbers, or a part of one. */
static bool may_be_in_range(const char *text, const char *name)
{
    for (char *at = (char *)text; (at = strpbrk(at, DIGITS));) {
        unsigned long first = strtoul(at, &at, 10);
        unsigned long last =
            *at == '-' && isdigit((unsigned char)at[1]) ? strtoul(at + 1, &at, 10) : first;

        if (has_number_within(name, first, last) || *at == '[' ||
            (*at == ']' && (isdigit((unsigned char)at[1]) || at[1] == '[')))
            return true;
    }
    return false;
}

/* A quick test, which spares most entries the parsing and the expanding of their host lists. */
static bool may_name_node(const char *arguments, const text_list *names)
{
    EACH(name, *names)
        if (strcasestr(arguments, *name) || strpbrk(*name, "\"\\") ||
            may_be_in_range(arguments, *name))
            return true;
    return false;
}

static bool concerns_node(const Smd__AuditEntry *entry, const text_list *names)
{
    json_t *arguments =
        may_name_node(entry->arguments, names) ? json_loads(entry->arguments, 0, NULL) : NULL;
    json_t *value, *item;
    const char *name;
    size_t index;
    bool found = false;

    for (size_t i = 0; i < entry->n_touched; i++)
        found = found || text_mentions(entry->touched[i], names);
    json_object_foreach(arguments, name, value) {
        found = found || (json_is_string(value) && text_mentions(json_string_value(value), names));
        json_array_foreach(value, index, item)
            found =
                found || (json_is_string(item) && (text_mentions(json_string_value(item), names) ||
                                                   list_has_node(json_string_value(item), names)));
    }
    json_decref(arguments);
    return found;
}

static bool has_text(const Smd__AuditEntry *entry, const char *text)
{
    const char *const fields[] = {entry->arguments, entry->error,   entry->address,
                                  entry->person,    entry->command, entry->token};

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (strcasestr(fields[i], text))
            return true;
    for (size_t i = 0; i < entry->n_touched; i++)
        if (strcasestr(entry->touched[i], text))
            return true;
    return false;
}

/* "partition" stands for "partition-add" and all its like. */
static bool is_command(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);

    return name && strncasecmp(name, wanted, length) == 0 && (!name[length] || name[length] == '-');
}

static bool matches(void *context, const Smd__AuditEntry *entry)
{
    const struct filter *filter = context;

    return (filter->with_jobs || entry->section != SMD__AUDIT_ENTRY__SECTION__JOBS) &&
           (!filter->person || strcasecmp(filter->person, entry->person) == 0) &&
           (!filter->command[0] || is_command(entry->command, filter->command)) &&
           (!filter->result || strcmp(filter->result, result_of(entry)) == 0) &&
           (!filter->text || has_text(entry, filter->text)) &&
           (!filter->node || concerns_node(entry, &filter->names));
}

static json_t *json_entry(const Smd__AuditEntry *entry)
{
    json_t *arguments = json_loads(entry->arguments, 0, NULL), *touched = json_array();

    for (size_t i = 0; i < entry->n_touched; i++)
        json_array_append_new(touched, json_printable(entry->touched[i]));
    return json_pack(
        "{sI sI so so ss so so so so so so ss so sI}", "number", (json_int_t)entry->number,
        "time_ms", (json_int_t)(entry->number / AUDIT_NUMBERS_EACH_MS), "person",
        json_text_or_null(entry->person), "address", json_text_or_null(entry->address), "front",
        front_names[MIN(entry->front, (unsigned)FRONT_HTTP)], "token",
        json_text_or_null(entry->token), "role", json_printable(entry->role), "member",
        json_printable(entry->member), "command", json_printable(entry->command), "arguments",
        arguments ? arguments : json_object(), "touched", touched, "result", result_of(entry),
        "error", json_text_or_null(entry->error), "repeats", (json_int_t)entry->repeats);
}

static uint64_t first_number_at(uint64_t ms)
{
    return MIN(ms, UINT64_MAX / AUDIT_NUMBERS_EACH_MS) * AUDIT_NUMBERS_EACH_MS;
}

static json_t *build_audit(void *context, json_t *arguments, struct failure *failure)
{
    struct filter *filter = context;
    size_t limit = number_at(arguments, "limit") ? number_at(arguments, "limit") : USUAL_LIMIT;
    uint64_t end = first_number_at(number_or_never(arguments, "until_ms") + 1);
    json_t *entries = json_array();

    end = MIN(end, number_or_never(arguments, "before"));
    if (filter->node)
        filter->names = names_of_node(filter->subnet, filter->node);
    audit_entry_list found = audit_view_search(
        filter->view, (struct audit_search){first_number_at(number_at(arguments, "since_ms")),
                                            end ? end - 1 : 0, limit + 1, matches, filter});
    for (size_t left = found.count; left; left--) {
        if (left <= limit)
            json_array_append_new(entries, json_entry(found.items[left - 1]));
        message_free(found.items[left - 1]);
    }
    free(found.items);
    text_list_clear(&filter->names);
    subnet_unref(filter->subnet);
    audit_view_free(filter->view);
    free(filter);
    return json_pack("{so sb}", "entries", entries, "more", found.count > limit);
}

/* Asking for a scheduler's command by name shows it, without `routine`. */
static bool take_command(struct filter *filter, const char *typed)
{
    bool is_known = !typed;

    text_copy(filter->command, sizeof(filter->command), typed ? typed : "");
    for (char *space = filter->command; (space = strchr(space, ' '));)
        *space = '-';
    for (size_t i = 0; typed && i < command_count; i++)
        if (is_command(commands[i].name, filter->command)) {
            is_known = true;
            filter->with_jobs |= (commands[i].flags & COMMAND_ROUTINE) != 0;
        }
    return is_known;
}

void serve_audit(void *context, struct call *call, json_t *arguments)
{
    const struct history_sources *sources = context;
    struct filter filter = {.person = string_at(arguments, "person"),
                            .result = string_at(arguments, "result"),
                            .text = string_at(arguments, "text"),
                            .node = string_at(arguments, "node"),
                            .with_jobs = flag_at(arguments, "routine")};

    if (!take_command(&filter, string_at(arguments, "command"))) {
        call_fail(call, OUTCOME_INVALID, "smd has no command '%s'", filter.command);
    } else if (number_at(arguments, "limit") > HIGHEST_LIMIT) {
        call_fail(call, OUTCOME_INVALID, "'limit' must be at most %d", HIGHEST_LIMIT);
    } else {
        filter.view = audit_view_take(sources->replica, filter.with_jobs);
        filter.subnet = history_subnet(sources);
        call_answer_on_worker(call, build_audit, xmemdup(&filter, sizeof(filter)));
    }
}
