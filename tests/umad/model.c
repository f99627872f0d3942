#include "tests/umad/model.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <infiniband/umad_sa.h>

#include "base/alloc.h"
#include "tests/support/kernel_limits.h"

enum { PACKET = 256, COMMON_HEADER = 24, SA_HEADER = 56, FIRST_DESCRIPTOR = 1 << 20 };
enum { IS_SM_DISABLED = 1 << 10 };

struct agent {
    int descriptor; /* -1 once closed */
    int class, version, rmpp;
    long methods[16 / sizeof(long)];
};

struct arrival {
    int descriptor; /* -1 once read */
    uint32_t agent, status;
    ib_mad_addr_t from;
    struct blob *bytes;
};

struct flight {
    uint32_t agent;
    struct umad_hdr header;
    ib_mad_addr_t to;
    bool over;
    struct blob *queued; /* while it is in the backlog, where no timer runs */
};

static const char issm_path[] = "/model/issm0";
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static struct kernel {
    bool absent, issm_is_taken;
    int descriptors, first_live, issm, planes;
    uint64_t on_smi_device; /* a bit for each descriptor */
    VECTOR(struct agent) agents;
    VECTOR(struct arrival) arrivals;
    VECTOR(struct flight) flights;
    VECTOR(struct model_send) sent;
    size_t taken, backlogged;
    const char *misuse;
} kernel;

static void unlock(pthread_mutex_t **held)
{
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(*held);
}

#define LOCKED                                                                                     \
    pthread_mutex_t *held __attribute__((cleanup(unlock))) = &lock;                                \
    pthread_mutex_lock(held)

static int refuse(int cause, int result)
{
    errno = cause;
    return result;
}

void model_reset(void)
{
    LOCKED;
    EACH(arrival, kernel.arrivals)
        blob_unref(arrival->bytes);
    EACH(flight, kernel.flights)
        blob_unref(flight->queued);
    while (kernel.taken < kernel.sent.count)
        blob_unref(kernel.sent.items[kernel.taken++].bytes);
    free(kernel.agents.items);
    free(kernel.arrivals.items);
    free(kernel.flights.items);
    free(kernel.sent.items);
    kernel = (struct kernel){.issm = -1, .misuse = ""};
}

static bool is_response(const struct umad_hdr *header)
{
    return header->method & 0x80 || header->method == UMAD_METHOD_TRAP_REPRESS;
}

static bool is_rmpp(const struct agent *agent, const void *mad)
{
    return agent->rmpp && ((const struct umad_sa_packet *)mad)->rmpp_hdr.rmpp_rtime_flags & 1;
}

static void deliver(uint32_t agent, uint32_t status, const ib_mad_addr_t *from, const void *mad,
                    size_t size)
{
    PUSH(kernel.arrivals, (struct arrival){kernel.agents.items[agent].descriptor, agent, status,
                                           *from, blob_copy(mad, size)});
}

static bool has_room(uint32_t agent)
{
    unsigned count = 0;

    EACH(flight, kernel.flights)
        count += flight->agent == agent && !flight->over && !flight->queued &&
                 !is_response(&flight->header);
    return count < kernel_request_limit((unsigned)kernel.agents.items[agent].class);
}

static void send_backlog(void)
{
    EACH(flight, kernel.flights)
        if (flight->queued && has_room(flight->agent)) {
            PUSH(kernel.sent, (struct model_send){flight->to, flight->queued});
            flight->queued = NULL;
        }
}

bool model_arrive(const ib_mad_addr_t *from, const void *mad, size_t size)
{
    const struct umad_hdr *header = mad;
    LOCKED;

    EACH(flight, kernel.flights)
        if (is_response(header) && !flight->over && !is_response(&flight->header) &&
            flight->header.tid == header->tid && flight->header.mgmt_class == header->mgmt_class) {
            flight->over = true;
            deliver(flight->agent, 0, from, mad, size);
            send_backlog();
            return true;
        }
    EACH(agent, kernel.agents)
        if (!is_response(header) && agent->descriptor >= 0 && agent->class == header->mgmt_class &&
            agent->version == header->class_version &&
            agent->methods[0] >> header->method % 64 & 1 &&
            (size == PACKET || is_rmpp(agent, mad))) {
            deliver((uint32_t)(agent - kernel.agents.items), 0, from, mad, size);
            return true;
        }
    return false;
}

bool model_take(struct model_send *send)
{
    LOCKED;
    if (kernel.taken == kernel.sent.count)
        return false;
    *send = kernel.sent.items[kernel.taken++];
    return true;
}

void model_expire(void)
{
    LOCKED;
    EACH(flight, kernel.flights)
        if (!flight->over && !flight->queued) {
            flight->over = true;
            deliver(flight->agent, ETIMEDOUT, &flight->to, &flight->header, COMMON_HEADER);
        }
    send_backlog();
}

size_t model_backlogged(void)
{
    LOCKED;
    return kernel.backlogged;
}

void model_set_present(bool present)
{
    LOCKED;
    kernel.absent = !present;
    kernel.first_live = kernel.descriptors;
}

void model_give_issm_to_another_sm(void)
{
    LOCKED;
    kernel.issm_is_taken = true;
}

/* The device is played by a file in memory, whose size no other descriptor's has. */
bool model_is_sm(void)
{
    struct stat status;
    LOCKED;

    return fstat(kernel.issm, &status) == 0 && status.st_size == MODEL_GUID;
}

int model_descriptor(unsigned class)
{
    LOCKED;
    EACH(agent, kernel.agents)
        if (agent->descriptor >= 0 && agent->class == (int)class)
            return agent->descriptor;
    return -1;
}

const char *model_misuse(void)
{
    LOCKED;
    return kernel.misuse;
}

/* libibumad */

int umad_init(void)
{
    return 0;
}

size_t umad_size(void)
{
    return sizeof(ib_user_mad_t);
}

void *umad_get_mad(void *umad)
{
    return ((ib_user_mad_t *)umad)->data;
}

int umad_get_cas_names(char names[][UMAD_CA_NAME_LEN], int most)
{
    LOCKED;
    snprintf(names[0], UMAD_CA_NAME_LEN, "model0");
    snprintf(names[1], UMAD_CA_NAME_LEN, "smi0");
    return kernel.absent ? 0 : kernel.planes ? 2 : 1;
}

void model_set_planes(int planes)
{
    LOCKED;
    kernel.planes = planes;
}

int umad_get_ca(const char *name, umad_ca_t *adapter)
{
    static umad_port_t port = {"model0", 1, .state = 4, .phys_state = 5,
                               .link_layer = "InfiniBand"};
    static umad_port_t planes[UMAD_CA_MAX_PORTS];
    LOCKED;

    port.port_guid = htobe64(MODEL_GUID);
    port.capmask = htobe32(kernel.planes ? IS_SM_DISABLED : 0);
    *adapter = (umad_ca_t){"model0", 1, 1, .ports = {NULL, &port}};
    if (strcmp(name, "smi0") != 0)
        return 0;
    *adapter = (umad_ca_t){"smi0", 1, kernel.planes};
    for (int number = 1; number <= kernel.planes; number++) {
        planes[number] = port;
        planes[number].portnum = number;
        planes[number].capmask = 0;
        adapter->ports[number] = &planes[number];
    }
    return 0;
}

int umad_release_ca(umad_ca_t *adapter)
{
    return 0;
}

int umad_open_port(const char *name, int number)
{
    LOCKED;
    if (strcmp(name, "smi0") == 0)
        kernel.on_smi_device |= 1ULL << kernel.descriptors;
    return kernel.absent ? refuse(ENOENT, -ENODEV) : FIRST_DESCRIPTOR + kernel.descriptors++;
}

int umad_close_port(int descriptor)
{
    LOCKED;
    EACH(agent, kernel.agents)
        if (agent->descriptor == descriptor)
            agent->descriptor = -1;
    return 0;
}

int umad_register(int descriptor, int class, int version, uint8_t rmpp,
                  long methods[16 / sizeof(long)])
{
    struct agent added = {descriptor, class, version, rmpp, {methods ? methods[0] : 0}};
    LOCKED;

    EACH(agent, kernel.agents)
        if (agent->descriptor >= 0 && agent->class == class && agent->methods[0] & added.methods[0])
            return refuse(EINVAL, -EPERM);
    bool needs_qp0 = class == UMAD_CLASS_SUBN_LID_ROUTED || class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
    if (kernel.planes && needs_qp0 != (kernel.on_smi_device >> (descriptor - FIRST_DESCRIPTOR) & 1))
        return refuse(EPROTONOSUPPORT, -EPERM);
    if (rmpp && class != UMAD_CLASS_SUBN_ADM)
        return refuse(EINVAL, -EPERM);
    PUSH(kernel.agents, added);
    return (int)kernel.agents.count - 1;
}

static bool is_in_flight(const struct umad_hdr *header, const ib_mad_addr_t *to)
{
    EACH(flight, kernel.flights)
        if (!flight->over && flight->header.tid == header->tid &&
            flight->header.mgmt_class == header->mgmt_class &&
            is_response(&flight->header) == is_response(header) &&
            (!is_response(header) || flight->to.lid == to->lid))
            return true;
    return false;
}

static const char *flaw_of(const struct agent *agent, const ib_user_mad_t *umad, int size,
                           int timeout, int retries)
{
    const struct umad_hdr *header = (const struct umad_hdr *)umad->data;

    if (agent->class != header->mgmt_class)
        return "sent on another class's agent";
    if (is_response(header) && timeout)
        return "a response was sent with a timeout";
    if (is_rmpp(agent, header))
        return retries ? NULL : "an RMPP transfer was sent without retries";
    return size == PACKET ? NULL : "a MAD without RMPP was not 256 bytes";
}

int umad_send(int descriptor, int id, void *buffer, int size, int timeout, int retries)
{
    const ib_user_mad_t *umad = buffer;
    struct umad_hdr header = *(const struct umad_hdr *)umad->data;
    LOCKED;
    const struct agent *agent = &kernel.agents.items[id];
    bool rmpp = is_rmpp(agent, umad->data);

    if (!is_response(&header))
        header.tid = htobe64((uint64_t)(id + 1) << 32 | (uint32_t)be64toh(header.tid));
    if (agent->descriptor != descriptor || (rmpp ? size < SA_HEADER : size > PACKET) ||
        is_in_flight(&header, &umad->addr))
        return refuse(EINVAL, -EIO);
    const char *flaw = flaw_of(agent, umad, size, timeout, retries);
    if (flaw)
        kernel.misuse = flaw;
    struct blob *bytes = blob_copy(umad->data, (size_t)size);
    memcpy(bytes->bytes, &header, sizeof(header));
    bool waits = timeout && !is_response(&header), queues = waits && !has_room((uint32_t)id);
    if (rmpp || waits)
        PUSH(kernel.flights,
             (struct flight){(uint32_t)id, header, umad->addr, .queued = queues ? bytes : NULL});
    if (!queues)
        PUSH(kernel.sent, (struct model_send){umad->addr, bytes, rmpp});
    kernel.backlogged += queues;
    return 0;
}

/* A message that does not fit stays at the head of its queue. */
static int read_arrival(struct arrival *arrival, ib_user_mad_t *umad, int *size)
{
    int room = *size;

    *size = (int)arrival->bytes->size;
    if (room < *size)
        return refuse(ENOSPC, -ENOSPC);
    *umad = (ib_user_mad_t){arrival->agent, arrival->status, .addr = arrival->from};
    memcpy(umad->data, arrival->bytes->bytes, arrival->bytes->size);
    arrival->descriptor = -1;
    return (int)arrival->agent;
}

static bool is_removed(int descriptor)
{
    return descriptor - FIRST_DESCRIPTOR < kernel.first_live;
}

static struct arrival *first_arrival(int descriptor)
{
    EACH(arrival, kernel.arrivals)
        if (arrival->descriptor == descriptor)
            return arrival;
    return NULL;
}

/* A removed device shows as ready, and it is the read that fails. */
int umad_poll(int descriptor, int timeout)
{
    struct timespec deadline;
    LOCKED;

    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += timeout * 1000000L;
    deadline.tv_sec += deadline.tv_nsec / 1000000000;
    deadline.tv_nsec %= 1000000000;
    while (!is_removed(descriptor) && !first_arrival(descriptor))
        if (pthread_cond_timedwait(&changed, &lock, &deadline) != 0)
            return -ETIMEDOUT;
    return 0;
}

int umad_recv(int descriptor, void *umad, int *size, int timeout)
{
    if (timeout && umad_poll(descriptor, timeout) < 0)
        return refuse(ETIMEDOUT, -ETIMEDOUT);
    LOCKED;
    if (is_removed(descriptor))
        return refuse(EIO, -EIO);
    struct arrival *arrival = first_arrival(descriptor);
    return arrival ? read_arrival(arrival, umad, size) : refuse(EAGAIN, -EAGAIN);
}

int umad_get_issm_path(const char *name, int number, char path[], int room)
{
    LOCKED;
    snprintf(path, (size_t)room, "%s", issm_path);
    return kernel.planes && strcmp(name, "smi0") != 0 ? -EINVAL : 0;
}

/* The linker sends the product's calls of open here. */
int __real_open(const char *path, int flags, ...);
int __wrap_open(const char *path, int flags, mode_t mode);

int __wrap_open(const char *path, int flags, mode_t mode)
{
    if (strcmp(path, issm_path) != 0)
        return __real_open(path, flags, mode);
    bool is_open = model_is_sm(), has_agents = model_descriptor(UMAD_CLASS_SUBN_ADM) >= 0;
    LOCKED;
    if (!(flags & O_CLOEXEC) || !(flags & O_NONBLOCK) || !has_agents)
        kernel.misuse = "issm was opened to block, to be inherited, or before the agents";
    if (is_open || kernel.issm_is_taken)
        return refuse(EAGAIN, -1);
    kernel.issm = memfd_create("issm", MFD_CLOEXEC);
    return ftruncate(kernel.issm, MODEL_GUID) == 0 ? kernel.issm : -1;
}
