#pragma once

#include "base/setting.h"

struct policy_settings {
    bool unused;
};

extern const struct setting policy_setting_table[];
