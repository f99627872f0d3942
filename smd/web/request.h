/* One HTTP request, as the routes see it. Private to web/. */
#pragma once

#include <microhttpd.h>

#include "smd/web/access.h"

enum { BODY_LIMIT = 1 << 20 };

struct request;
/* Answers the request from a command's result, which is borrowed. */
typedef void result_handler(struct request *request, json_t *result);

struct request {
    struct web *web;
    struct MHD_Connection *connection; /* NULL once that has closed */
    const char *method, *path;
    const struct user *user; /* NULL without a good credential */
    char *body;
    size_t body_size;
    char allowed_origin[300]; /* another member's page may read the answer */
    char subject[96];         /* the route's own, such as the command's name */
    result_handler *on_result;
    bool is_running, is_suspended;
    unsigned status;
    size_t response_size;
    struct MHD_Response *response;
    struct request *prev, *next;
};

struct web {
    struct loop *loop;
    struct control *control;
    struct access *access;
    struct server *server;
    struct request *requests;
    json_t *changes; /* [origin, text] of each that has yet to be recorded */
    struct timer record;
};

const char *request_header(const struct request *request, const char *name);
const char *request_parameter(const struct request *request, const char *name);
/* GET or HEAD. */
bool request_only_reads(const struct request *request);

/* Returns whether the request has that right, and otherwise answers it. */
bool request_admit(struct request *request, enum right right);
/* The body's object, which the caller owns. NULL if it is not one, and the request is answered. */
json_t *request_json(struct request *request);

/* Runs a command, and takes over `arguments`. A failure is answered here. */
void request_run(struct request *request, const char *command, json_t *arguments,
                 result_handler *on_result);
/* Who asked, for the events. The caller frees it. */
char *request_origin(const struct request *request);

/* Each answers the request, once. */
void reply_text(struct request *request, unsigned status, const char *type, const char *text);
/* With status 200. `value` is borrowed. */
void reply_json(struct request *request, json_t *value);
void reply_error(struct request *request, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void reply_wrong_method(struct request *request, const char *allowed);

/* From web.c: an answer is ready, or the command has ended with nobody to tell. */
void web_resume(struct request *request);

/* Also from web.c: notes in the events that the request ran this command. */
void web_record_change(struct request *request, const char *command);

/* From routes.c and ufm.c. `path` is what follows the prefix. */
void route(struct request *request);
void route_ufm(struct request *request, const char *path);
