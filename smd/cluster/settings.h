/* This member's part in the election. */
#pragma once

#include "base/setting.h"

struct cluster_settings {
    char *name, *cluster;
    unsigned priority;
    bool sticky;
    unsigned poll_ms, takeover_ms, stuck_ms;
    text_list notify;
    unsigned notify_timeout_ms;
    bool has_peers; /* not in the table: whoever connects the stream sets it */
};

extern const struct setting cluster_setting_table[];

/* Fills in the name if none was given, and checks the settings against each other. */
bool cluster_settings_finish(struct cluster_settings *settings, struct error *error);

/* How long a master may write after it last heard its own port. What is left of the takeover time
 * covers the poll that was under way, and clocks that run apart. */
static inline unsigned cluster_lease_ms(const struct cluster_settings *settings)
{
    return settings->takeover_ms * 3 / 5;
}
