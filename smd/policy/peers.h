/* What the members tell each other of their policy and their tenants. It needs no leader, so a
 * newer policy reaches a master that missed it, and a member whose keys are too old for it to join
 * the election. */
#pragma once

#include "smd/policy/inlined.h"

struct policy_peers;

/* Borrows what it is given. The replica's note handlers point at the result. `met` is started
 * when a peer first speaks. */
struct policy_peers *policy_peers_new(struct loop *loop, struct policy_stores stores,
                                      struct timer *met);
void policy_peers_free(struct policy_peers *peers);

/* The digest of this member's files; 0 if they cannot be read. */
void policy_peers_set_files(struct policy_peers *peers, uint64_t digest);
uint64_t policy_peers_own_files(const struct policy_peers *peers);
/* Takes over what this member says of its settings. */
void policy_peers_set_settings(struct policy_peers *peers, Smd__SettingsNote *settings);
const Smd__SettingsNote *policy_peers_own_settings(const struct policy_peers *peers);
/* NULL if that member is not heard from, or does not say. */
const Smd__SettingsNote *policy_peer_settings(const struct policy_peers *peers, uint64_t id);
/* Whether a member is heard from whose files or settings differ from this one's. */
bool policy_peers_differ(const struct policy_peers *peers);
/* False if that member is not heard from. */
bool policy_peer_files(const struct policy_peers *peers, uint64_t id, uint64_t *digest);

/* Whether that member has said that its disk holds the version in force here. */
bool policy_peer_has_stored(const struct policy_peers *peers, uint64_t id);
/* Whether any member is heard from that knows of no later version, and none that knows of a
 * later change to a partition. */
bool policy_peers_agree(const struct policy_peers *peers);
