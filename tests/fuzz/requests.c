/* Lines of "METHOD PATH?QUERY BODY", from an administrator, through the API's and UFM's routes into
 * the commands. This file stands in for libmicrohttpd's connection and for the clients' thread. */
#include "tests/fuzz/cluster.h"

#include "smd/web/request.h"

enum { MOST_LINES = 8, MOST_PARAMETERS = 8, PATIENCE_MS = 2000 };

struct MHD_Connection {
    char *names[MOST_PARAMETERS], *values[MOST_PARAMETERS];
    int count;
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

const char *MHD_lookup_connection_value(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                                        const char *name)
{
    for (int i = 0; kind == MHD_GET_ARGUMENT_KIND && i < connection->count; i++)
        if (strcasecmp(connection->names[i], name) == 0)
            return connection->values[i];
    return NULL;
}

int MHD_get_connection_values(struct MHD_Connection *connection, enum MHD_ValueKind kind,
                              MHD_KeyValueIterator visit, void *context)
{
    for (int i = 0; visit && i < connection->count; i++)
        visit(context, kind, connection->names[i], connection->values[i]);
    return connection->count;
}

void client_submit(struct client_thread *thread, const struct submission *submission)
{
    control_submit(devices.master->member->control, submission);
}

bool client_memory_has_room(const struct client_thread *thread, enum held_for what, size_t size)
{
    return true;
}

void client_memory_hold(struct client_thread *thread, enum held_for what, size_t *held, size_t size)
{
}

void web_resume(struct request *request)
{
}

/* The request borrows all three. */
static void send_line(struct request *request, struct MHD_Connection *connection, char *line)
{
    static struct web web;
    char *method = strsep(&line, " "), *query = strsep(&line, " "), *path = strsep(&query, "?");

    *request = (struct request){&web, connection, method, path ? path : ""};
    request->caller = (struct caller){"root", .role = ROLE_ADMINISTRATOR, .front = FRONT_HTTP};
    request->body = line;
    request->body_size = line ? strlen(line) : 0;
    for (; query && connection->count < MOST_PARAMETERS; connection->count++) {
        connection->values[connection->count] = strsep(&query, "&");
        connection->names[connection->count] = strsep(&connection->values[connection->count], "=");
    }
    route(request);
    for (millis waited = 0; request->is_running && waited < PATIENCE_MS; waited += 10)
        world_run(devices.world, 10);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    char *text = memcpy(xcalloc(1, size + 1), bytes, size), *rest = text;
    struct MHD_Connection connections[MOST_LINES] = {0};
    struct request requests[MOST_LINES];
    size_t count = 0;

    cluster_start();
    for (; rest && count < MOST_LINES; count++)
        send_line(&requests[count], &connections[count], strsep(&rest, "\n"));
    cluster_end();
    for (size_t i = 0; i < count; i++) {
        assert_non_null(requests[i].response);
        MHD_destroy_response(requests[i].response);
    }
    free(text);
    return 0;
}
