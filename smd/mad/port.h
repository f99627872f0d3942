/* The InfiniBand port, as the rest of smd sees it. The daemon backs it with libibumad
 * (umad_port.h); tests back it with a model. All of it belongs to the loop's thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <infiniband/umad.h>
#include <infiniband/umad_types.h>

#include "smd/mad/outstanding.h"

enum { MAD_SIZE = 256, PERMISSIVE_LID = 0xffff };

/* Borrowed for the length of a handler's call. */
struct mad {
    ib_mad_addr_t address; /* reply with this very block */
    int error;             /* nonzero for a MAD of ours that came back unanswered */
    size_t size;
    const void *bytes; /* aligned, and zero-padded to at least MAD_SIZE */
};

static inline bool mad_is_response(const struct umad_hdr *header)
{
    return header->method & UMAD_METHOD_RESP_MASK || header->method == UMAD_METHOD_TRAP_REPRESS;
}

enum mad_kind { MAD_SMP_REPLY, MAD_SMP_REQUEST, MAD_SA, MAD_PERFORMANCE, MAD_KINDS };

typedef void mad_handler(void *context, const struct mad *mad);

struct mad_port;

struct mad_port_ops {
    /* A request gets its answer only while `timeout_ms` lasts; a response takes 0. */
    bool (*send)(struct mad_port *port, const ib_mad_addr_t *to, const void *bytes, size_t size,
                 unsigned timeout_ms, unsigned retries);
    /* Raises IsSM, afresh if it is raised already, or lowers it. */
    bool (*claim)(struct mad_port *port, bool is_sm);
};

struct mad_port {
    const struct mad_port_ops *ops;
    uint64_t guid;
    uint64_t dropped; /* MADs that were too large, or found the queue full */
    struct {
        mad_handler *handle;
        void *context;
    } listeners[MAD_KINDS];
    struct outstanding sa_requests; /* Reports and queries share one agent; targets are LIDs */
};

/* A NULL handler stops listening. */
void mad_port_listen(struct mad_port *port, enum mad_kind kind, mad_handler *handle, void *context);
/* For backends. */
void mad_port_deliver(struct mad_port *port, const struct mad *mad);

static inline bool mad_port_send(struct mad_port *port, const ib_mad_addr_t *to, const void *bytes,
                                 size_t size, unsigned timeout_ms, unsigned retries)
{
    return port->ops->send(port, to, bytes, size, timeout_ms, retries);
}

/* Whether the kernel would send another SA request at once. */
bool mad_port_has_sa_room(struct mad_port *port, millis now);
/* Sends a request of the SA class, once. Without room it is not sent, as if it had been lost. */
void mad_port_send_sa_request(struct mad_port *port, const ib_mad_addr_t *to, const void *bytes,
                              millis now, unsigned timeout_ms);
