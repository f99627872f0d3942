/* Bringing virtual ports up. A pass reads what has changed (vport_reads.c), gives out LIDs and
 * P_Keys with those of physical ports, forwards the LIDs (vport_routes.c), and then activates
 * (vport_writes.c). Parts of the protocol are guesses, so each port must prove them, and
 * vport_trials.c decides who is trusted. Private to sweep/. */
#pragma once

#include "fabric/pkey_table.h"
#include "smd/sweep/tables.h"

/* An Active physical port that offers virtual ones, for the length of a pass. */
struct vport_host {
    struct port *port;
    enum vport_news news;
    uint8_t port_info[PORT_INFO_SIZE]; /* as the pass found it */
    bool was_configured, was_enabled;
    bool is_proven; /* one of its functions was known to be Active when the pass began */
    bool is_being_read, has_new_vports, must_clear_change;
    bool is_surprising; /* in this pass */
    bool may_enable, may_activate;
    VECTOR(struct block_key) to_read;
    size_t next_read;
};

/* What the pass wants of a virtual port that is not Active yet. */
struct vport_wish {
    struct blob *keys; /* its P_Key table as uint16_t; NULL unless it is to be activated */
    uint16_t status;   /* of the last Set of its state */
};

struct vport_work {
    VECTOR(struct vport_host) hosts;
    struct guid_map host_by_guid;
    struct vports vports;      /* with the LIDs that they are to have */
    struct vport_wish *wishes; /* by their place in that list */
    size_t unaddressed;
    unsigned lid_limit;
    bool have_moved;    /* some function is not where it was published, or has another LID */
    bool may_miss_lids; /* a silent port may have running functions that this master never saw */
    size_t surprises_named;
};

/* The steps, in order. `pass->vports` is NULL, and they do nothing, unless the setting is on. */
step_start vports_read, vports_admit, vports_route, vports_activate, vports_conclude;
step_reply vports_on_read, vports_on_activated;
void vport_work_free(struct vport_work *work);

/* The pass's virtual ports; empty if the setting is off. */
struct vports *pass_vports(const struct pass *pass);
/* NULL if the port, or a virtual port's physical one, is none. */
struct vport_host *vport_host_of(const struct pass *pass, const struct port *port);
struct vport_wish *vport_wish_of(const struct pass *pass, const struct port *vport);

/* vport_reads.c. Has the next pass read one virtual port afresh, or with index 0 all of them. */
void vport_forget(struct pass *pass, const struct port *physical, unsigned index);

/* vport_writes.c */
/* Whether any is about to be activated. */
bool vports_are_rising(const struct pass *pass);
/* Notes the table that a virtual port must hold before it is activated. */
void vport_expect_keys(struct pass *pass, const struct port *vport, const struct pkey_table *table);

/* vport_trials.c */
/* Whether its LID and P_Keys are to be written. */
bool vport_is_served(const struct pass *pass, const struct port *vport);
/* Whether smd has given up on that virtual port, or with index 0 on the whole port's. */
bool vport_is_left(const struct pass *pass, const struct port *physical, unsigned index);
/* Whether the last pass met a surprise at that port, which may have been a race. */
bool vport_surprise_is_pending(const struct pass *pass, const struct port *physical);

/* A function that starts or stops between two SMPs looks like a surprise, so most must repeat. */
enum surprise_kind { MAY_BE_A_RACE, IS_CERTAIN };

/* The device has not done as smd guessed. The text says what was expected, and what came. On a port
 * that is proven it costs only the virtual port with that index. */
void vport_surprise(struct pass *pass, struct vport_host *host, unsigned index,
                    enum surprise_kind kind, const char *format, ...)
    __attribute__((format(printf, 5, 6)));
/* Forgets what smd has given up on at the node. */
void vport_surprises_forget(struct node *node);
