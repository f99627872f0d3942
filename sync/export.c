/* Gathers the stored records for a backup, a piece in each turn of the loop. */
#include <utlist.h>

#include "sync/internal.h"

enum { PIECE_BYTES = 192 << 10 };

struct export
{
    struct replica *replica;
    export_callback *done;
    void *context;
    struct records_view *view; /* NULL until it has begun */
    struct batch *records;
    struct timer turn;
    struct export *prev, *next;
};

static void begin(struct export *export)
{
    struct blob *epoch = (struct blob *)replica_get(export->replica, EPOCH_KEY);

    export->view = records_view_open(&export->replica->records);
    export->records = batch_new();
    /* So that a restored member is known to have newer state than an empty one. */
    if (epoch)
        batch_add(export->records, EPOCH_KEY, epoch, true);
}

/* Returns whether any are left. */
static bool read_piece(struct export *export)
{
    struct batch *piece = batch_new();

    if (!export->view)
        begin(export);
    bool has_more = records_view_read(export->view, piece, PIECE_BYTES);
    EACH(record, piece->changes)
        if (record->stored)
            batch_add(export->records, record->key, record->value, true);
    batch_unref(piece);
    return has_more;
}

static void end(struct replica *replica, struct export *export)
{
    DL_DELETE(replica->exports, export);
    timer_stop(&export->turn);
    records_view_close(export->view);
    export->done(export->context, export->records);
    free(export);
}

static void take_turn(void *context)
{
    struct export *export = context;

    if (read_piece(export))
        timer_start(&export->turn, 0);
    else
        end(export->replica, export);
}

void replica_export(struct replica *replica, export_callback *done, void *context)
{
    struct export *export = NEW(struct export);

    *export = (struct export){replica, done, context};
    DL_APPEND(replica->exports, export);
    timer_init(&export->turn, replica->loop, take_turn, export);
    timer_start(&export->turn, 0);
}

static void release(void *records)
{
    batch_unref(records);
}

static void do_nothing(void *context)
{
}

void exports_rewind(struct replica *replica)
{
    struct export *export;

    DL_FOREACH(replica->exports, export) {
        records_view_close(export->view);
        loop_offload(replica->loop, release, do_nothing, export->records);
        export->view = NULL;
        export->records = NULL;
    }
}

void exports_finish(struct replica *replica)
{
    while (replica->exports)
        if (!read_piece(replica->exports))
            end(replica, replica->exports);
}
