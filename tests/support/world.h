/* Whole clusters of the real code in one process, in virtual time, on a model fabric. Packets pass
 * through a model of the kernel's ib_umad, and the stream through a model of TCP. Equal seeds give
 * equal runs. Set SMD_TEST_LOG to see every member's log. */
#pragma once

#include "smd/member.h"
#include "tests/support/hardware.h"

enum { MAX_SITES = 4 };

struct packet;
struct wire;

/* A host that runs smd. Its settings and its store outlive the process. */
struct site {
    struct mad_port port;
    struct world *world;
    struct port *hardware_port;
    struct settings settings;
    struct store *store;

    struct member *member; /* NULL while it is not running */
    struct loop *loop;
    millis clock; /* ahead of the world's while it is frozen */
    bool is_stopping, has_ended;
    millis stall_in_next_write; /* freezes it for this long, between the fence and the send */
    unsigned writes_before_stall;
    bool off_network;     /* its TCP packets are held up */
    millis serving_since; /* 0 unless it is doing a master's work */
    VECTOR(struct awaited) awaited;
};

struct world {
    struct hardware hardware;
    struct site sites[MAX_SITES];
    size_t site_count;
    millis now;
    uint64_t dice;
    unsigned loss_percent;   /* of packets, each way */
    unsigned slowest_job_ms; /* on the workers of members that start from now on */
    unsigned
        stream_lag_ms;    /* added to the network's millisecond; set it before any member starts */
    bool pkeys_escaped;   /* a stall has caught such a write past the fence */
    bool escape_was_lost; /* a member has ended before any master heard of such a write */
    bool polls_name_no_sender; /* as those of OpenSM and of release 0.1 */
    unsigned vl15_drops;
    unsigned backlogged; /* requests that a kernel had no room for, and queued */
    unsigned terms;      /* how often some member has become master */
    struct error broken; /* the first promise that was seen broken */

    /* Gets the SA packets that are addressed to a host without a member. */
    void (*host_receives)(void *context, const struct port *host, const struct mad *mad);
    void *host_context;
    /* Fills in the reply of a performance agent. Without it, no node answers for its counters. */
    void (*answers_counters)(const struct port *end, struct umad_packet *packet);
    /* Carries directed SMPs, which otherwise take a millisecond; see delays.h. */
    struct delays *delays;
    void (*post_directed)(struct world *world, struct packet packet);

    struct packet *packets;
    VECTOR(struct wire *) wires;
    millis next_chores;
    millis apart_at[MAX_SITES][MAX_SITES]; /* when the fabric last had no route between two sites */
};

/* Takes over a finished topology. */
struct world *world_new(struct topology *fabric, uint64_t seed);
void world_free(struct world *world);

/* On port 1 of that host, or port 0 of that switch. It is not started yet. */
struct site *world_add_site(struct world *world, const char *node, unsigned priority);
void site_set(struct site *site, const char *setting, const char *value);
void site_start(struct site *site);
void site_kill(struct site *site);
void site_stop(struct site *site);
void site_freeze(struct site *site, millis duration);
void site_lose_store(struct site *site);
bool site_is_awake(const struct site *site);
/* Starts a command, and takes over `arguments`. Those and `done` may be NULL. */
void site_ask(struct site *site, const char *command, json_t *arguments, call_finished *done,
              void *context);
/* The same for a client, which queues. */
void site_submit(struct site *site, const struct submission *submission);
/* Runs the world until the command ends. The caller owns the result, which is NULL on failure. */
json_t *site_command(struct site *site, const char *command, const char *arguments,
                     struct error *error);

/* Sends a MAD from a host to where that host believes SA to be. */
void world_ask_sa(struct world *world, const struct port *host, const void *mad, size_t size);
/* The same for one packet from a virtual function of the host, which has that LID and GID. */
void world_ask_sa_with_grh(struct world *world, const struct port *host, unsigned lid,
                           struct gid gid, const void *mad);

/* The world looks for splits every 100 ms. Call this after making one that may be shorter. */
void world_note_splits(struct world *world);

void world_run(struct world *world, millis duration);
/* The one member that is awake and serves; NULL if there is none, or more than one. */
struct site *world_master(struct world *world);
/* Runs until one master has a whole fabric, truly described, and every other member that runs is in
 * sync with it. False, with the reason, if that takes longer than `limit` or a promise is broken.
 */
bool world_settle(struct world *world, millis limit, struct error *why);
