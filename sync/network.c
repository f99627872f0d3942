#include "sync/network.h"

#include <sys/param.h>

#include "base/address.h"
#include "base/log.h"
#include "sync/connection.h"

enum { FIRST_REDIAL_MS = 50, LAST_REDIAL_MS = 1000, COMPLAINT_MS = 30000, MAX_CALLERS = 128 };

struct dialler {
    struct network *network; /* NULL once only a lookup keeps this alive */
    struct address address;
    uv_getaddrinfo_t lookup;
    bool looking_up;
    unsigned attempts;
    struct connection *connection;
    struct timer redial;
    millis delay;
    struct error last_complaint;
};

struct network {
    struct connection_setup setup;
    uv_tcp_t *listener;
    VECTOR(struct dialler *) diallers;
    VECTOR(struct connection *) callers; /* oldest first */
    struct error last_refusal;
    millis refused_at;
};

/* A peer that is down is mentioned once, however the attempts fail. A refusal is always news. */
static void dial_later(struct dialler *dialler, enum ending how, const char *why)
{
    if (!dialler->last_complaint.text[0] ||
        (how == ENDED_IN_FAULT && strcmp(why, dialler->last_complaint.text) != 0)) {
        log_warning("no stream to peer %s:%s: %s", dialler->address.host, dialler->address.port,
                    why);
        fail(&dialler->last_complaint, "%s", why);
    }
    timer_start(&dialler->redial, dialler->delay);
    dialler->delay = MIN(2 * dialler->delay, LAST_REDIAL_MS);
}

static void on_dial_ended(void *context, struct connection *connection, enum ending how,
                          const char *why)
{
    struct dialler *dialler = context;

    dialler->connection = NULL;
    if (how == ENDED_QUIETLY && connection_has_lasted(connection)) {
        dialler->delay = FIRST_REDIAL_MS;
        dialler->last_complaint.text[0] = '\0';
    }
    if (how != ENDED_AT_SELF)
        dial_later(dialler, how, why);
}

/* A name may have several addresses, of which only one works: attempts take them in turn. */
static const struct sockaddr *pick_address(const struct addrinfo *found, unsigned attempt)
{
    const struct addrinfo *picked = found;

    for (unsigned skip = attempt % 16; skip; skip--)
        picked = picked->ai_next ? picked->ai_next : found;
    return picked->ai_addr;
}

static void on_looked_up(uv_getaddrinfo_t *lookup, int status, struct addrinfo *found)
{
    struct dialler *dialler = lookup->data;

    dialler->looking_up = false;
    if (!dialler->network) {
        free(dialler);
    } else if (status < 0) {
        dial_later(dialler, ENDED_QUIETLY, uv_strerror(status));
    } else {
        struct connection_setup setup = dialler->network->setup;

        setup.ended = on_dial_ended;
        setup.context = dialler;
        dialler->connection = connection_dial(&setup, pick_address(found, dialler->attempts++));
    }
    uv_freeaddrinfo(found);
}

static void dial(void *context)
{
    struct dialler *dialler = context;
    int status = uv_getaddrinfo(loop_uv_raw(dialler->network->setup.loop), &dialler->lookup,
                                on_looked_up, dialler->address.host, dialler->address.port,
                                &(struct addrinfo){.ai_socktype = SOCK_STREAM});

    dialler->looking_up = status == 0;
    if (status < 0)
        dial_later(dialler, ENDED_QUIETLY, uv_strerror(status));
}

bool network_dial(struct network *network, const char *address, struct error *error)
{
    struct address parsed;

    if (!address_parse(address, &parsed, error))
        return false;
    struct dialler *dialler = NEW(struct dialler);
    *dialler = (struct dialler){.network = network, .address = parsed, .delay = FIRST_REDIAL_MS};
    dialler->lookup.data = dialler;
    timer_init(&dialler->redial, network->setup.loop, dial, dialler);
    PUSH(network->diallers, dialler);
    dial(dialler);
    return true;
}

static void forget_caller(struct network *network, const struct connection *connection)
{
    size_t kept = 0;

    EACH(caller, network->callers)
        if (*caller != connection)
            network->callers.items[kept++] = *caller;
    network->callers.count = kept;
}

static void on_call_ended(void *context, struct connection *connection, enum ending how,
                          const char *why)
{
    struct network *network = context;
    millis now = loop_now(network->setup.loop);
    struct error refusal;

    forget_caller(network, connection);
    fail(&refusal, "refused the stream from %s: %s", connection_host(connection), why);
    if (how != ENDED_IN_FAULT || (now - network->refused_at < COMPLAINT_MS &&
                                  strcmp(refusal.text, network->last_refusal.text) == 0))
        return;
    log_warning("%s", refusal.text);
    network->last_refusal = refusal;
    network->refused_at = now;
}

/* Strangers that connect and say nothing must not keep a member out. */
static void drop_oldest_stranger(struct network *network)
{
    EACH(caller, network->callers)
        if (!connection_is_trusted(*caller)) {
            connection_abandon(*caller);
            forget_caller(network, *caller);
            return;
        }
}

static void on_call(uv_stream_t *listener, int status)
{
    struct network *network = listener->data;

    if (status < 0)
        return;
    if (network->callers.count >= MAX_CALLERS)
        drop_oldest_stranger(network);
    PUSH(network->callers, connection_accept(&network->setup, listener));
}

bool network_listen(struct network *network, const char *address, struct error *error)
{
    struct sockaddr_storage resolved;

    if (!address_resolve(address, &resolved, error))
        return false;
    network->listener = NEW(uv_tcp_t);
    uv_tcp_init(loop_uv_raw(network->setup.loop), network->listener);
    network->listener->data = network;
    int status = uv_tcp_bind(network->listener, (struct sockaddr *)&resolved, 0);
    if (status == 0)
        status = uv_listen((uv_stream_t *)network->listener, MAX_CALLERS, on_call);
    return status == 0 || fail(error, "cannot listen on %s: %s", address, uv_strerror(status));
}

struct network *network_new(struct loop *loop, struct replica *replica, struct keyring *keyring)
{
    struct network *network = NEW(struct network);

    network->setup = (struct connection_setup){loop, replica, keyring, on_call_ended, network};
    return network;
}

void network_free(struct network *network)
{
    if (!network)
        return;
    EACH(caller, network->callers)
        connection_abandon(*caller);
    EACH(dialler, network->diallers) {
        timer_stop(&(*dialler)->redial);
        if ((*dialler)->connection)
            connection_abandon((*dialler)->connection);
        (*dialler)->network = NULL;
        if (!(*dialler)->looking_up)
            free(*dialler);
    }
    if (network->listener) {
        network->listener->data = network->listener;
        uv_close((uv_handle_t *)network->listener, loop_uv_free_data);
    }
    free(network->callers.items);
    free(network->diallers.items);
    free(network);
}
