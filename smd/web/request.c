#include "smd/web/request.h"

#include <netdb.h>
#include <stdarg.h>

#include <utlist.h>

#include "base/text.h"

/* Large answers wait in memory for their readers, and running out of it would end smd. */
enum { UNSENT_LIMIT = 256 << 20 };

static const unsigned statuses[] = {
    [OUTCOME_FAILED] = MHD_HTTP_CONFLICT,
    [OUTCOME_INVALID] = MHD_HTTP_BAD_REQUEST,
    [OUTCOME_NOT_FOUND] = MHD_HTTP_NOT_FOUND,
    [OUTCOME_UNAVAILABLE] = MHD_HTTP_SERVICE_UNAVAILABLE,
};

static const char *const usual_headers[][2] = {
    {"Cache-Control", "no-store"},
    {"X-Content-Type-Options", "nosniff"},
    /* The page calls the other members, whose addresses may change while it is open. */
    {"Content-Security-Policy", "default-src 'self'; connect-src http: https:; base-uri 'none'; "
                                "form-action 'none'; frame-ancestors 'none'"},
};

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_parameter(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

bool request_only_reads(const struct request *request)
{
    return strcmp(request->method, "GET") == 0 || strcmp(request->method, "HEAD") == 0;
}

bool request_admit(struct request *request, enum right right)
{
    const struct access *access = request->web->access;
    bool is_open = access_is_open(access, request_header(request, "Host"));

    if (request->user ? request->user->right >= right : right == RIGHT_READ && is_open)
        return true;
    if (right == RIGHT_CHANGE && !access->has_changers && (is_open || request->user)) {
        reply_error(request, MHD_HTTP_FORBIDDEN,
                    "this member takes no changes over HTTP, since http_users names nobody");
    } else if (request->user) {
        reply_error(request, MHD_HTTP_FORBIDDEN, "%s may only read", request->user->name);
    } else {
        reply_error(request, MHD_HTTP_UNAUTHORIZED, "%s",
                    request_header(request, "Authorization") ? "the name or the password is wrong"
                                                             : "this needs a name and a password");
        /* The page has its own dialog, and the browser's would come first. */
        if (!request_header(request, "X-Requested-With"))
            MHD_add_response_header(request->response, "WWW-Authenticate", "Basic realm=\"smd\"");
    }
    return false;
}

json_t *request_json(struct request *request)
{
    json_error_t error;
    json_t *body = request->body_size ? json_loadb(request->body, request->body_size,
                                                   JSON_REJECT_DUPLICATES, &error)
                                      : json_object();

    if (json_is_object(body))
        return body;
    reply_error(request, MHD_HTTP_BAD_REQUEST, "the body must be a JSON object%s%s",
                body ? "" : ": ", body ? "" : error.text);
    json_decref(body);
    return NULL;
}

char *request_origin(const struct request *request)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS);
    char host[NI_MAXHOST] = "?";

    getnameinfo(info->client_addr, sizeof(struct sockaddr_in6), host, sizeof(host), NULL, 0,
                NI_NUMERICHOST);
    return xasprintf("%s over HTTP from %s", request->user ? request->user->name : "someone", host);
}

static void on_finished(void *context, enum outcome outcome, json_t *result, const char *error)
{
    struct request *request = context;

    request->is_running = false;
    if (request->connection && outcome == OUTCOME_OK)
        request->on_result(request, result);
    else if (request->connection)
        reply_error(request, statuses[outcome], "%s", error);
    web_resume(request);
}

void request_run(struct request *request, const char *command, json_t *arguments,
                 result_handler *on_result)
{
    char *origin = request_origin(request);

    request->on_result = on_result;
    request->is_running = true;
    control_run(request->web->control, command, arguments, origin, on_finished, request);
    json_decref(arguments);
    free(origin);
}

static void reply(struct request *request, unsigned status, const char *type,
                  struct MHD_Response *response)
{
    request->status = status;
    request->response = response;
    MHD_add_response_header(response, "Content-Type", type);
    for (size_t i = 0; i < COUNT_OF(usual_headers); i++)
        MHD_add_response_header(response, usual_headers[i][0], usual_headers[i][1]);
    if (request->allowed_origin[0])
        MHD_add_response_header(response, "Access-Control-Allow-Origin", request->allowed_origin);
}

void reply_text(struct request *request, unsigned status, const char *type, const char *text)
{
    size_t size = strlen(text), unsent = size;
    const struct request *other;

    DL_FOREACH(request->web->requests, other)
        unsent += other->response_size;
    if (size > BODY_LIMIT && unsent > UNSENT_LIMIT) {
        reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                    "other clients are slow to read; try again");
        return;
    }
    request->response_size = size;
    reply(request, status, type,
          MHD_create_response_from_buffer(size, (void *)text, MHD_RESPMEM_MUST_COPY));
}

static void reply_json_with(struct request *request, unsigned status, json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);

    reply_text(request, status, "application/json", text ? text : "null");
    free(text);
}

void reply_json(struct request *request, json_t *value)
{
    reply_json_with(request, MHD_HTTP_OK, value);
}

void reply_error(struct request *request, unsigned status, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    json_t *body = json_pack("{so}", "error", json_printable(text));
    reply_json_with(request, status, body);
    json_decref(body);
}

void reply_wrong_method(struct request *request, const char *allowed)
{
    reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes only %s", allowed);
    MHD_add_response_header(request->response, "Allow", allowed);
}
