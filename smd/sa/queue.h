/* A bounded queue of requests that takes requesters in turn. Private to sa/. */
#pragma once

#include "base/loop.h"
#include "smd/sa/sa.h"

enum { SA_QUEUE_LIMIT = 32768 };

struct sa_request {
    struct sa_request *next;
    ib_mad_addr_t address;
    millis received;
    size_t size;
    _Alignas(8) uint8_t bytes[]; /* at least MAD_SIZE */
};

/* One requester's share. */
struct sa_line {
    struct sa_requester requester;
    struct sa_request *first, *last;
    uint32_t waiting;
    uint16_t next; /* the line whose turn is after this one's */
};

/* Empty when zeroed. */
struct sa_queue {
    VECTOR(struct sa_line) lines; /* by LID; see sa_line_of */
    uint16_t first, last;         /* of the lines that have requests */
    size_t waiting;
};

/* Takes over the request. A requester may hold no more than the room that is left, so one that
 * floods never keeps another out. Returns false if the request was dropped for that. */
bool sa_queue_push(struct sa_queue *queue, uint16_t lid, struct sa_request *request);
/* Starts to load what a push to that line will read. */
static inline void sa_queue_prefetch(const struct sa_queue *queue, uint16_t lid)
{
    if (lid < queue->lines.count) {
        __builtin_prefetch(&queue->lines.items[lid].requester.requests);
        __builtin_prefetch(&queue->lines.items[lid].waiting);
    }
}
/* The caller frees the result, which is NULL if nothing waits. */
struct sa_request *sa_queue_pop(struct sa_queue *queue);
/* The requests that are next, as far as each has a requester of its own. Returns how many. */
size_t sa_queue_peek(const struct sa_queue *queue, const struct sa_request **requests, size_t most);
/* Drops the requests, and keeps the counts. */
void sa_queue_drain(struct sa_queue *queue);
void sa_queue_clear(struct sa_queue *queue);
