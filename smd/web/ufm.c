#include "smd/web/ufm.h"

#include <fnmatch.h>

/* A route needs the role that its command does. The last that matches counts. */
static const struct ufm_route {
    const char *method, *pattern, *command;
    ufm_handler *handle;
} routes[] = {
    {"GET", "app/ufm_version", "status", ufm_show_version},
    {"GET", "app/smconf", "sm-keys", ufm_show_smconf},
    {"GET", "app/jobs/*", "status", ufm_show_job},
    {"GET", "resources/ports", "adapter-ports", ufm_show_ports},
    {"GET", "resources/pkeys", "partition-list", ufm_show_pkeys},
    {"GET", "resources/pkeys/*", "partition-show", ufm_show_pkey},
    {"POST", "resources/pkeys", "partition-add", ufm_add_guids},
    {"PUT", "resources/pkeys", "partition-add", ufm_replace_guids},
    {"PUT", "resources/pkeys/qos_conf", "partition-qos", ufm_set_qos},
    {"POST", "resources/pkeys/add", "partition-create", ufm_create_pkey},
    {"POST", "actions/remove_guids_from_pkey", "partition-remove", ufm_remove_guids},
    {"DELETE", "resources/pkeys/*", "partition-delete", ufm_delete_by_path},
    {"DELETE", "resources/pkeys/*/guids/*", "partition-remove", ufm_delete_by_path},
    {"POST", "cloudx/Network", "cloud-network", ufm_put_network},
    {"PUT", "cloudx/Network/*", "cloud-network", ufm_put_network},
    {"DELETE", "cloudx/Network/*", "cloud-network-delete", ufm_delete_object},
    {"POST", "cloudx/Port", "cloud-port", ufm_put_port},
    {"PUT", "cloudx/Port/*", "cloud-port", ufm_put_port},
    {"DELETE", "cloudx/Port/*", "cloud-port-delete", ufm_delete_object},
};

static void follow(struct request *request, const struct ufm_route *route, const char *path)
{
    if (!request_admit_to(request, command_find(route->command)))
        return;
    if (request->changes &&
        MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, NULL, NULL))
        reply_error(request, MHD_HTTP_BAD_REQUEST,
                    "that route takes no query string, so nothing was done");
    else
        route->handle(request, route->command, path + strcspn(route->pattern, "*"));
}

void route_ufm(struct request *request, const char *path)
{
    const struct ufm_route *found = NULL;
    size_t length = strlen(path);
    char *bare = xasprintf("%.*s", (int)length - (length && path[length - 1] == '/'), path);

    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (strcmp(routes[i].method, request->method) == 0 &&
            fnmatch(routes[i].pattern, bare, FNM_PATHNAME) == 0)
            found = &routes[i];
    if (found)
        follow(request, found, bare);
    else if (request_admit(request))
        reply_error(request, MHD_HTTP_NOT_FOUND, "smd has no UFM route %.16s %.100s",
                    request->method, request->path);
    free(bare);
}
