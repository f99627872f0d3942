/* What hosts have registered with SA: groups and their members, services, subscriptions and
 * aliases. Each is a stored record; this keeps an index over them. It enforces no rule of SA's.
 *
 * Only the master calls the functions that change something, and one that would change nothing
 * writes no record. Pointers that come from here are borrowed, until what they point at is changed
 * or the loop turns. */
#pragma once

#include "fabric/groups.h"
#include "smd/state/events.h"
#include "smd/state/state.h"

enum { SERVICE_SIZE = 176, SERVICE_IDENTITY_SIZE = 26, INFORM_INFO_SIZE = 36, GUIDS_PER_BLOCK = 8 };
#define PERMANENT_LEASE UINT32_MAX

struct group_member {
    uint64_t guid; /* the port's own, or one of its aliases */
    uint64_t port;
    uint8_t state;
    bool proxy;
};

struct group {
    struct group_parameters parameters;
    uint16_t mlid;
    bool preconfigured;
    size_t full_members;
    VECTOR(struct group_member) members; /* by `guid` */
    UT_hash_handle hh;
};

struct service {
    uint8_t record[SERVICE_SIZE];
    uint64_t port;
    millis written, expires;
    UT_hash_handle hh;
};

struct subscription {
    uint64_t port;
    uint16_t number;
    uint8_t info[INFORM_INFO_SIZE];
    uint32_t qpn;
    uint16_t pkey;
    uint8_t sl;
    bool trusted, has_grh;
    uint8_t gid[GID_SIZE];
};

struct alias {
    uint64_t guid, port;
    unsigned index;
    UT_hash_handle hh;
};

/* What one port has registered. */
struct holder {
    uint64_t port;
    size_t groups, services;
    VECTOR(struct subscription) subscriptions;
    VECTOR(struct alias *) aliases;
    UT_hash_handle hh;
};

/* Hash tables, which EACH_ENTRY walks. */
struct registrations {
    struct group *groups;
    struct service *services;
    struct holder *holders;
    struct alias *aliases;
    size_t subscriptions;
    uint64_t revision; /* never 0; it rises with each change to groups or their members */
    uint64_t writes;   /* rises with each change to anything */
};

/* The body may remove the entry that it is given, and no other. */
#define EACH_ENTRY(entry, table)                                                                   \
    for (__typeof__(*(table)) *entry = (table), *entry##_next;                                     \
         entry && (entry##_next = entry->hh.next, true); entry = entry##_next)

struct registry;

/* Borrows both. Watchers point at it: free the replica first. */
struct registry *registry_new(struct loop *loop, struct replica *replica);
void registry_free(struct registry *registry);

/* Brings the index up to date with the records, if a leader has changed them. */
const struct registrations *registry_read(struct registry *registry);

/* Told of this member's own changes. NULL stops that. */
struct registry_listener {
    void (*group)(void *context, const struct group *group, bool created);
    void (*tables)(void *context); /* the fabric's MFTs or GUID tables must follow */
    void *context;
};
void registry_listen(struct registry *registry, const struct registry_listener *listener);

/* NULL if absent. */
const struct group *registry_group(struct registry *registry, struct gid mgid);
const struct group_member *group_find_member(const struct group *group, uint64_t guid);
const struct service *registry_service(struct registry *registry, const uint8_t *identity);
const struct alias *registry_alias(struct registry *registry, uint64_t guid);
/* Empty, not NULL, for a port that has registered nothing. */
const struct holder *registry_holder(struct registry *registry, uint64_t port);

/* An MLID for a new group, among the first `capacity`; 0 if none is free. Solicited-node groups of
 * one partition share up to `shared` MLIDs. 0xC000 is kept for the default broadcast group. */
uint16_t registry_choose_mlid(struct registry *registry, const struct group_parameters *parameters,
                              unsigned capacity, unsigned shared);
unsigned registry_mlids_used(struct registry *registry);
/* How many MLIDs there are up to the highest in use. */
unsigned registry_mlid_span(struct registry *registry);
/* Creates the group, or changes it and keeps its members. */
const struct group *registry_put_group(struct registry *registry,
                                       const struct group_parameters *parameters, uint16_t mlid,
                                       bool preconfigured);
void registry_drop_group(struct registry *registry, const struct group *group);
/* State 0 removes the member. A group that is not preconfigured ends with its last full member, and
 * then this returns false. */
bool registry_put_member(struct registry *registry, const struct group *group,
                         struct group_member member);

/* The lease in `record` runs from now. */
void registry_put_service(struct registry *registry, uint64_t port, const uint8_t *record);
void registry_drop_service(struct registry *registry, const struct service *service);
/* Copies the record, with the lease that remains. */
void service_read(const struct service *service, millis now, uint8_t *record);
/* Drops services whose lease has run out, and tells the standbys what remains of the others. */
void registry_age_services(struct registry *registry);

/* It chooses the number. */
void registry_add_subscription(struct registry *registry, struct subscription subscription);
void registry_drop_subscription(struct registry *registry, uint64_t port, unsigned number);

/* GUID 0 clears the index. Any other must not be in use elsewhere. */
void registry_put_alias(struct registry *registry, uint64_t port, unsigned index, uint64_t guid);
/* Fills in one block of the port's GUID table, as it should be. */
void registry_guid_block(struct registry *registry, uint64_t port, unsigned block, uint8_t *data);

struct group_seed {
    struct group_parameters parameters;
    uint16_t mlid;
};

/* Notes a group that another SM runs, on any member. When this member next serves, or within a
 * second if it does already, the group is created with that MLID, so that the hosts that rejoin it
 * notice no change. Seeds are not stored. */
void registry_seed_group(struct registry *registry, const struct group_parameters *parameters,
                         uint16_t mlid);
bool registry_has_seeds(const struct registry *registry);
/* Hosts use the other SM's MLIDs, so a group of ours that holds one of them ends. */
void registry_plant_seeds(struct registry *registry);
