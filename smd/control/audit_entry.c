/* Makes a call's entry in the audit trail. Its row in the table of commands says whether it has
 * one, and which arguments are secret. */
#include <sys/param.h>

#include "base/text.h"
#include "fabric/hosts.h"
#include "smd/control/call.h"
#include "smd/control/history.h"

enum { ROOM = 16 << 10, ROOM_OF_A_REFUSAL = 512, LONGEST_ERROR = 300, MOST_TOUCHED = 1024 };

struct audited {
    uint64_t number;
    json_t *arguments;
    json_t *touched; /* a set: the names are its keys */
};

static const struct history_sources *sources_of(const struct call *call)
{
    return call->control->contexts[PART_HISTORY];
}

/* An administrator's command that only reads gives out keys or users. smd's own notes in the events
 * tell of commands that have their entries. */
static bool is_worth_an_entry(const struct call *call)
{
    const struct command *command = call->binding->command;

    if (call->caller.front == FRONT_SMD && strcmp(command->name, "annotate") == 0)
        return false;
    return command->flags & COMMAND_CHANGES || command->role == ROLE_ADMINISTRATOR;
}

static json_t *shortened_text(const char *text, ptrdiff_t *room)
{
    size_t length = strnlen(text, (size_t)MAX(*room, 32));
    char *kept = xasprintf("%.*s%s", (int)length, text, text[length] ? "..." : "");
    json_t *value = json_printable(kept);

    *room -= (ptrdiff_t)length + 3;
    free(kept);
    return value;
}

static json_t *shortened_item(json_t *value, ptrdiff_t *room)
{
    if (json_is_string(value))
        return shortened_text(json_string_value(value), room);
    *room -= 16;
    return json_is_array(value) || json_is_object(value) ? json_string("...") : json_copy(value);
}

static json_t *shortened(json_t *value, ptrdiff_t *room)
{
    if (!json_is_array(value))
        return shortened_item(value, room);
    json_t *list = json_array();
    size_t count = 0;
    while (count < json_array_size(value) && *room > 0)
        json_array_append_new(list, shortened_item(json_array_get(value, count++), room));
    if (count < json_array_size(value))
        json_array_append_new(list, json_sprintf("(%zu more)", json_array_size(value) - count));
    return list;
}

/* A name that the row lacks is left out, since it may be a secret's, mistyped. */
static json_t *arguments_to_record(const struct call *call, ptrdiff_t room)
{
    json_t *recorded = json_object();

    EACH_ARGUMENT(argument, call->binding->command) {
        json_t *value = json_object_get(call->arguments, argument->name);

        if (value && !json_is_null(value))
            json_object_set_new(recorded, argument->name,
                                argument->is_secret ? json_string("(secret)")
                                                    : shortened(value, &room));
    }
    return recorded;
}

static void touch(struct audited *audited, const char *name)
{
    if (name && name[0] && json_object_size(audited->touched) < MOST_TOUCHED)
        json_object_set_new(audited->touched, name, json_null());
}

/* Months later a GUID may be in another host, or in none. */
static void touch_owner_of_guid(struct audited *audited, const struct subnet *subnet, json_t *value)
{
    struct label name;
    uint64_t guid;

    if (json_string_length(value) < 8 || !text_to_guid(json_string_value(value), &guid))
        return;
    const struct port *port = subnet_find_end(subnet, guid);
    if (!port)
        return;
    const struct node *node = port_node(subnet->topology, port);
    if (!node_host_name(node, &name))
        name = node_label(node);
    touch(audited, name.text);
}

static struct audited *audited_new(const struct call *call, ptrdiff_t room)
{
    const struct subnet *subnet = state_subnet(sources_of(call)->state);
    struct audited *audited = NEW(struct audited);
    const char *name;
    json_t *value, *item;
    size_t index;

    *audited = (struct audited){audit_next_number(sources_of(call)->audit),
                                arguments_to_record(call, room), json_object()};
    if (!subnet)
        return audited;
    json_object_foreach(audited->arguments, name, value) {
        touch_owner_of_guid(audited, subnet, value);
        json_array_foreach(value, index, item)
            touch_owner_of_guid(audited, subnet, item);
    }
    return audited;
}

/* What any reader can ask for, such as signing in, can flood the trail as refusals can. */
static Smd__AuditEntry__Section section_of(const struct call *call, Smd__AuditEntry__Result result)
{
    const struct command *command = call->binding->command;

    if (result == SMD__AUDIT_ENTRY__RESULT__REFUSED || command->role == ROLE_READER)
        return call->caller.role && call->caller.person[0] ? SMD__AUDIT_ENTRY__SECTION__REFUSALS
                                                           : SMD__AUDIT_ENTRY__SECTION__STRANGERS;
    if (command->flags & COMMAND_ROUTINE)
        return SMD__AUDIT_ENTRY__SECTION__JOBS;
    return command->role == ROLE_TENANT ? SMD__AUDIT_ENTRY__SECTION__PARTITIONS
                                        : SMD__AUDIT_ENTRY__SECTION__CHANGES;
}

static void record(const struct call *call, Smd__AuditEntry__Result result, const char *error)
{
    const struct history_sources *sources = sources_of(call);
    Smd__AuditEntry entry = SMD__AUDIT_ENTRY__INIT;
    const char *name;
    json_t *unused;

    entry.number = call->audited->number;
    entry.section = section_of(call, result);
    entry.member = (char *)sources->member_name;
    entry.person = (char *)call->caller.person;
    entry.address = (char *)call->caller.address;
    entry.token = (char *)call->caller.token;
    entry.role = (char *)role_names[call->caller.role];
    entry.front = call->caller.front;
    entry.command = (char *)call->binding->command->name;
    entry.arguments = json_dumps(call->audited->arguments, JSON_COMPACT);
    entry.touched = NEW_ARRAY(char *, json_object_size(call->audited->touched) + 1);
    json_object_foreach(call->audited->touched, name, unused)
        entry.touched[entry.n_touched++] = (char *)name;
    entry.result = result;
    entry.error = (char *)error;
    (result == SMD__AUDIT_ENTRY__RESULT__UNFINISHED ? audit_begin : audit_finish)(sources->audit,
                                                                                  &entry);
    free(entry.touched);
    free(entry.arguments);
}

void call_audit_start(struct call *call)
{
    if (call->needs_no_entry || !is_worth_an_entry(call))
        return;
    call->audited = audited_new(call, ROOM);
    if (replica_leads(call->control->replica) && call->binding->command->role != ROLE_READER)
        record(call, SMD__AUDIT_ENTRY__RESULT__UNFINISHED, "");
}

/* These members of a result say what the arguments turned out to mean. No other is recorded, since
 * a result may hold a key or a token. */
void call_audit_result(struct call *call, json_t *result)
{
    static const char *const names[] = {"name", "pkey", "old", "new", "master"};

    for (size_t i = 0; call->audited && i < COUNT_OF(names); i++)
        touch(call->audited, string_at(result, names[i]));
}

static bool has_secret(const struct call *call)
{
    EACH_ARGUMENT(argument, call->binding->command)
        if (argument->is_secret && json_object_get(call->arguments, argument->name))
            return true;
    return false;
}

void call_audit_end(struct call *call, enum outcome outcome, const char *why)
{
    bool is_refused = outcome == OUTCOME_FORBIDDEN || !call->has_started;
    char error[LONGEST_ERROR];

    if (call->needs_no_entry || !call->binding ||
        (outcome != OUTCOME_FORBIDDEN && !is_worth_an_entry(call)))
        return;
    if (!call->audited)
        call->audited = audited_new(call, ROOM_OF_A_REFUSAL);
    text_copy(error, sizeof(error),
              outcome != OUTCOME_OK && call->has_started && has_secret(call)
                  ? "the reason is not kept, since it may quote a secret"
                  : why);
    record(call,
           is_refused              ? SMD__AUDIT_ENTRY__RESULT__REFUSED
           : outcome == OUTCOME_OK ? SMD__AUDIT_ENTRY__RESULT__OK
                                   : SMD__AUDIT_ENTRY__RESULT__FAILED,
           error);
    call->needs_no_entry = true;
}

void audited_free(struct audited *audited)
{
    if (!audited)
        return;
    json_decref(audited->arguments);
    json_decref(audited->touched);
    free(audited);
}
