#include "smd/config/policy_settings.h"

const struct setting policy_setting_table[] = {{0}};
