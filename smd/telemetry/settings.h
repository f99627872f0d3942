#pragma once

#include "base/setting.h"

struct telemetry_settings {
    bool unused;
};

extern const struct setting telemetry_setting_table[];
