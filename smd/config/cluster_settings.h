/* The cluster's settings as names and values, which is how they travel and are stored. Those that
 * PolicyFiles holds are left out. Every list may be NULL, for an empty one. The caller releases a
 * list that is returned with message_free. Any thread may call these. */
#pragma once

#include "proto/settings.pb-c.h"
#include "smd/config/settings.h"

#define EACH_VALUE(value, list)                                                                    \
    for (Smd__SettingValue **value = (list) ? (list)->values : NULL;                               \
         value && value < (list)->values + (list)->n_values; value++)

/* Equal for equal values, and for files with equal contents. Never show it. */
uint64_t setting_digest(const struct settings *settings, const struct setting *setting);
/* Whether this member's value counts. A file that it cannot read, or has no use for, does not. */
bool setting_has_say(const struct settings *settings, const struct setting *setting);

Smd__SettingValues *setting_values_of(const struct settings *settings);
/* The same, for a master that nobody has asked. It takes no other member's secrets away. */
Smd__SettingValues *setting_values_unasked(const struct settings *settings);
const Smd__SettingValue *setting_value_named(const Smd__SettingValues *list, const char *name);
/* All names of both, known here or not. Where both have a name, `over` wins. */
Smd__SettingValues *setting_values_merge(const Smd__SettingValues *under,
                                         const Smd__SettingValues *over);
/* What a rollback from `now` to `then` makes: secrets stay, and so does what `then` lacks. */
Smd__SettingValues *setting_values_roll_back(const Smd__SettingValues *now,
                                             const Smd__SettingValues *then);
/* Whether the names that both have hold the same values. */
bool setting_values_agree(const Smd__SettingValues *a, const Smd__SettingValues *b);
/* Whether `list` has every name of `others`. */
bool setting_values_cover(const Smd__SettingValues *list, const Smd__SettingValues *others);
bool setting_values_are_default(const Smd__SettingValues *list);
/* The value as smd.conf has it, a file being its path. The caller frees the result. */
char *setting_value_text(const Smd__SettingValue *value);

/* Puts the values in `settings`, and says whether that changed any. `own` supplies files that were
 * too large to travel. `unusable` gains the names that this member cannot follow. */
bool setting_values_apply(const Smd__SettingValues *list, struct settings *settings,
                          const struct settings *own, text_list *unusable);
