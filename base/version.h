#pragma once

#define SMD_VERSION "0.1.0"
#define SMD_DEFAULT_SOCKET "/run/smd/control"
