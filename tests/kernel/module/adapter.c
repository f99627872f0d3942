/* Adapters and their ports, as the RDMA core sees them. Writing a number to the module's parameter
 * `add` registers that adapter in the writer's network namespace, and `remove` takes it away. */
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <rdma/ib_smi.h>

#include "soft_hca.h"

DEFINE_SPINLOCK(hca_lock);
/* A port has its state whether or not its host runs. */
static struct hca_port ports[HCA_ADAPTERS];
static struct adapter *adapters[HCA_ADAPTERS];

const struct hca_port *adapter_port(const struct adapter *adapter)
{
    return &ports[adapter->number];
}

static void raise_if(bool happened, struct adapter *adapter, enum ib_event_type type)
{
    if (happened && adapter && ib_device_try_get(&adapter->ib)) {
        ib_dispatch_event(
            &(struct ib_event){.device = &adapter->ib, .element.port_num = 1, .event = type});
        ib_device_put(&adapter->ib);
    }
}

/* The events are those of handle_port_mgmt_change_event in mlx4, and subn_set_portinfo in qib. */
void adapter_take_port(unsigned number, const struct hca_port *port)
{
    struct adapter *adapter = adapters[number];
    struct hca_port old = ports[number];
    bool was_active = old.state == IB_PORT_ACTIVE, is_active = port->state == IB_PORT_ACTIVE;

    ports[number] = *port;
    raise_if(was_active && !is_active, adapter, IB_EVENT_PORT_ERR);
    raise_if(old.prefix != port->prefix, adapter, IB_EVENT_GID_CHANGE);
    raise_if(old.lid != port->lid || old.lmc != port->lmc, adapter, IB_EVENT_LID_CHANGE);
    raise_if(memcmp(old.pkeys, port->pkeys, sizeof(old.pkeys)), adapter, IB_EVENT_PKEY_CHANGE);
    raise_if(port->reports_sm_change && (old.sm_lid != port->sm_lid || old.sm_sl != port->sm_sl),
             adapter, IB_EVENT_SM_CHANGE);
    raise_if(old.reregisters != port->reregisters, adapter, IB_EVENT_CLIENT_REREGISTER);
    raise_if(!was_active && is_active, adapter, IB_EVENT_PORT_ACTIVE);
}

void adapter_take_packet(const struct hca_message *message)
{
    if (adapters[message->header.adapter])
        queues_receive(adapters[message->header.adapter], message);
}

static int query_device(struct ib_device *device, struct ib_device_attr *attr,
                        struct ib_udata *udata)
{
    *attr = (struct ib_device_attr){
        .sys_image_guid = device->node_guid,
        .kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
        .max_qp = 1024,
        .max_qp_wr = 16384,
        .max_send_sge = 2,
        .max_recv_sge = 1,
        .max_cq = 1024,
        .max_cqe = 65536,
        .max_pd = 1024,
        .max_ah = 65536,
        .max_mcast_grp = 1024,
        .max_pkeys = HCA_PKEYS,
    };
    return 0;
}

static int query_port(struct ib_device *device, u32 number, struct ib_port_attr *attr)
{
    const struct hca_port *port = adapter_port(to_adapter(device));
    unsigned long flags;

    spin_lock_irqsave(&hca_lock, flags);
    *attr = (struct ib_port_attr){
        .state = port->state,
        .phys_state = port->physical_state,
        .max_mtu = port->mtu_cap,
        .active_mtu = port->mtu,
        .gid_tbl_len = 1,
        .pkey_tbl_len = HCA_PKEYS,
        .port_cap_flags = port->capabilities,
        .max_msg_sz = HCA_MAX_PAYLOAD,
        .lid = port->lid,
        .lmc = port->lmc,
        .sm_lid = port->sm_lid,
        .sm_sl = port->sm_sl,
        .max_vl_num = port->vl_cap,
        .subnet_timeout = port->subnet_timeout,
        .active_width = IB_WIDTH_4X,
        .active_speed = IB_SPEED_EDR,
    };
    spin_unlock_irqrestore(&hca_lock, flags);
    return 0;
}

static int query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
    const struct hca_port *port = adapter_port(to_adapter(device));

    gid->global.subnet_prefix = cpu_to_be64(READ_ONCE(port->prefix));
    gid->global.interface_id = cpu_to_be64(port->guid);
    return 0;
}

static int query_pkey(struct ib_device *device, u32 number, u16 index, u16 *pkey)
{
    if (index >= HCA_PKEYS)
        return -EINVAL;
    *pkey = READ_ONCE(adapter_port(to_adapter(device))->pkeys[index]);
    return 0;
}

static int get_port_immutable(struct ib_device *device, u32 number, struct ib_port_immutable *port)
{
    port->pkey_tbl_len = HCA_PKEYS;
    port->gid_tbl_len = 1;
    port->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
    if (adapter_port(to_adapter(device))->needs_grh) {
        port->core_cap_flags &= ~RDMA_CORE_CAP_IB_SMI;
        port->core_cap_flags |= RDMA_CORE_CAP_IB_GRH_REQUIRED;
    }
    port->max_mad_size = IB_MGMT_MAD_SIZE;
    return 0;
}

/* Of the capabilities that the kernel sets, the model has only IsSM. */
static int modify_port(struct ib_device *device, u32 number, int mask,
                       struct ib_port_modify *change)
{
    struct outgoing *message;

    if (!((change->set_port_cap_mask | change->clr_port_cap_mask) & IB_PORT_SM))
        return 0;
    message = channel_prepare(to_adapter(device), HCA_IS_SM, 0);
    if (!message)
        return -ENOMEM;
    message->header.is_sm = !!(change->set_port_cap_mask & IB_PORT_SM);
    spin_lock_irq(&hca_lock);
    channel_send(message);
    spin_unlock_irq(&hca_lock);
    return 0;
}

/* The firmware answers what comes over the link by itself, and passes only SMInfo up, as mlx5's
 * does. So any other request that is seen here is the host's own, with no hops. */
static int process_mad(struct ib_device *device, int flags, u32 number, const struct ib_wc *wc,
                       const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
                       size_t *out_size, u16 *out_pkey_index)
{
    const struct ib_mad_hdr *header = &in->mad_hdr;

    if (header->mgmt_class == IB_MGMT_CLASS_PERF_MGMT && !wc)
        return IB_MAD_RESULT_FAILURE; /* sysfs asks for counters, and there are none */
    if (header->mgmt_class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE ||
        (header->method != IB_MGMT_METHOD_GET && header->method != IB_MGMT_METHOD_SET) ||
        header->attr_id == IB_SMP_ATTR_SM_INFO)
        return IB_MAD_RESULT_SUCCESS;
    return IB_MAD_RESULT_SUCCESS |
           (channel_ask(to_adapter(device), in, out) ? IB_MAD_RESULT_REPLY
                                                     : IB_MAD_RESULT_CONSUMED);
}

static const struct ib_device_ops adapter_ops = {
    .owner = THIS_MODULE,
    .driver_id = RDMA_DRIVER_UNKNOWN,
    .query_device = query_device,
    .query_port = query_port,
    .query_gid = query_gid,
    .query_pkey = query_pkey,
    .get_port_immutable = get_port_immutable,
    .modify_port = modify_port,
    .process_mad = process_mad,
};

static void put_adapter(unsigned number, struct adapter *adapter)
{
    spin_lock_irq(&hca_lock);
    adapters[number] = adapter;
    spin_unlock_irq(&hca_lock);
}

static int add_adapter(const char *text, const struct kernel_param *parameter)
{
    struct adapter *adapter;
    unsigned number;
    char name[16];
    int error;

    if (kstrtouint(text, 10, &number) || number >= HCA_ADAPTERS || adapters[number])
        return -EINVAL;
    adapter = ib_alloc_device(adapter, ib);
    if (!adapter)
        return -ENOMEM;
    adapter->number = number;
    adapter->last_qp_number = 1;
    INIT_LIST_HEAD(&adapter->qps);
    adapter->ib.node_type = RDMA_NODE_IB_CA;
    adapter->ib.node_guid = cpu_to_be64(ports[number].node_guid);
    adapter->ib.phys_port_cnt = 1;
    adapter->ib.num_comp_vectors = 1;
    write_pnet(&adapter->ib.coredev.rdma_net, current->nsproxy->net_ns);
    ib_set_device_ops(&adapter->ib, &adapter_ops);
    ib_set_device_ops(&adapter->ib, &queue_ops);
    snprintf(name, sizeof(name), "soft%u", number);
    put_adapter(number, adapter);
    error = ib_register_device(&adapter->ib, name, NULL);
    if (error) {
        put_adapter(number, NULL);
        ib_dealloc_device(&adapter->ib);
    }
    return error;
}

static int remove_adapter(const char *text, const struct kernel_param *parameter)
{
    struct adapter *adapter;
    unsigned number;

    if (kstrtouint(text, 10, &number) || number >= HCA_ADAPTERS || !adapters[number])
        return -EINVAL;
    adapter = adapters[number];
    ib_unregister_device(&adapter->ib);
    put_adapter(number, NULL);
    ib_dealloc_device(&adapter->ib);
    return 0;
}

module_param_call(add, add_adapter, NULL, NULL, 0200);
module_param_call(remove, remove_adapter, NULL, NULL, 0200);

/* It cannot be unloaded: the guest is thrown away instead. */
static int __init start(void)
{
    return misc_register(&channel_device);
}

module_init(start);
MODULE_DESCRIPTION("InfiniBand adapters on a model fabric, for tests");
MODULE_LICENSE("Dual BSD/GPL");
