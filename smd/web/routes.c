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

/* A browser sends the credentials that it remembers on behalf of any site. It also says which site
 * that is, and only this server's page and the other members' may ask. */
static bool comes_from_our_page(const struct request *request)
{
    const char *origin = request_header(request, "Origin"), *host = request_header(request, "Host");
    const char *site = request_header(request, "Sec-Fetch-Site");

    if (!origin || (site && strcmp(site, "same-origin") == 0))
        return true;
    char *own = xasprintf("http%s://%s", request->web->access->key ? "s" : "", host ? host : "");
    bool is_own = same_origin(own, origin);
    free(own);
    return is_own;
}

static void allow_preflight(struct request *request)
{
    reply_text(request, MHD_HTTP_OK, plain, "");
    MHD_add_response_header(request->response, "Access-Control-Allow-Headers",
                            "Authorization, Content-Type, X-Requested-With");
    MHD_add_response_header(request->response, "Access-Control-Max-Age", "600");
}

struct parameters {
    const struct command *command;
    json_t *arguments;
    const char *repeated; /* an argument that was given two values */
};

/* A query string has no types, so the command's row says how to read a value. */
static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      const char *text)
{
    struct parameters *parameters = context;
    const struct argument *argument = command_argument(parameters->command, name);
    bool is_text = argument && argument->type == ARGUMENT_TEXT;
    json_t *value = text ? json_loads(text, JSON_DECODE_ANY, NULL) : json_true();

    if (text && (is_text || (!json_is_number(value) && !json_is_boolean(value)))) {
        json_decref(value);
        value = json_printable(text);
    }
    json_t *earlier = json_object_get(parameters->arguments, name);
    if (earlier && !json_equal(earlier, value))
        parameters->repeated = name;
    json_object_set_new(parameters->arguments, name, value);
    return MHD_YES;
}

/* Adds the query string to `arguments`. It uses them up, and answers the request, if one of them
 * then has two values. */
static json_t *with_parameters(struct request *request, const struct command *command,
                               json_t *arguments)
{
    struct parameters parameters = {command, arguments};

    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, take_parameter,
                              &parameters);
    if (!parameters.repeated)
        return arguments;
    reply_error(request, MHD_HTTP_BAD_REQUEST, "'%.64s' has two values, so nothing was done",
                parameters.repeated);
    json_decref(arguments);
    return NULL;
}

static void run_command(struct request *request, const struct command *command)
{
    if (command->flags & COMMAND_SOCKET_ONLY) {
        reply_error(request, MHD_HTTP_BAD_REQUEST,
                    "that command works only through the control socket");
        return;
    }
    json_t *arguments = request_json(request);
    if (!arguments || !with_parameters(request, command, arguments))
        return;
    request_run(request,
                (struct submission){command->name, .arguments = arguments,
                                    .is_noted = command->flags & COMMAND_CHANGES &&
                                                !(command->flags & COMMAND_ROUTINE) &&
                                                strcmp(command->name, "annotate") != 0},
                reply_json);
}

static void route_api(struct request *request, const char *name)
{
    const struct command *command = command_find(name);
    bool needs_post = command && command->flags & (COMMAND_CHANGES | COMMAND_SOCKET_ONLY);

    if (!request->caller.role &&
        (command ? !request_admit_to(request, command) : !request_admit(request)))
        return;
    if (strcmp(request->method, "POST") != 0 && (needs_post || !request_only_reads(request)))
        reply_wrong_method(request, needs_post ? "POST" : "GET, POST");
    else if (!command)
        reply_error(request, MHD_HTTP_NOT_FOUND, "this smd has no command '%.64s'", name);
    else if (request_admit_to(request, command))
        run_command(request, command);
}

static json_t *only_the_text(json_t *result)
{
    return json_incref(json_object_get(result, "text"));
}

static void reply_metrics(struct request *request, char *text, size_t size)
{
    reply_with(request, "text/plain; version=0.0.4; charset=utf-8", text, size);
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

static void reply_probe(struct request *request, char *text, size_t size)
{
    json_t *status = json_loadb(text, size, 0, NULL);
    bool good = strcmp(request->path, "/master") == 0 ? strcmp(own_state(status), "master") == 0
                                                      : string_at(status, "master") != NULL;
    char line[32];

    snprintf(line, sizeof(line), "%s\n", own_state(status));
    reply_text(request, good ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, plain, line);
    json_decref(status);
    free(text);
}

bool route_is_probe(const char *path)
{
    return strcmp(path, "/healthz") == 0 || strcmp(path, "/master") == 0;
}

/* Load balancers ask the probes without a credential, and learn only this member's role. The page's
 * files hold nothing of the fabric. */
static void route_simple(struct request *request)
{
    const struct asset *asset = asset_find(request->path);
    const struct command *metrics = command_find("metrics");
    bool is_metrics = strcmp(request->path, "/metrics") == 0;
    bool probe = route_is_probe(request->path);
    json_t *arguments;

    if (!asset && !is_metrics && !probe)
        reply_error(request, MHD_HTTP_NOT_FOUND, "there is nothing at %.100s", request->path);
    else if (!request_only_reads(request))
        reply_wrong_method(request, "GET");
    else if (asset)
        reply_text(request, MHD_HTTP_OK, asset->type, asset->text);
    else if (probe)
        request_look_up(request, "status", reply_probe);
    else if (request_admit_to(request, metrics) &&
             (arguments = with_parameters(request, metrics, json_object())))
        request_run(
            request,
            (struct submission){"metrics", .arguments = arguments, .reshape = only_the_text},
            reply_metrics);
}

static void route_by_path(struct request *request)
{
    const char *rest;

    if (strcmp(request->method, "OPTIONS") == 0 && request->allowed_origin[0])
        allow_preflight(request);
    else if ((rest = after(request->path, "/api/")))
        route_api(request, rest);
    else if ((rest = after(request->path, "/ufmRest/")) ||
             (rest = after(request->path, UFM_TOKEN_PREFIX)))
        route_ufm(request, rest);
    else
        route_simple(request);
}

static void route_if_from_member(struct request *request, char *text, size_t size)
{
    const char *origin = request_header(request, "Origin"), *guid;
    json_t *sites = json_loadb(text, size, 0, NULL), *url;

    json_object_foreach(sites, guid, url)
        if (same_origin(json_string_value(url), origin))
            text_copy(request->allowed_origin, sizeof(request->allowed_origin), origin);
    json_decref(sites);
    free(text);
    if (request->allowed_origin[0])
        route_by_path(request);
    else
        reply_error(request, MHD_HTTP_FORBIDDEN, "requests from other sites are refused");
}

void route(struct request *request)
{
    if (comes_from_our_page(request))
        route_by_path(request);
    else
        request_look_up(request, "sites", route_if_from_member);
}
