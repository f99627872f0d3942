/* The settings of OpenSM that smd has no counterpart for, and that change what a fabric does. */
#pragma once

#include "smd/config/opensm_conf.h"

/* What will be different under smd. NULL if the option has a value that asks for nothing, or only
 * tunes OpenSM itself. An option with a difference is never a key, so its value may be shown. */
const char *opensm_difference(const opensm_options *options, const struct opensm_option *option);
