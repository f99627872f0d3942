/* Switches that route adaptively, on the strict model. It shares no code with fabric/adaptive.c.
 * There is one such fabric at a time. */
#pragma once

#include "tests/support/nvidia_model.h"

/* The ways in which a real switch might differ from what smd guesses. */
enum adaptive_quirk {
    AS_GUESSED,
    INFO_NEEDS_OTHER_MODIFIER,
    INFO_IS_BLANK,
    INFO_IS_IGNORED,
    TABLE_MODIFIER_IS_THE_LID,
    TABLE_BLOCK_IS_SHIFTED,
    TABLE_ENTRY_IS_REVERSED,
    TABLE_HAS_ITS_OWN_PORTS,
    TABLE_SET_LANDS_ELSEWHERE,
    TABLE_SET_SPOILS_THE_LFT,
    TABLE_REFUSES_FREE,
    GROUP_BLOCK_IS_SHIFTED,
    GROUP_MODIFIER_IS_THE_GROUP,
    GROUP_SET_IS_IGNORED,
    SUBGROUPS_COUNT_FROM_ONE,
    WILL_NOT_SWITCH_ON,
    SWITCHING_ON_SPOILS_THE_LFT,
    ADAPTIVE_QUIRKS,
    WILL_NOT_SWITCH_OFF,
};

struct adaptive_switch {
    enum adaptive_quirk quirk;
    unsigned group_capacity;
    bool cannot_select_sls;
    bool lft_spares_groups; /* a Set of the LFT changes only the static ports */
    unsigned sets, times_stopped;
};

/* Makes every device NVIDIA's, and takes the hardware's `drops`. As may be so in real switches,
 * what was never written holds rubbish, and a Set of the LFT makes those LIDs static. */
void adaptive_model_install(struct hardware *hardware);
struct adaptive_switch *adaptive_model_of(const struct node *node);
/* As another SM might leave it: on, with groups that lead astray. */
void adaptive_model_leave_on(struct node *node);
/* From now on, a forwarding loop between any two Sets counts as misuse. */
void adaptive_model_forbid_loops(void);

bool adaptive_model_is_on(const struct node *node);
/* The ports by which the switch may send a reliable connection's packet. Returns how many. */
unsigned adaptive_model_choices(const struct node *node, unsigned lid, unsigned sl, uint8_t *ports);
/* The end port at which a packet arrives that takes any permitted port at random; or NULL. */
const struct port *adaptive_model_carry(const struct port *from, unsigned lid, unsigned sl,
                                        uint64_t *dice);
/* Whether all the choices for these LIDs, and the static ports, together hold a credit loop. */
bool adaptive_model_can_deadlock(const uint16_t *lids, size_t count);
