#include "smd/web/request.h"

#include <stdarg.h>

#include "base/text.h"

#define RETRY_AFTER_SECONDS "1"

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

static void refuse(struct request *request, const char *why)
{
    if (request->caller.role && request->caller.person[0]) {
        reply_error(request, MHD_HTTP_FORBIDDEN, "%s", why);
    } else if (request->caller.role && !request_header(request, "Authorization") &&
               accounts_highest_role(request->web->accounts) <= ROLE_READER) {
        reply_error(request, MHD_HTTP_FORBIDDEN,
                    "this member takes no changes over HTTP, since no user may make any");
    } else {
        reply_error(request, MHD_HTTP_UNAUTHORIZED, "%s",
                    request_header(request, "Authorization")
                        ? "the name, the password or the token is wrong"
                        : "this needs a name and a password");
        /* The page has its own dialog, and the browser's would come first. */
        if (!request_header(request, "X-Requested-With"))
            MHD_add_response_header(request->response, "WWW-Authenticate", "Basic realm=\"smd\"");
    }
}

bool request_admit(struct request *request)
{
    if (!request->caller.role)
        refuse(request, "");
    return request->caller.role;
}

/* The refusal is left to control_submit, so that it takes the same way as one on the socket. A
 * stranger's body is not parsed. */
bool request_admit_to(struct request *request, const struct command *command)
{
    request->changes = command->flags & COMMAND_CHANGES;
    if (role_allows(request->caller.role, command->role))
        return true;
    json_t *body = request->caller.role && request->body_size
                       ? json_loadb(request->body, request->body_size, 0, NULL)
                       : NULL;
    request_run(request, (struct submission){command->name, body}, reply_json);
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

static void on_answer(void *context, enum outcome outcome, char *text, size_t size)
{
    struct request *request = context;

    request->is_running = false;
    if (request->connection && outcome == OUTCOME_OK) {
        request->on_result(request, text, size);
    } else {
        if (request->connection && outcome == OUTCOME_FORBIDDEN)
            refuse(request, text);
        else if (request->connection && outcome == OUTCOME_NOT_FOUND && request->missing_is_empty)
            reply_text(request, MHD_HTTP_OK, "application/json", "{}");
        else if (request->connection)
            reply_error(request, statuses[outcome], "%s", text);
        free(text);
    }
    if (!request->is_running)
        web_resume(request);
}

static void submit(struct request *request, struct submission submission, result_handler *on_result)
{
    request->on_result = on_result;
    request->is_running = true;
    submission.done = on_answer;
    submission.context = request;
    client_submit(request->web->thread, &submission);
}

void request_run(struct request *request, struct submission submission, result_handler *on_result)
{
    submission.caller = request->caller;
    submit(request, submission, on_result);
}

void request_look_up(struct request *request, const char *command, result_handler *on_result)
{
    struct submission submission = {command, .caller = request->caller};

    submission.caller.role = ROLE_READER;
    submit(request, submission, on_result);
}

static void reply(struct request *request, unsigned status, const char *type,
                  struct MHD_Response *response)
{
    request->status = status;
    request->response = response;
    MHD_add_response_header(response, "Content-Type", type);
    for (size_t i = 0; i < COUNT_OF(usual_headers); i++)
        MHD_add_response_header(response, usual_headers[i][0], usual_headers[i][1]);
    if (status == MHD_HTTP_SERVICE_UNAVAILABLE || status == MHD_HTTP_TOO_MANY_REQUESTS)
        MHD_add_response_header(response, "Retry-After", RETRY_AFTER_SECONDS);
    if (request->allowed_origin[0])
        MHD_add_response_header(response, "Access-Control-Allow-Origin", request->allowed_origin);
}

void reply_text(struct request *request, unsigned status, const char *type, const char *text)
{
    reply(request, status, type,
          MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY));
}

/* A change has been made by now, so its answer is never refused. */
void reply_with(struct request *request, const char *type, char *text, size_t size)
{
    struct client_thread *thread = request->web->thread;

    if (!request->changes && !client_memory_has_room(thread, HELD_ANSWERS, size)) {
        reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                    "other clients are slow to read; try again");
        free(text);
        return;
    }
    client_memory_hold(thread, HELD_ANSWERS, &request->response_held, size);
    reply(request, MHD_HTTP_OK, type,
          MHD_create_response_from_buffer(size, text, MHD_RESPMEM_MUST_FREE));
}

void reply_json(struct request *request, char *text, size_t size)
{
    reply_with(request, "application/json", text, size);
}

void reply_error(struct request *request, unsigned status, const char *format, ...)
{
    char text[1024];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    json_t *body = json_pack("{so}", "error", json_printable(text));
    char *written = json_dumps(body, JSON_COMPACT);
    reply_text(request, status, "application/json", written);
    free(written);
    json_decref(body);
}

void reply_wrong_method(struct request *request, const char *allowed)
{
    reply_error(request, MHD_HTTP_METHOD_NOT_ALLOWED, "this route takes only %s", allowed);
    MHD_add_response_header(request->response, "Allow", allowed);
}
