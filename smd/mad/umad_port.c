#include "smd/mad/umad_port.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

#include <infiniband/umad_sa.h>

#include "base/alloc.h"
#include "base/log.h"
#include "fabric/congestion.h"
#include "smd/mad/reader.h"

enum { REOPEN_MS = 1000 };

/* Each descriptor is one queue, so a storm of SA queries must not share SMInfo's (Linux, recv_list
 * in core/user_mad.c). */
enum { SMP_QUEUE, GENERAL_QUEUE, QUEUES };

#define SMP_METHODS (1L << UMAD_METHOD_GET | 1L << UMAD_METHOD_SET | 1L << UMAD_METHOD_TRAP)
#define SA_METHODS                                                                                 \
    (1L << UMAD_METHOD_GET | 1L << UMAD_METHOD_SET | 1L << UMAD_SA_METHOD_GET_TABLE |              \
     1L << UMAD_SA_METHOD_GET_MULTI | 1L << UMAD_SA_METHOD_DELETE)

static const struct agent {
    uint8_t class, version, rmpp_version, queue;
    long methods;
} agents[] = {
    {UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, 0, SMP_QUEUE, SMP_METHODS},
    {UMAD_CLASS_SUBN_LID_ROUTED, 1, 0, SMP_QUEUE, SMP_METHODS},
    {UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, 1, GENERAL_QUEUE, SA_METHODS},
    {UMAD_CLASS_PERF_MGMT, 1, 0, GENERAL_QUEUE, 0},
    {UMAD_CLASS_CONG_MGMT, CONGESTION_CLASS_VERSION, 0, GENERAL_QUEUE, 0},
};

struct device {
    struct mad_port port;
    struct loop *loop;
    struct adapter_port adapter;
    int descriptors[QUEUES], issm;
    int agent_ids[COUNT_OF(agents)];
    struct reader *readers[QUEUES];
    struct timer reopen;
    ib_user_mad_t *outgoing;
    size_t outgoing_size;
};

static bool send_mad(struct mad_port *port, const ib_mad_addr_t *to, const void *bytes, size_t size,
                     unsigned timeout_ms, unsigned retries)
{
    struct device *umad = (struct device *)port;
    size_t agent = 0;

    while (agent < COUNT_OF(agents) &&
           agents[agent].class != ((const struct umad_hdr *)bytes)->mgmt_class)
        agent++;
    if (agent == COUNT_OF(agents) || !umad->readers[SMP_QUEUE])
        return false;
    /* A large table's buffer is not kept for the small replies after it. */
    if (size != umad->outgoing_size) {
        umad->outgoing = xrealloc(umad->outgoing, 1, sizeof(*umad->outgoing) + size);
        umad->outgoing_size = size;
    }
    *umad->outgoing = (ib_user_mad_t){.addr = *to};
    memcpy(umad_get_mad(umad->outgoing), bytes, size);
    return umad_send(umad->descriptors[agents[agent].queue], umad->agent_ids[agent], umad->outgoing,
                     (int)size, (int)timeout_ms, (int)retries) == 0;
}

static bool claim(struct mad_port *port, bool is_sm)
{
    struct device *umad = (struct device *)port;
    char path[PATH_MAX];

    if (umad->issm >= 0)
        close(umad->issm);
    umad->issm = -1;
    if (!is_sm)
        return true;
    if (!umad->readers[SMP_QUEUE] ||
        umad_get_issm_path(umad->adapter.device, umad->adapter.number, path, sizeof(path)) < 0) {
        errno = ENODEV;
        return false;
    }
    /* Without O_NONBLOCK this would wait for another SM to exit (Linux, ib_umad_sm_open). */
    umad->issm = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return umad->issm >= 0;
}

static void stop_reading(struct device *umad)
{
    claim(&umad->port, false);
    for (int queue = 0; queue < QUEUES; queue++) {
        reader_stop(umad->readers[queue]);
        umad->readers[queue] = NULL;
    }
}

static void close_all(struct device *umad)
{
    stop_reading(umad);
    for (int queue = 0; queue < QUEUES; queue++) {
        if (umad->descriptors[queue] >= 0)
            umad_close_port(umad->descriptors[queue]);
        umad->descriptors[queue] = -1;
    }
}

static void on_lost(void *context)
{
    struct device *umad = context;

    if (!timer_running(&umad->reopen))
        log_error("%s has failed or been removed; waiting for it", umad->adapter.device);
    timer_start_within(&umad->reopen, 0);
}

static bool open_descriptors(struct device *umad, struct error *error)
{
    const struct adapter_port *adapter = &umad->adapter;

    for (int queue = 0; queue < QUEUES; queue++) {
        bool is_apart = queue == GENERAL_QUEUE && adapter->general_device[0];
        const char *device = is_apart ? adapter->general_device : adapter->device;
        int number = is_apart ? adapter->general_number : adapter->number;

        errno = 0;
        umad->descriptors[queue] = umad_open_port(device, number);
        if (umad->descriptors[queue] < 0)
            return fail(error, "cannot open %s port %d: %s", device, number,
                        errno == EACCES || errno == EPERM
                            ? "permission denied. Run smd as root, or let its user read and write "
                              "/dev/infiniband/umad* and /dev/infiniband/issm*"
                            : "its umad device is missing. Run `modprobe ib_umad`");
        /* A child that inherited it would keep this SM's agents registered after its death (Linux,
         * ib_umad_close). */
        fcntl(umad->descriptors[queue], F_SETFD, FD_CLOEXEC);
    }
    return true;
}

static bool register_agents(struct device *umad, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(agents); i++) {
        long methods[16 / sizeof(long)] = {agents[i].methods};

        umad->agent_ids[i] =
            umad_register(umad->descriptors[agents[i].queue], agents[i].class, agents[i].version,
                          agents[i].rmpp_version, agents[i].methods ? methods : NULL);
        if (umad->agent_ids[i] < 0)
            return fail(error, "cannot serve class 0x%02x on %s port %d (%s): %s", agents[i].class,
                        umad->adapter.device, umad->adapter.number, strerror(errno),
                        errno == EPROTONOSUPPORT
                            ? "the port has no QP0; use a physical port, with --guid"
                            : "another subnet manager is probably running on it; stop that, or "
                              "choose another port with --guid");
    }
    return true;
}

static bool open_all(struct device *umad, struct error *error)
{
    if (!open_descriptors(umad, error) || !register_agents(umad, error)) {
        close_all(umad);
        return false;
    }
    for (int queue = 0; queue < QUEUES; queue++)
        umad->readers[queue] =
            reader_start((struct reader_parts){umad->loop, &umad->port, umad->descriptors[queue],
                                               .acts_at_once = queue == SMP_QUEUE, on_lost, umad});
    return true;
}

static void reopen(void *context)
{
    struct device *umad = context;
    struct error error;

    close_all(umad);
    /* The device may come back under another name. */
    if (adapter_choose(umad->port.guid, false, &umad->adapter, &error) && open_all(umad, &error))
        log_info("%s is back", umad->adapter.device);
    else
        timer_start(&umad->reopen, REOPEN_MS);
}

struct mad_port *umad_port_open(struct loop *loop, const struct adapter_port *adapter,
                                struct error *error)
{
    static const struct mad_port_ops ops = {send_mad, claim};
    struct device *umad = NEW(struct device);

    *umad = (struct device){{&ops, adapter->guid}, loop, *adapter, {-1, -1}, .issm = -1};
    timer_init(&umad->reopen, loop, reopen, umad);
    if (open_all(umad, error))
        return &umad->port;
    free(umad);
    return NULL;
}

void umad_port_free(struct mad_port *port)
{
    struct device *umad = (struct device *)port;

    if (!umad)
        return;
    timer_stop(&umad->reopen);
    stop_reading(umad);
    free(umad->outgoing);
    free(umad);
}
