/* The ring of keys. A new M_Key or SM_Key takes three versions: it is stored as the next, it
 * becomes the current one, and the previous one is dropped. */
#pragma once

#include "smd/policy/manager.h"

bool keys_are_waiting(const Smd__PolicyVersion *version);
/* Counts the members whose disks may lack the version in force, and names one. The name is
 * empty for peers that were never met. */
size_t keys_count_laggards(const struct policy_manager *manager, struct label *name);

/* Has the SMPs tried with every M_Key that a port may hold. */
void keys_try_all(struct policy_manager *manager);
/* On the master: takes the next step, if it is due. */
void keys_advance(struct policy_manager *manager);

/* Lists the keys that leave the ring with this version while they may be in use, the latest first.
 * A master that is cut off may have used even a next key. The version borrows the two lists. */
void keys_list_dropped(Smd__PolicyVersion *version, Smd__PolicyHeads parents,
                       struct dropped_keys *m_keys, struct dropped_keys *sm_keys);
struct dropped_keys keys_dropped_sm_keys(Smd__PolicyHeads heads);

/* Makes a draft's next keys its current ones. */
void keys_use_next(Smd__PolicyVersion *draft);
/* Keys never go back with a rollback: the ports may no longer have them. */
void keys_keep(Smd__PolicyVersion *draft, const Smd__PolicyVersion *head);
/* The side of a split that loses may have changed the keys, and its ports still have its M_Key. */
void keys_keep_all_sides(Smd__PolicyVersion *draft, Smd__PolicyHeads heads);
