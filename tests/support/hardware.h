/* Switches and adapters that are as strict as real ones, where ibsim forgives. This is only their
 * management agents and their cables; world.h carries packets between them and the members. */
#pragma once

#include <infiniband/umad_sm.h>
#include <infiniband/umad_types.h>

#include "base/error.h"
#include "fabric/topology.h"

/* By port. */
struct hardware_port {
    uint32_t cable;  /* the peer when it is plugged in, or NONE */
    unsigned sa_lid; /* where its host believes SA to be: it learns only as Linux does */
    unsigned reregisters, activations;
    unsigned trap;      /* the number of the trap that it repeats until repressed, or 0 */
    bool disabled;      /* its link stays down until it is set to Polling */
    bool training;      /* its link waits for hardware_finish_training */
    uint64_t lease_end; /* when its M_Key's protection ends; 0 unless it has seen a wrong key */
};

struct hardware {
    struct topology *fabric; /* `lid`, `lft` and `blocks` are what the devices really hold */
    struct hardware_port *ports;
    unsigned lid_moves; /* of ports that were carrying traffic */
    unsigned link_bounces;
    size_t gets[256], sets[256]; /* by attribute */
    struct error misuse;         /* the first thing done that a real fabric would punish */

    /* Ways of being odd, all off at first. */
    bool ports_forget;     /* a switch port loses its P_Key and QoS tables with its link */
    bool trains_slowly;    /* a link that an SMP resets or enables stays down for a while */
    const uint64_t *clock; /* in ms. Without one, no M_Key lease ends. */
    /* Whether the device does nothing about a request but answer with status 0x1C; or not even
     * that. */
    bool (*refuses)(const struct port *entry, const struct umad_smp *smp);
    bool (*drops)(const struct port *entry, const struct umad_smp *smp);
    /* Hears of each Set that is not refused, before it takes effect. */
    void (*sees_set)(const struct port *entry, const struct umad_smp *smp);
    /* Whether one of the port's virtual functions has the LID. */
    bool (*has_virtual_lid)(const struct port *port, unsigned lid);
    /* Answers the attributes from 0xff00 on, and returns the status. They count as 0xff. */
    uint16_t (*answers_vendor)(const struct port *entry, struct umad_smp *smp);
    /* Turns a request of class 0x21 into its reply. False, or NULL, drops it. */
    bool (*answers_congestion)(const struct port *end, struct umad_packet *mad);
};

/* Takes over a finished topology, and powers it on, unconfigured. Every other switch gets an
 * enhanced port 0, and every other adapter a smaller MTU. */
void hardware_init(struct hardware *hardware, struct topology *fabric);
void hardware_clear(struct hardware *hardware);
/* Its switches can then enforce partitions, and its ports have VL arbitration tables. */
void hardware_add_enforcement_and_arbitration(struct hardware *hardware);

void hardware_unplug(struct hardware *hardware, struct port *port);
void hardware_plug(struct hardware *hardware, struct port *port);
void hardware_finish_training(struct hardware *hardware);
/* The node loses its LIDs and tables, and its links go down and up. */
void hardware_reboot(struct hardware *hardware, struct node *node);
void hardware_set_is_sm(struct hardware *hardware, struct port *port, bool is_sm);

/* The port at which a directed-route SMP arrives; NULL if it is lost on the way. */
struct port *hardware_follow(struct hardware *hardware, struct port *from,
                             const struct umad_smp *smp);
/* The end port at which a LID-routed packet arrives, or NULL. Only SMPs cross inactive links. */
struct port *hardware_forward(const struct hardware *hardware, const struct port *from,
                              unsigned lid, bool is_smp);
/* The same for a data packet, which P_Key checks and SL2VL maps on the way may drop. `pkey` is as
 * the sender holds it. */
struct port *hardware_carry(const struct hardware *hardware, const struct port *from, unsigned lid,
                            uint16_t pkey, unsigned sl);
/* Turns a request into its reply. False if the node drops it, as it does for a wrong M_Key. */
bool hardware_answer(struct hardware *hardware, struct port *entry, struct umad_smp *smp);

void hardware_note_misuse(struct hardware *hardware, const char *what);
/* Whether all that `sm` can reach is Active, addressed, routed, and knows
 * where SA is. */
bool hardware_is_whole(const struct hardware *hardware, const struct port *sm, struct error *why);
