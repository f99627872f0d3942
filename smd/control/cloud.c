/* A cloud's networks and ports, which it knows by IDs of its own. Each command is made of the
 * partition commands, run as its caller, so that a tenant's limits hold here too. A record changes
 * only after the partition has, so a call that is cut short is finished by asking again. */
#include "base/framing.h"
#include "fabric/pkeys.h"
#include "smd/control/users.h"

/* What an object stands for: a partition or, with a GUID, one of its members. */
struct place {
    uint16_t pkey; /* 0 for none */
    uint64_t guid;
};

struct move {
    struct replica *replica;
    struct call *call;
    enum record_type type;
    const char *id;
    struct place from, to;
    bool changed;
};

static struct place place_of(const struct replica *replica, enum record_type type, const char *id)
{
    Smd__CloudObject *object = record_read(replica, record_named(type, "%s", id));
    struct place place = {object ? (uint16_t)object->pkey : 0, object ? object->guid : 0};

    message_free(object);
    return place;
}

static struct record_key holder_key(struct place place)
{
    return record_named(RECORD_CLOUD_HOLDER, "%04x/%016" PRIx64, place.pkey, place.guid);
}

static bool has_place(const struct move *move, struct place place)
{
    return move->type == RECORD_CLOUD_PORT ? place.guid : place.pkey;
}

/* A cloud may give a key or a GUID to a new object before it tells of the old one's end. */
static bool must_leave(const struct move *move)
{
    Smd__CloudObject *holder = record_read(move->replica, holder_key(move->from));
    bool holds = holder && strcmp(holder->id, move->id) == 0;

    message_free(holder);
    return holds && has_place(move, move->from) &&
           (move->from.pkey != move->to.pkey || move->from.guid != move->to.guid);
}

/* Ends the call unless the step has succeeded. */
static bool goes_on(struct move *move, enum outcome outcome, json_t *result, const char *error)
{
    move->changed |= flag_at(result, "changed");
    if (outcome == OUTCOME_OK && call_control(move->call))
        return true;
    call_fail(move->call, outcome, "%s", error ? error : "smd is stopping");
    free(move);
    return false;
}

static void on_entered(void *context, enum outcome outcome, json_t *result, const char *error)
{
    struct move *move = context;
    Smd__CloudObject object = SMD__CLOUD_OBJECT__INIT;

    if (!goes_on(move, outcome, result, error))
        return;
    object.id = (char *)move->id;
    object.pkey = move->to.pkey;
    object.guid = move->to.guid;
    if (must_leave(move))
        record_delete(move->replica, holder_key(move->from));
    if (has_place(move, move->to))
        record_put(move->replica, holder_key(move->to), &object.base);
    move->changed |= record_put(move->replica, record_named(move->type, "%s", move->id),
                                move->to.pkey ? &object.base : NULL);
    call_succeed(move->call, json_pack("{ss sb}", "id", move->id, "changed", move->changed));
    free(move);
}

/* It takes the arguments over. */
static void edit(struct move *move, const char *command, uint16_t pkey, json_t *arguments,
                 call_finished *then)
{
    json_object_set_new(arguments, "pkey", json_hex(pkey));
    call_run_another(move->call, command, arguments, then, move);
    json_decref(arguments);
}

/* It changes nothing, and fails if the key is another tenant's. */
static void check_key(struct move *move, uint16_t pkey, call_finished *then)
{
    edit(move, "partition-remove", pkey, json_pack("{sb sb}", "missing_ok", true, "dry_run", true),
         then);
}

static void on_left(void *context, enum outcome outcome, json_t *result, const char *error)
{
    struct move *move = context;
    struct place to = move->to;

    if (!goes_on(move, outcome, result, error))
        return;
    if (!to.pkey)
        on_entered(move, OUTCOME_OK, NULL, NULL);
    else if (!has_place(move, to))
        check_key(move, to.pkey, on_entered);
    else if (move->type == RECORD_CLOUD_NETWORK)
        edit(move, "partition-add", to.pkey, json_pack("{sb sb}", "create", true, "ipoib", true),
             on_entered);
    else
        edit(move, "partition-add", to.pkey,
             json_pack("{s[o] sb}", "members", json_guid(to.guid), "index0", true), on_entered);
}

static void start_move(struct replica *replica, struct call *call, enum record_type type,
                       const char *id, struct place to)
{
    struct error error;

    if (!user_name_check(id, &error)) {
        call_fail(call, OUTCOME_INVALID, "'id' must be a UUID, or the like: %s", error.text);
        return;
    }
    struct move *move = NEW(struct move);
    *move = (struct move){replica, call, type, id, place_of(replica, type, id), to};
    struct place from = move->from;
    if (!from.pkey)
        on_left(move, OUTCOME_OK, NULL, NULL);
    else if (!must_leave(move))
        check_key(move, from.pkey, on_left);
    else if (type == RECORD_CLOUD_NETWORK)
        edit(move, "partition-delete", from.pkey, json_pack("{sb}", "missing_ok", true), on_left);
    else
        edit(move, "partition-remove", from.pkey,
             json_pack("{s[o] sb}", "members", json_guid(from.guid), "missing_ok", true), on_left);
}

/* Its ports would stay behind in a partition that had gone, so a network keeps its key. */
void serve_cloud_network(void *replica, struct call *call, json_t *arguments)
{
    const char *id = text_at(arguments, "id");
    uint16_t old = user_name_check(id, &(struct error){0})
                       ? place_of(replica, RECORD_CLOUD_NETWORK, id).pkey
                       : 0;
    uint64_t pkey;

    if (!text_to_number(text_at(arguments, "pkey"), &pkey) || !pkey || pkey >= PKEY_DEFAULT)
        call_fail(call, OUTCOME_INVALID, "a network's P_Key is from 0x1 to 0x7ffe");
    else if (old && old != pkey)
        call_fail(call, OUTCOME_INVALID, "that network has the P_Key 0x%04x, and keeps it", old);
    else
        start_move(replica, call, RECORD_CLOUD_NETWORK, id, (struct place){(uint16_t)pkey});
}

void serve_cloud_network_delete(void *replica, struct call *call, json_t *arguments)
{
    start_move(replica, call, RECORD_CLOUD_NETWORK, text_at(arguments, "id"), (struct place){0});
}

void serve_cloud_port(void *replica, struct call *call, json_t *arguments)
{
    const char *network = text_at(arguments, "network"), *guid = string_at(arguments, "guid");
    struct place to = {0};

    if (user_name_check(network, &(struct error){0}))
        to = place_of(replica, RECORD_CLOUD_NETWORK, network);
    if (!to.pkey)
        call_fail(call, OUTCOME_INVALID, "smd has not been told of the network '%.64s'", network);
    else if (guid && (!text_to_guid(guid, &to.guid) || !to.guid))
        call_fail(call, OUTCOME_INVALID, "'guid' must be a port's GUID");
    else
        start_move(replica, call, RECORD_CLOUD_PORT, text_at(arguments, "id"), to);
}

void serve_cloud_port_delete(void *replica, struct call *call, json_t *arguments)
{
    start_move(replica, call, RECORD_CLOUD_PORT, text_at(arguments, "id"), (struct place){0});
}
