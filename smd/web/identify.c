/* From a request's Authorization header to its caller. */
#include "smd/web/request.h"

static void on_verdict(void *context, enum verdict verdict)
{
    struct request *request = context;

    request->is_running = false;
    if (request->connection && verdict == VERDICT_CROWDED)
        reply_error(request, MHD_HTTP_TOO_MANY_REQUESTS,
                    "too many passwords for that name are waiting; try again, or use a token");
    else if (request->connection && verdict == VERDICT_STOPPING)
        reply_error(request, MHD_HTTP_SERVICE_UNAVAILABLE, "smd is stopping");
    else if (request->connection)
        route(request);
    if (!request->is_running)
        web_resume(request);
}

/* UFM's clients send a token after "Basic", as it is. */
static bool has_good_token(struct request *request)
{
    const char *header = request_header(request, "Authorization");

    if (!header || (strncasecmp(header, "Bearer ", strlen("Bearer ")) != 0 &&
                    strncasecmp(header, "Basic ", strlen("Basic ")) != 0))
        return false;
    header = strchr(header, ' ');
    return accounts_check_token(request->web->accounts, NULL, header + strspn(header, " "),
                                &request->caller);
}

void identify_and_route(struct request *request)
{
    struct web *web = request->web;
    char *password = NULL, *name = NULL;

    if (access_is_open(web->access, request_header(request, "Host")))
        request->caller.role = ROLE_READER;
    if (!has_good_token(request))
        name = MHD_basic_auth_get_username_password(request->connection, &password);
    if (name && password &&
        !accounts_check_token(web->accounts, name, password, &request->caller)) {
        request->is_running = true;
        brake_check(web->brake, name, password, &request->caller, on_verdict, request);
    } else {
        route(request);
    }
    MHD_free(name);
    MHD_free(password);
}
