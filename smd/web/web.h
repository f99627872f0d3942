/* HTTP: the API, metrics and the page. */
#pragma once

#include "base/setting.h"
#include "smd/control/client_thread.h"

struct web_settings {
    char *http, *url;
    char *users_file, *readers_file;
    char *certificate_file, *key_file;
};

extern const struct setting web_setting_table[];

bool web_settings_check(const struct web_settings *settings, struct error *error);

struct web;

/* Before the thread starts, on which all of web/ then runs. All are borrowed. Without an address it
 * serves nothing. */
struct web *web_open(struct client_thread *thread, struct control *control,
                     const struct web_settings *settings, struct error *error);
/* After client_thread_finish. Accepts NULL. */
void web_close(struct web *web);
