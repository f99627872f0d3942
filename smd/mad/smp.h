/* Sends directed-route SMPs and matches their replies: many in flight, few to any one node, with
 * deadlines and retries of its own. Congestion control's MADs share all that. Every Set passes the
 * write fence as it is sent. */
#pragma once

#include <infiniband/umad_sm.h>

#include "base/loop.h"
#include "fabric/directed.h"
#include "smd/config/settings.h"
#include "smd/mad/port.h"

enum smp_flag {
    SMP_URGENT =
        1,        /* the election's: it skips the windows and the fence, and has room of its own */
    SMP_ONCE = 2, /* no retries */
    SMP_PATIENT = 4, /* twice the tries, where giving up wrongly would be costly */
};

struct smp_reply;
typedef void smp_callback(void *context, const struct smp_reply *reply);

struct smp_query {
    uint8_t method, flags;
    uint16_t attribute;
    uint32_t modifier;
    uint64_t node; /* whose window it counts in: the node's GUID, where that is known */
    struct dr_path path;
    uint8_t data[UMAD_LEN_SMP_DATA];
    /* For an attribute of fabric/congestion.h, in place of `path` and `data`. */
    struct {
        ib_mad_addr_t to;
        const void *payload; /* borrowed until the query is done or cancelled; NULL for a Get */
        size_t size;
    } congestion;
    smp_callback *done;
    void *context;
    uint32_t item, detail; /* the caller's own */
    unsigned timeout_ms;   /* of each try, where the attribute needs longer than the setting */
};

enum smp_outcome { SMP_OK, SMP_REFUSED, SMP_UNANSWERED };

/* Borrowed for the length of the callback. An unanswered Set may still have been applied. */
struct smp_reply {
    const struct smp_query *query;
    enum smp_outcome outcome;
    uint16_t status;
    const uint8_t *data;
    millis sent_at;
};

struct smp_counts {
    uint64_t gets, sets, timeouts;
};

struct smps;

/* Borrows all three. */
struct smps *smps_new(struct loop *loop, struct mad_port *port, const struct settings *settings);
void smps_free(struct smps *smps);

/* Copies the query. `done` is called once, and never from inside this call. The exception is a poll
 * (SMP_URGENT and SMP_ONCE) whose like still waits for room in the kernel: that one serves both. */
void smp_send(struct smps *smps, const struct smp_query *query);
/* Drops every query with that context, without calling back. */
void smps_cancel(struct smps *smps, const void *context);

/* While `may_write` is false, Sets wait. Call smps_resume when it may have become true. */
void smps_set_fence(struct smps *smps, bool (*may_write)(void *context), void *context);
void smps_resume(struct smps *smps);

/* The M_Keys that nodes may have, the likeliest first. A node that is silent is tried with each. */
void smps_set_m_keys(struct smps *smps, const uint64_t *keys, size_t count, unsigned protection);
/* Every port has been given this key, so what was learned of them under another is forgotten. */
void smps_settle_m_key(struct smps *smps, uint64_t key);

/* From now on no Set is sent. Each is shown to `witness`, and then succeeds with its own data. */
typedef void smp_witness(void *context, const struct smp_query *query);
void smps_rehearse(struct smps *smps, smp_witness *witness, void *context);
bool smps_are_rehearsed(const struct smps *smps);

/* The nodes whose Set left after the fence had closed, because the process stalled in between.
 * Whoever has them read again empties the list. */
guid_list *smps_escaped(struct smps *smps);

struct smp_counts smps_counts(const struct smps *smps);

/* Fills in the header and the route of a directed-route request, but not its TID. */
void smp_compose(struct umad_smp *smp, const struct smp_query *query);
