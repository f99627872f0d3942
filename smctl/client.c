/* One request and one reply on the control socket. */
#include <errno.h>
#include <unistd.h>

#include "base/address.h"
#include "base/alloc.h"
#include "base/framing.h"
#include "proto/control.pb-c.h"
#include "smctl/command.h"

enum { REPLY_LIMIT = 1 << 30, STATUS_PATIENCE_S = 5, USUAL_PATIENCE_S = 600 };

static int connect_to(const char *path, struct error *error)
{
    int socket = address_connect_local(path);

    if (socket < 0)
        fail(error, "cannot reach smd at %s: %s. %s", path, strerror(errno),
             errno == EACCES ? "Run smctl as root, or as a member of the socket's group"
                             : "Is it running? Name another socket with --socket");
    return socket;
}

/* smd cannot find this out, since its service hides other users' processes from it. SUDO_USER
 * comes first because getlogin may ask a directory, which the fabric's fault may have cut off. */
static const char *login_behind_root(void)
{
    const char *login = getenv("SUDO_USER");

    if (geteuid() != 0)
        return "";
    login = login ? login : getlogin();
    return login ? login : "";
}

/* A busy smd refuses without reading the request, so there may be a reply even if this fails. */
static void send_request(int socket, const char *command, json_t *arguments)
{
    Smd__Request request = SMD__REQUEST__INIT;
    char *text = arguments ? json_dumps(arguments, JSON_COMPACT) : NULL;

    request.command = (char *)command;
    request.login = (char *)login_behind_root();
    request.arguments = text ? text : "";
    struct blob *packed = message_pack(&request.base), *frame = frame_wrap(packed);
    send(socket, frame->bytes, frame->size, MSG_NOSIGNAL);
    blob_unref(frame);
    blob_unref(packed);
    free(text);
}

static Smd__Reply *receive_reply(int socket)
{
    struct frame_reader reader = {.limit = REPLY_LIMIT};
    struct blob *frame = NULL;
    uint8_t buffer[64 << 10];

    for (ssize_t count; (count = recv(socket, buffer, sizeof(buffer), 0)) > 0;)
        if (frame_read(&reader, &(const uint8_t *){buffer}, &(size_t){(size_t)count}, &frame) !=
            FRAME_INCOMPLETE)
            break;
    Smd__Reply *reply = message_unpack(&smd__reply__descriptor, frame);
    frame_reader_clear(&reader);
    blob_unref(frame);
    return reply;
}

json_t *ask_daemon(const char *socket, const char *command, json_t *arguments, struct error *error)
{
    /* A frozen daemon accepts connections, and would keep a monitor waiting for ever. */
    struct timeval patience = {strcmp(command, "status") == 0
                                   ? STATUS_PATIENCE_S
                                   : USUAL_PATIENCE_S + 2 * number_at(arguments, "timeout")};
    int descriptor = connect_to(socket, error);
    json_t *result = NULL;

    if (descriptor < 0)
        return NULL;
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    errno = 0;
    send_request(descriptor, command, arguments);
    Smd__Reply *reply = receive_reply(descriptor);
    if (!reply)
        fail(error, "smd at %s %s", socket,
             errno == EAGAIN ? "does not answer" : "closed the connection without an answer");
    else if (reply->outcome != SMD__REPLY__OUTCOME__OK)
        fail(error, "%s", reply->error);
    else if (!(result = json_loads(reply->result, JSON_DECODE_ANY, NULL)))
        fail(error, "smd's answer is not JSON");
    message_free(reply);
    close(descriptor);
    return result;
}
