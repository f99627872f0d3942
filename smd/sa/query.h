/* One request being answered: what it asks, how records are matched against that, and the reply
 * that collects them. Private to sa/. */
#pragma once

#include <infiniband/umad_sa.h>

#include "fabric/groups.h"
#include "smd/mad/port.h"
#include "smd/sa/view.h"

enum { SA_HEADER_SIZE = offsetof(struct umad_sa_packet, data), LARGEST_RECORD = 176 };

#define COMPONENT(number) ((uint64_t)1 << (number))

struct sa;
struct sa_query;

/* Returns an SA status. */
typedef unsigned sa_method(struct sa_query *query);

struct sa_attribute {
    uint16_t id, stride;
    /* The record's fields, as their widths in bits, one for each bit of the component mask. A
     * width of 0 ends them. */
    const uint16_t *components;
    sa_method *find; /* Get and GetTable */
    sa_method *set, *remove, *find_many;
    /* Optional: whether `find` has much to look through, and can do so on a worker. */
    bool (*is_wide)(const struct sa_query *query);
};

struct sa_query {
    struct sa *sa; /* NULL on a worker */
    const struct sa_view *view;
    const struct sa_attribute *attribute;
    const struct umad_sa_packet *request;
    const ib_mad_addr_t *address;
    const struct port *requester;
    bool trusted;
    uint64_t mask;
    const uint8_t *asked; /* the request's record, at least UMAD_LEN_SA_DATA long */
    size_t asked_size;

    uint8_t *reply; /* room for a header, and then the records; owned */
    size_t count, room, limit;
    bool overflowed;
};

/* The bits in which a record must equal the request's. */
struct sa_filter {
    uint8_t bits[LARGEST_RECORD];
};

/* `ignored` names the components that the caller deals with itself. */
struct sa_filter query_filter(const struct sa_query *query, uint64_t ignored);
bool query_matches(const struct sa_query *query, const struct sa_filter *filter,
                   const void *record);
/* Both copy a whole stride. Past the limit they set `overflowed`. */
void query_add(struct sa_query *query, const void *record);
void query_offer(struct sa_query *query, const struct sa_filter *filter, const void *record);

/* Fills in the reply's header, and returns how many bytes to send. */
size_t query_finish(struct sa_query *query, uint16_t mad_status);

static inline bool query_has(const struct sa_query *query, uint64_t components)
{
    return (query->mask & components) == components;
}

/* The end port that has this GID, as its own or, on the loop, as an alias. NULL if none has. */
const struct port *query_find_gid(const struct sa_query *query, struct gid gid);

/* Big-endian fields at any alignment. */
static inline uint16_t read16(const uint8_t *at)
{
    return (uint16_t)(at[0] << 8 | at[1]);
}

static inline void write16(uint8_t *at, unsigned value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
}

static inline uint64_t read64(const uint8_t *at)
{
    uint64_t value;

    memcpy(&value, at, sizeof(value));
    return be64toh(value);
}

static inline void write64(uint8_t *at, uint64_t value)
{
    value = htobe64(value);
    memcpy(at, &value, sizeof(value));
}
