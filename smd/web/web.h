/* HTTP: the API, metrics and the page. */
#pragma once

#include "base/setting.h"
#include "smd/control/control.h"

struct web_settings {
    char *http, *url;
    char *users_file, *readers_file;
    char *certificate_file, *key_file;
};

extern const struct setting web_setting_table[];

bool web_settings_check(const struct web_settings *settings, struct error *error);

struct web;

/* `loop` is a libuv loop. All are borrowed. Without an address it serves nothing. */
struct web *web_open(struct loop *loop, struct control *control,
                     const struct web_settings *settings, struct error *error);
/* After control_free, which ends the calls that are waiting. Accepts NULL. */
void web_close(struct web *web);
