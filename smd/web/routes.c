/* What each path does. */
#include <stdio.h>

#include "base/text.h"
#include "smd/web/assets.h"
#include "smd/web/request.h"

static const char plain[] = "text/plain; charset=utf-8";

/* What follows the prefix; NULL if the path has another. */
static const char *after(const char *path, const char *prefix)
{
    return strncmp(path, prefix, strlen(prefix)) == 0 ? path + strlen(prefix) : NULL;
}

static void on_sites(void *context, enum outcome outcome, json_t *sites, const char *error)
{
    struct request *request = context;
    const char *origin = request_header(request, "Origin"), *guid;
    json_t *url;

    json_object_foreach(sites, guid, url)
        if (same_origin(json_string_value(url), origin))
            text_copy(request->allowed_origin, sizeof(request->allowed_origin), origin);
}

/* A browser sends the credentials that it remembers on behalf of any site. It also says which site
 * that is, and only this server's page and the other members' may ask. */
static bool comes_from_us(struct request *request)
{
    const char *origin = request_header(request, "Origin"), *host = request_header(request, "Host");
    const char *site = request_header(request, "Sec-Fetch-Site");

    if (!origin || (site && strcmp(site, "same-origin") == 0))
        return true;
    control_run(request->web->control, "sites", NULL, "HTTP", on_sites, request);
    char *own = xasprintf("http%s://%s", request->web->access->key ? "s" : "", host ? host : "");
    bool is_own = same_origin(own, origin);
    free(own);
    return is_own || request->allowed_origin[0];
}

static void allow_preflight(struct request *request)
{
    reply_text(request, MHD_HTTP_OK, plain, "");
    MHD_add_response_header(request->response, "Access-Control-Allow-Headers",
                            "Authorization, Content-Type, X-Requested-With");
    MHD_add_response_header(request->response, "Access-Control-Max-Age", "600");
}

/* A query string has no types, so a value that reads as a decimal number or a boolean is one. */
static enum MHD_Result take_parameter(void *arguments, enum MHD_ValueKind kind, const char *name,
                                      const char *text)
{
    json_t *value = text ? json_loads(text, JSON_DECODE_ANY, NULL) : json_true();

    if (!json_is_integer(value) && !json_is_boolean(value)) {
        json_decref(value);
        value = json_printable(text);
    }
    json_object_set_new(arguments, name, value);
    return MHD_YES;
}

static json_t *parameters_of(const struct request *request)
{
    json_t *arguments = json_object();

    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, take_parameter,
                              arguments);
    return arguments;
}

/* The arguments may hold keys, so it is for the command to record whichever of them matter. */
static void record_change(struct request *request, json_t *result)
{
    web_record_change(request, request->subject);
    reply_json(request, result);
}

static void route_api(struct request *request, const char *name)
{
    const struct command *command = control_find(request->web->control, name);
    bool changes = command && command->flags & COMMAND_CHANGES;
    bool posts = strcmp(request->method, "POST") == 0;

    if (!request_admit(request, changes && posts ? RIGHT_CHANGE : RIGHT_READ))
        return;
    if (!posts && (changes || !request_only_reads(request))) {
        reply_wrong_method(request, changes ? "POST" : "GET, POST");
        return;
    }
    json_t *arguments = request_json(request), *parameters = parameters_of(request);
    json_object_update_missing(arguments, parameters);
    json_decref(parameters);
    text_copy(request->subject, sizeof(request->subject), name);
    if (arguments)
        request_run(request, name, arguments,
                    changes && strcmp(name, "annotate") != 0 ? record_change : reply_json);
}

static void reply_metrics(struct request *request, json_t *result)
{
    reply_text(request, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
               string_at(result, "text"));
}

static const char *own_state(json_t *status)
{
    size_t index;
    json_t *sm;

    json_array_foreach(json_object_get(status, "members"), index, sm)
        if (flag_at(sm, "self"))
            return string_at(sm, "state");
    return "unknown";
}

static void reply_state(struct request *request, json_t *status, bool good)
{
    char line[32];

    snprintf(line, sizeof(line), "%s\n", own_state(status));
    reply_text(request, good ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, plain, line);
}

static void reply_healthz(struct request *request, json_t *status)
{
    reply_state(request, status, json_is_string(json_object_get(status, "master")));
}

static void reply_master(struct request *request, json_t *status)
{
    reply_state(request, status, strcmp(own_state(status), "master") == 0);
}

/* Load balancers ask the probes without a credential, and learn only this member's role. The page's
 * files hold nothing of the fabric. */
static void route_simple(struct request *request)
{
    const struct asset *asset = asset_find(request->path);
    bool is_metrics = strcmp(request->path, "/metrics") == 0;
    result_handler *probe = strcmp(request->path, "/healthz") == 0  ? reply_healthz
                            : strcmp(request->path, "/master") == 0 ? reply_master
                                                                    : NULL;

    if (!asset && !is_metrics && !probe)
        reply_error(request, MHD_HTTP_NOT_FOUND, "there is nothing at %.100s", request->path);
    else if (!request_only_reads(request))
        reply_wrong_method(request, "GET");
    else if (asset)
        reply_text(request, MHD_HTTP_OK, asset->type, asset->text);
    else if (probe)
        request_run(request, "status", NULL, probe);
    else if (request_admit(request, RIGHT_READ))
        request_run(request, "metrics", parameters_of(request), reply_metrics);
}

void route(struct request *request)
{
    const char *rest;

    if (!comes_from_us(request))
        reply_error(request, MHD_HTTP_FORBIDDEN, "requests from other sites are refused");
    else if (strcmp(request->method, "OPTIONS") == 0 && request->allowed_origin[0])
        allow_preflight(request);
    else if ((rest = after(request->path, "/api/")))
        route_api(request, rest);
    else if ((rest = after(request->path, "/ufmRest/")))
        route_ufm(request, rest);
    else
        route_simple(request);
}
