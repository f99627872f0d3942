#pragma once

#define SMD_VERSION "0.2.0"
#define SMD_DEFAULT_SOCKET "/run/smd/control"
#define SMD_DEFAULT_STATE_DIR "/var/lib/smd"
#define SMD_STORE_FILE "smd.db"
#define SMD_SERVICE_GROUP "smd"
