#include "smd/web/assets.h"

#include "base/alloc.h"

#define SCRIPT "text/javascript; charset=utf-8"

#define ASSETS(X)                                                                                  \
    X(index, html, "text/html; charset=utf-8")                                                     \
    X(page, css, "text/css; charset=utf-8")                                                        \
    X(map, css, "text/css; charset=utf-8")                                                         \
    X(icon, svg, "image/svg+xml")                                                                  \
    X(main, js, SCRIPT)                                                                            \
    X(api, js, SCRIPT)                                                                             \
    X(address, js, SCRIPT)                                                                         \
    X(change, js, SCRIPT)                                                                          \
    X(charts, js, SCRIPT)                                                                          \
    X(drains, js, SCRIPT)                                                                          \
    X(events, js, SCRIPT)                                                                          \
    X(jobs, js, SCRIPT)                                                                            \
    X(links, js, SCRIPT)                                                                           \
    X(session, js, SCRIPT)                                                                         \
    X(verdict, js, SCRIPT)                                                                         \
    X(views, js, SCRIPT)                                                                           \
    X(dom, js, SCRIPT)                                                                             \
    X(fabric, js, SCRIPT)                                                                          \
    X(layout, js, SCRIPT)                                                                          \
    X(paint, js, SCRIPT)                                                                           \
    X(map, js, SCRIPT)                                                                             \
    X(groups, js, SCRIPT)                                                                          \
    X(scene, js, SCRIPT)                                                                           \
    X(pen, js, SCRIPT)                                                                             \
    X(steer, js, SCRIPT)                                                                           \
    X(past, js, SCRIPT)                                                                            \
    X(explore, js, SCRIPT)                                                                         \
    X(cluster, js, SCRIPT)                                                                         \
    X(panels, js, SCRIPT)                                                                          \
    X(search, js, SCRIPT)

#define EMBED(name, suffix, type)                                                                  \
    __asm__(".pushsection .rodata\n"                                                               \
            "asset_" #name #suffix ": .incbin \"smd/web/page/" #name "." #suffix "\"\n"            \
            ".byte 0\n"                                                                            \
            ".popsection");                                                                        \
    extern const char asset_##name##suffix[] __attribute__((visibility("hidden")));
#define LIST(name, suffix, type) {"/" #name "." #suffix, type, asset_##name##suffix},

ASSETS(EMBED)

static const struct asset assets[] = {ASSETS(LIST)};

const struct asset *asset_find(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(assets); i++)
        if (strcmp(assets[i].path, strcmp(path, "/") == 0 ? "/index.html" : path) == 0)
            return &assets[i];
    return NULL;
}
