#include "smd/telemetry/settings.h"

const struct setting telemetry_setting_table[] = {{0}};
