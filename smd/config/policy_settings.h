/* The settings that PolicyFiles holds. Members of release 0.1 refuse a name or a value there that
 * they do not know, and compare digests of the text, so the names, their order and their spelling
 * are fixed for good. */
#pragma once

#include "smd/config/settings.h"

/* Whether PolicyFiles holds that setting: in its text, as a key, or as a file. */
bool setting_is_in_policy_files(const struct setting *setting);

/* PolicyFiles.settings. The caller frees the result. */
char *policy_settings_text(const struct settings *settings);
