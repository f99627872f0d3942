/* The replica holds bytes under keys. This gives them their types, from the table in records.def,
 * so that no reader or writer names a key's text, its message or whether it is stored. */
#pragma once

#include <inttypes.h>

#include "fabric/topology.h"
#include "sync/replica.h"

enum record_type {
#define RECORD(name, ...) RECORD_##name,
#include "smd/state/records.def"
#undef RECORD
    RECORD_TYPES
};

enum record_keeping { RECORD_MIRRORED, RECORD_STORED, RECORD_VITAL, RECORD_BULKY };

struct record_row {
    const char *key;
    const ProtobufCMessageDescriptor *message;
    enum record_keeping keeping;
};

extern const struct record_row record_rows[RECORD_TYPES];

/* RECORD_TYPES for a key that this release does not know. */
enum record_type record_type_of(const char *key);

struct record_key {
    enum record_type type;
    char text[160];
};

/* The key of the only record of its type; of the one about a GUID or a number; of any other. */
struct record_key record_only(enum record_type type);
struct record_key record_key(enum record_type type, uint64_t guid);
struct record_key record_named(enum record_type type, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* What was given to record_key. */
uint64_t record_key_guid(const char *key);

/* NULL if absent. Borrowed, until the records next change. */
const struct blob *record_packed(const struct replica *replica, struct record_key key);
bool records_exist(const struct replica *replica, enum record_type type);
/* These give NULL for what is absent or malformed. Release the message with message_free. */
void *record_read(const struct replica *replica, struct record_key key);
void *record_unpack(enum record_type type, const struct blob *packed);

/* In no set order. The message is freed when the visitor returns. It may delete the record that it
 * is given, with replica_delete, and no other. */
typedef void message_visitor(void *context, const char *key, const void *message);
void record_each(const struct replica *replica, enum record_type type, message_visitor *visit,
                 void *context);
/* The same, without the cost of unpacking. */
void record_each_packed(const struct replica *replica, enum record_type type, record_visitor *visit,
                        void *context);
/* As replica_watch. */
void record_watch(struct replica *replica, enum record_type type, record_visitor *changed,
                  void *context);

/* Only the master's writes count, except under "local/". A NULL message deletes. Returns whether
 * anything changed. */
bool record_put(struct replica *replica, struct record_key key, const ProtobufCMessage *message);
/* Adds that write to `changes`, for replica_write. It may run on a worker. */
void record_prepare(struct batch *changes, struct record_key key, const ProtobufCMessage *message);
void record_delete(struct replica *replica, struct record_key key);
void records_delete_all(struct replica *replica, enum record_type type);
/* Deletes those whose GUID is that of no node in `topology`. */
void records_of_absent_nodes_drop(struct replica *replica, enum record_type type,
                                  const struct topology *topology);
