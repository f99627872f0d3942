#include "smctl/drill/relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "smctl/drill/process.h"

static struct sockaddr_in loopback(unsigned port)
{
    return (struct sockaddr_in){AF_INET, htons((uint16_t)port), {htonl(INADDR_LOOPBACK)}};
}

static int open_socket(void)
{
    int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return descriptor;
}

struct held_port hold_port(void)
{
    struct sockaddr_in address = loopback(0);
    int holder = open_socket();

    if (bind(holder, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        getsockname(holder, (struct sockaddr *)&address, &(socklen_t){sizeof(address)}) < 0)
        perror("smctl: cannot get a loopback port");
    return (struct held_port){holder, ntohs(address.sin_port)};
}

static void carry(int near, int far)
{
    struct pollfd ends[] = {{near, POLLIN}, {far, POLLIN}};
    char buffer[64 << 10];

    while (poll(ends, 2, -1) >= 0)
        for (int end = 0; end < 2; end++) {
            ssize_t count = ends[end].revents ? read(ends[end].fd, buffer, sizeof(buffer)) : 0;

            if (ends[end].revents && count <= 0)
                return;
            /* A stop signal can cut a send short. */
            for (ssize_t done = 0, sent; done < count; done += sent)
                if ((sent = send(ends[!end].fd, buffer + done, (size_t)(count - done),
                                 MSG_NOSIGNAL)) < 0)
                    return;
        }
}

/* One connection at a time is enough, since only one member dials each relay. */
static _Noreturn void serve(int listener, struct sockaddr_in target)
{
    for (;;) {
        int near = accept(listener, NULL, NULL), far = open_socket();

        if (near >= 0 && connect(far, (struct sockaddr *)&target, sizeof(target)) == 0)
            carry(near, far);
        close(near);
        close(far);
    }
}

pid_t relay_start(unsigned to, unsigned *from)
{
    struct held_port listener = hold_port();

    listen(listener.holder, 8);
    *from = listener.number;
    pid_t pid = process_fork();
    if (pid == 0)
        serve(listener.holder, loopback(to));
    close(listener.holder);
    return pid;
}
