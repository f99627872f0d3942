/* What the parts of the registry share. Private to state/. */
#pragma once

#include "smd/state/records.h"
#include "smd/state/registry.h"

struct mlid_use {
    uint32_t groups;
    uint32_t share; /* which solicited-node groups may join it; 0 if none may */
};

/* Keys of records that the index has yet to take in. It owns them. */
struct key_queue {
    char **items;
    size_t count, capacity, next;
};

struct registry {
    struct loop *loop;
    struct replica *replica;
    struct registry_listener listener;
    struct registrations index;
    bool stale; /* of services, subscriptions and aliases, which are few, and are loaded whole */
    struct key_queue changed_groups, changed_members;
    struct key_queue orphans; /* members whose group has no record */
    struct timer follow;
    VECTOR(struct mlid_use) mlids; /* from FIRST_MLID */
    VECTOR(struct group_seed) seeds;
};

/* registry.c */
/* Made if need be. Call registry_release_holder after taking anything from it. */
struct holder *registry_edit_holder(struct registry *registry, uint64_t port);
void registry_release_holder(struct registry *registry, struct holder *holder);
/* A NULL record deletes. */
void registry_write(struct registry *registry, struct record_key key,
                    const ProtobufCMessage *record);
void registry_tables_changed(struct registry *registry);

/* registry_follow.c */
void registry_start_following(struct registry *registry);
void registry_stop_following(struct registry *registry);
/* Takes in up to that many of the groups and members that have changed. */
void registry_follow(struct registry *registry, size_t most);
void registry_recheck_member(struct registry *registry, const char *key);
/* For when a group appears. */
void registry_recheck_orphans(struct registry *registry);

/* registry_groups.c */
/* Each makes the index agree with one record, or with its absence. */
void registry_load_group(struct registry *registry, const char *key);
/* False if there is such a member, but no such group. */
bool registry_load_member(struct registry *registry, const char *key);
void registry_clear_groups(struct registry *registry);

/* registry_services.c */
message_visitor registry_load_service;

/* registry_ports.c */
message_visitor registry_load_subscription, registry_load_alias;
