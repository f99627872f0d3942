#include "smd/web/web.h"

const struct setting web_setting_table[] = {{0}};

struct web {
    struct control *control;
};

bool web_settings_check(const struct web_settings *settings, struct error *error)
{
    return true;
}

struct web *web_open(struct loop *loop, struct control *control,
                     const struct web_settings *settings, struct error *error)
{
    return NEW(struct web);
}

void web_close(struct web *web)
{
    free(web);
}
