/* A driver for adapters that do not exist, so that the kernel's InfiniBand stack can run on the
 * model fabric. It has QP0, QP1 and UD, for the kernel's own clients and ib_umad. It is loaded only
 * in the guest of `make test-kernel`. */
#pragma once

#include <rdma/ib_verbs.h>

#include "messages.h"

struct adapter {
    struct ib_device ib;
    unsigned number;
    unsigned last_qp_number;
    struct list_head qps;
};

/* A message on its way to the fabric. Only as much of the payload as it uses is allocated. */
struct outgoing {
    struct list_head link;
    struct hca_header header;
    u8 payload[];
};

/* Guards every adapter, port, queue and list. */
extern spinlock_t hca_lock;

static inline struct adapter *to_adapter(struct ib_device *device)
{
    return container_of(device, struct adapter, ib);
}

/* adapter.c. Call these with the lock held. */
const struct hca_port *adapter_port(const struct adapter *adapter);
void adapter_take_port(unsigned number, const struct hca_port *port);
void adapter_take_packet(const struct hca_message *message);

/* queues.c */
extern const struct ib_device_ops queue_ops;
/* With the lock held. */
void queues_receive(struct adapter *adapter, const struct hca_message *message);

/* channel.c */
extern struct miscdevice channel_device;
/* Never sleeps. NULL without memory. */
struct outgoing *channel_prepare(const struct adapter *adapter, enum hca_kind kind, size_t size);
/* With the lock held. Takes the message over. */
void channel_send(struct outgoing *message);
/* Waits for the adapter's firmware. False if it does not answer. */
bool channel_ask(const struct adapter *adapter, const struct ib_mad *request, struct ib_mad *reply);
