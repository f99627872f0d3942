/* Gives the adapters of the strict model virtual functions. Offsets are spelled out in
 * vport_model.c, apart from the product's. There is one such fabric at a time. */
#pragma once

#include "tests/support/hardware.h"

enum { MODEL_VPORTS = 200, MODEL_VPORT_KEYS = 64 };

struct vport_function {
    uint64_t guid;
    enum port_state state;
    uint16_t lid;
    bool shares_lid;
    uint16_t lid_index; /* whose LID it shares */
    uint16_t pkeys[MODEL_VPORT_KEYS];
    uint16_t pkeys_at_activation[MODEL_VPORT_KEYS];
    unsigned reregisters;
};

/* Ways in which an adapter may differ from smd's guesses. */
enum vport_quirk {
    VPORTS_AS_GUESSED,
    VPORT_INDEX_IS_LOW,
    VNODE_INDEX_IS_LOW,
    PKEY_INDEX_IS_LOW,
    PKEY_SETS_HIT_THE_PORT, /* Gets are as guessed, but a Set goes to the physical port's table */
    PKEY_SETS_ONLY_ECHO,
    IGNORES_LID,
    IGNORES_ENABLE,
    SKIPS_ARMED,
    NEVER_ACTIVATES,
    KEEPS_CHANGE_BIT,
    DROPS_VPORT_SMPS,
};

struct vport_adapter {
    enum vport_quirk quirk;
    bool is_enabled, has_changed;
    bool loses_traps;
    unsigned gets, sets;    /* of the attributes of virtual ports */
    unsigned function_sets; /* those that name a function */
    unsigned link_activations;
    struct vport_function functions[MODEL_VPORTS]; /* by index; 0 is not used */
};

/* Other vendor attributes go to whichever `answers_vendor` was there before. */
void vport_model_install(struct hardware *hardware);
void vport_model_remove(void);
struct vport_adapter *vport_model_of(const struct port *port);

/* As when a VM starts and stops. A function keeps its last user's LID and keys. */
struct vport_function *vport_model_start(const struct port *port, unsigned index, uint64_t guid);
void vport_model_stop(const struct port *port, unsigned index);
void vport_model_change_guid(const struct port *port, unsigned index, uint64_t guid);

/* The LID that it sends from, its own or not. */
unsigned vport_model_lid(const struct port *port, unsigned index);
/* Whether a packet with that full P_Key gets from one function to another. */
bool vport_model_carries(const struct port *from, unsigned from_index, const struct port *to,
                         unsigned to_index, uint16_t pkey);
