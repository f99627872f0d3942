/* What the parts of the registry share. Private to state/. */
#pragma once

#include "smd/state/records.h"
#include "smd/state/registry.h"

struct mlid_use {
    uint32_t groups;
    uint32_t share; /* which solicited-node groups may join it; 0 if none may */
};

struct registry {
    struct loop *loop;
    struct replica *replica;
    struct registry_listener listener;
    struct registrations index;
    bool stale;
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

/* registry_groups.c */
void registry_load_groups(struct registry *registry);
void registry_clear_groups(struct registry *registry);

/* registry_services.c */
void registry_load_services(struct registry *registry);

/* registry_ports.c */
void registry_load_ports(struct registry *registry);
