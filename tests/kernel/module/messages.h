/* What passes between the soft_hca module and the fabric process, through /dev/soft_hca: one
 * message for each read or write. The module is an adapter's driver and its queues. The fabric
 * process is the adapter's firmware, and all that lies beyond its port. The module knows an adapter
 * only by its hca_port, and carries each GRH whole: which adapters share a port of the model, and
 * which of them a packet is for, is decided in the fabric process. */
#pragma once

#include <linux/types.h>

enum { HCA_ADAPTERS = 16, HCA_PKEYS = 128, HCA_MAX_PAYLOAD = 4096, HCA_MULTICAST_QP = 0xffffff };

enum hca_kind {
    HCA_PACKET,    /* either way: `packet` and `payload` */
    HCA_LOCAL_SMP, /* a request to the adapter itself, then its reply, which is empty if dropped */
    HCA_IS_SM,     /* to the fabric: `is_sm` */
    HCA_PORT,      /* to the module: `port`, whenever it changes */
};

struct hca_packet {
    __u32 source_qp, destination_qp, qkey;
    __u16 slid, dlid, pkey;
    __u8 sl, has_grh;
    __u8 grh[40];
};

/* The adapter's one port, with PortInfo's codes. It has no padding, so memcmp compares it. */
struct hca_port {
    __u64 node_guid, guid, prefix;
    __u32 capabilities;
    __u32 reregisters;       /* how often ClientReregister has been set */
    __u16 reports_sm_change; /* as qib and hfi1 do, where mlx4 and mlx5 raise no event */
    __u16 needs_grh;         /* it is a virtual function */
    __u16 lid, sm_lid;
    __u8 lmc, sm_sl, state, physical_state, mtu_cap, mtu, vl_cap, subnet_timeout;
    __u16 pkeys[HCA_PKEYS];
};

struct hca_header {
    __u16 kind, adapter;
    __u32 size; /* of the payload */
    union {
        struct hca_packet packet;
        struct hca_port port;
        __u8 is_sm;
    };
};

struct hca_message {
    struct hca_header header;
    __u8 payload[HCA_MAX_PAYLOAD];
};
