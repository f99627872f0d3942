#include "smd/state/records.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

#define RECORD(name, key, message, keeping)                                                        \
    extern const ProtobufCMessageDescriptor message##__descriptor;
#include "smd/state/records.def"
#undef RECORD

const struct record_row record_rows[RECORD_TYPES] = {
#define RECORD(name, key, message, keeping) {key, &message##__descriptor, keeping},
#include "smd/state/records.def"
#undef RECORD
};

enum record_type record_type_of(const char *key)
{
    enum record_type type = 0;

    while (type < RECORD_TYPES && !key_matches(key, record_rows[type].key))
        type++;
    return type;
}

struct record_key record_named(enum record_type type, const char *format, ...)
{
    struct record_key key = {type};
    size_t start = (size_t)(stpcpy(key.text, record_rows[type].key) - key.text);
    va_list arguments;

    va_start(arguments, format);
    size_t length =
        (size_t)vsnprintf(key.text + start, sizeof(key.text) - start, format, arguments);
    va_end(arguments);
    assert(start + length < sizeof(key.text));
    return key;
}

struct record_key record_only(enum record_type type)
{
    struct record_key key = {type};

    stpcpy(key.text, record_rows[type].key);
    return key;
}

/* Without printf, which would cost several times as much as finding the record. */
struct record_key record_key(enum record_type type, uint64_t guid)
{
    struct record_key key = {type};
    char *digit = stpcpy(key.text, record_rows[type].key);

    for (int shift = 60; shift >= 0; shift -= 4)
        *digit++ = "0123456789abcdef"[guid >> shift & 0xf];
    return key;
}

uint64_t record_key_guid(const char *key)
{
    const char *slash = strchr(key, '/');

    return slash ? strtoull(slash + 1, NULL, 16) : 0;
}

const struct blob *record_packed(const struct replica *replica, struct record_key key)
{
    return replica_get(replica, key.text);
}

bool records_exist(const struct replica *replica, enum record_type type)
{
    return replica_has_any(replica, record_rows[type].key);
}

void *record_unpack(enum record_type type, const struct blob *packed)
{
    return message_unpack(record_rows[type].message, packed);
}

void *record_read(const struct replica *replica, struct record_key key)
{
    return record_unpack(key.type, record_packed(replica, key));
}

void record_each_packed(const struct replica *replica, enum record_type type, record_visitor *visit,
                        void *context)
{
    replica_each(replica, record_rows[type].key, visit, context);
}

struct unpacking {
    enum record_type type;
    message_visitor *visit;
    void *context;
};

static void visit_unpacked(void *context, const char *key, const struct blob *value)
{
    const struct unpacking *unpacking = context;
    void *message = record_unpack(unpacking->type, value);

    if (message)
        unpacking->visit(unpacking->context, key, message);
    message_free(message);
}

void record_each(const struct replica *replica, enum record_type type, message_visitor *visit,
                 void *context)
{
    record_each_packed(replica, type, visit_unpacked, &(struct unpacking){type, visit, context});
}

void record_watch(struct replica *replica, enum record_type type, record_visitor *changed,
                  void *context)
{
    replica_watch(replica, record_rows[type].key, changed, context);
}

bool record_put(struct replica *replica, struct record_key key, const ProtobufCMessage *message)
{
    const struct record_row *row = &record_rows[key.type];

    assert(!message || message->descriptor == row->message);
    return replica_put(replica, key.text, message,
                       row->keeping == RECORD_MIRRORED ? MIRRORED : STORED);
}

void record_prepare(struct batch *changes, struct record_key key, const ProtobufCMessage *message)
{
    const struct record_row *row = &record_rows[key.type];
    struct blob *packed = message ? message_pack(message) : NULL;

    assert(!message || message->descriptor == row->message);
    batch_add(changes, key.text, packed, message && row->keeping != RECORD_MIRRORED);
    blob_unref(packed);
}

void record_delete(struct replica *replica, struct record_key key)
{
    replica_delete(replica, key.text);
}

static void delete_one(void *replica, const char *key, const struct blob *value)
{
    replica_delete(replica, key);
}

void records_delete_all(struct replica *replica, enum record_type type)
{
    record_each_packed(replica, type, delete_one, replica);
}

struct pruning {
    struct replica *replica;
    const struct topology *topology;
};

static void drop_if_absent(void *context, const char *key, const struct blob *value)
{
    const struct pruning *pruning = context;

    if (!topology_find_node(pruning->topology, record_key_guid(key)))
        replica_delete(pruning->replica, key);
}

void records_of_absent_nodes_drop(struct replica *replica, enum record_type type,
                                  const struct topology *topology)
{
    record_each_packed(replica, type, drop_if_absent, &(struct pruning){replica, topology});
}
