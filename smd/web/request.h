/* One HTTP request, as the routes see it. Private to web/. */
#pragma once

#include <netinet/in.h>

#include <microhttpd.h>

#include "smd/web/access.h"
#include "smd/web/brake.h"
#include "smd/web/web.h"

#define UFM_TOKEN_PREFIX "/ufmRestV3/"

enum { BODY_LIMIT = 1 << 20 };

struct request;
/* Answers the request from a command's answer, and takes over `text`. */
typedef void result_handler(struct request *request, char *text, size_t size);

struct request {
    struct web *web;
    struct MHD_Connection *connection; /* NULL once that has closed */
    const char *method, *path;
    struct caller caller;
    char *body;
    size_t body_size;
    char allowed_origin[300]; /* another member's page may read the answer */
    result_handler *on_result;
    bool is_running, is_suspended, changes;
    bool missing_is_empty; /* what is not found is answered with 200 and {} */
    unsigned status;
    size_t body_held, response_held;
    struct MHD_Response *response;
    struct request *prev, *next;
};

struct web {
    struct client_thread *thread;
    struct accounts *accounts;
    struct brake *brake;
    struct access *access;
    struct server *server;
    struct request *requests;
    unsigned request_count;
};

const char *request_header(const struct request *request, const char *name);
const char *request_parameter(const struct request *request, const char *name);
/* GET or HEAD. */
bool request_only_reads(const struct request *request);

/* Returns whether the caller may read, and otherwise answers the request. */
bool request_admit(struct request *request);
/* The same, for the role that a command's row names. Every route that needs a role asks here. */
bool request_admit_to(struct request *request, const struct command *command);
/* The body's object, which the caller owns. NULL if it is not one, and the request is answered. */
json_t *request_json(struct request *request);

/* Runs a command, of which `submission` needs only the name and perhaps the arguments, `reshape`
 * and `is_noted`. A failure is answered here. */
void request_run(struct request *request, struct submission submission, result_handler *on_result);
/* Asks something that the route itself needs to know, whatever the caller's role. */
void request_look_up(struct request *request, const char *command, result_handler *on_result);

/* Each answers the request, once. */
void reply_text(struct request *request, unsigned status, const char *type, const char *text);
/* With status 200. Each takes over `text`. */
void reply_with(struct request *request, const char *type, char *text, size_t size);
result_handler reply_json;
/* A 429 or a 503 says when to try again. */
void reply_error(struct request *request, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void reply_wrong_method(struct request *request, const char *allowed);

/* From web.c: the command has ended. */
void web_resume(struct request *request);

/* From identify.c: routes the request once its caller is known, which may be later. */
void identify_and_route(struct request *request);

/* From routes.c and ufm.c. `path` is what follows the prefix. */
bool route_is_probe(const char *path);
void route(struct request *request);
void route_ufm(struct request *request, const char *path);
