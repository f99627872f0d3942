/* In which settings a member's flags and files differ from what is in force. Members tell each
 * other only digests. The caller releases a message that is returned with message_free. */
#pragma once

#include "smd/policy/source.h"

/* A digest of each of the cluster's settings that the version names. Any thread may call it. */
Smd__SettingsNote *drift_digests(const Smd__PolicyVersion *version);
/* Lists this member's settings that differ in `own`: `running` is what it runs with. */
void drift_set_member(Smd__SettingsNote *note, const struct settings *own,
                      const struct settings *running);
/* The cluster's settings that both name, with other values. Either may be NULL. Release the result
 * with text_list_clear. */
text_list drift_between(const Smd__SettingsNote *a, const Smd__SettingsNote *b);
