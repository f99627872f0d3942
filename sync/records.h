/* Values under keys, and batches of changes to them. Values are opaque here. */
#pragma once

#include <uthash.h>

#include "base/alloc.h"
#include "base/framing.h"

/* The records that sync/ itself writes; proto/sync.proto describes the last two. */
#define EPOCH_KEY "local/epoch"
#define DAMAGE_KEY "damage"
#define SET_ASIDE_KEY "local/set-aside"

struct stamp {
    uint64_t epoch, leader, sequence, began;
};

bool stamp_equal(struct stamp a, struct stamp b);

/* A pattern is a whole key or, if it ends in a slash, the start of many. */
bool key_matches(const char *key, const char *pattern);

struct change {
    char *key;
    struct blob *value; /* NULL deletes */
    bool stored;
};

/* Reference-counted on the loop's thread, and unchanged once shared. It owns its changes. */
struct batch {
    unsigned references;
    struct stamp after, stamp;
    uint64_t made_at;
    size_t size;
    VECTOR(struct change) changes;
};

struct batch *batch_new(void);
struct batch *batch_ref(struct batch *batch);
void batch_unref(struct batch *batch);
/* Copies the key, and takes a reference of its own to the value. */
void batch_add(struct batch *batch, const char *key, struct blob *value, bool stored);
/* Adds a stored record. */
void batch_add_message(struct batch *batch, const char *key, const ProtobufCMessage *value);

struct record {
    struct blob *value;
    bool stored;
    uint64_t added_at, written_at, kept_at; /* by the clock of its `records` */
    struct record *prev, *next;             /* in its family */
    UT_hash_handle hh;
    char key[];
};

/* The records whose keys are alike up to the first slash. There are only a few. */
struct family {
    char *name;
    struct record *first;
};

/* Empty when zeroed. */
struct records {
    struct record *head;
    VECTOR(struct family) families;
    uint64_t clock; /* counts what is done to them */
    struct records_view *views;
};

const struct record *records_find(const struct records *records, const char *key);
/* The first of those whose keys share the part of `key` before its first slash, or NULL. */
const struct record *records_family(const struct records *records, const char *key);
/* Takes a reference of its own to the value. Returns whether anything changed. */
bool records_apply(struct records *records, const struct change *change);
/* The same, and says whether the key had a record that was stored. */
bool records_apply_over(struct records *records, const struct change *change, bool *was_stored);
/* No view may be open. */
void records_clear(struct records *records);

/* Every record, as one batch that the caller owns. */
struct batch *records_snapshot(const struct records *records);

/* The records as they were at one moment, read a piece at a time while they go on changing. Opening
 * one copies nothing. */
struct records_view *records_view_open(struct records *records);
/* Adds records to `into` until it has grown by about `bytes`. False once none is left. */
bool records_view_read(struct records_view *view, struct batch *into, size_t bytes);
/* Accepts NULL. */
void records_view_close(struct records_view *view);

/* These find the records that a list lacks, without a look at those that it has. Keep each key of
 * the list; the rest are those that were not kept after the clock read `since`. */
const struct record *records_keep(struct records *records, const char *key);
void records_each_not_kept(const struct records *records, uint64_t since,
                           void (*visit)(void *context, const struct record *record),
                           void *context);
